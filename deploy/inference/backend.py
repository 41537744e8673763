"""The choice of runtime. Apart from the runtimes themselves, so that `--help` need not load them."""

from enum import Enum


class Backend(str, Enum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    ONNXRUNTIME = "onnxruntime"


class Precision(str, Enum):
    AUTO = "auto"
    FP32 = "fp32"
    FP16 = "fp16"
    INT8 = "int8"
