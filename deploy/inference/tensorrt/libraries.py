"""Loading TensorRT and CUDA, and saying exactly what is missing when that fails."""

import atexit
import importlib
from dataclasses import dataclass
from functools import cache
from typing import Any

from platewatch.deploy.errors import UserError

OLDEST_MAJOR_VERSION = 10


class TensorRtError(UserError):
    pass


class NotInstalled(TensorRtError):
    pass


@dataclass(frozen=True)
class Gpu:
    trt: Any  # the tensorrt module
    cuda: Any  # pycuda.driver
    device: Any
    context: Any  # the primary one, which TensorRT itself uses; it is retained until the process ends
    logger: Any  # TensorRT keeps the first logger it is given, so there is one for the whole process

    @property
    def identity(self) -> str:
        """What an engine is bound to."""
        return f"TensorRT {self.trt.__version__} on {self.device.name()} {self.device.compute_capability()}"


@cache
def open_gpu() -> Gpu:
    try:
        trt = importlib.import_module("tensorrt")
    except (ImportError, OSError) as error:
        raise NotInstalled(
            f"TensorRT cannot be imported ({error}). On a Jetson, make the environment with `python3 -m venv "
            "--system-site-packages`; on a PC, run `pip install '.[gpu]'`. Or use --backend onnxruntime."
        ) from None
    if int(trt.__version__.split(".")[0]) < OLDEST_MAJOR_VERSION:
        raise TensorRtError(f"TensorRT {trt.__version__} is too old. Install version 10 or later (JetPack 6.1 and up).")
    try:
        cuda = importlib.import_module("pycuda.driver")
    except (ImportError, OSError) as error:
        raise TensorRtError(
            f"TensorRT needs pycuda, which cannot be imported ({error}). "
            "With nvcc on PATH, run `pip install '.[jetson]'`."
        ) from None
    try:
        cuda.init()
        device = cuda.Device(0)
        context = device.retain_primary_context()
    except cuda.Error as error:
        raise TensorRtError(f"TensorRT finds no usable GPU ({error}). Check the NVIDIA driver.") from None
    atexit.register(context.detach)  # pycuda's destructor would detach it as an ordinary context
    return Gpu(trt, cuda, device, context, trt.Logger(trt.Logger.ERROR))
