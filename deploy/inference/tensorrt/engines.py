"""Engines on disk. One is stored only after it has agreed with ONNX Runtime."""

import hashlib
import logging
from contextlib import closing, suppress

import cv2
import numpy as np
import onnx

from deploy.arrays import Size
from deploy.assets import demo_frames
from deploy.files import cache_folder, replacing
from deploy.inference.onnx_runtime import OnnxRuntimeRunner
from deploy.inference.runner import Runner
from deploy.inference.tensorrt.builder import build_engine
from deploy.inference.tensorrt.fp16 import to_fp16
from deploy.inference.tensorrt.libraries import Gpu, TensorRtError
from deploy.inference.tensorrt.runner import TensorRtRunner, UnusableEngine, current
from deploy.progress import console

MIN_AGREEMENT = 0.99
DIGEST_BYTES = 32

log = logging.getLogger(__name__)


def open_engine(gpu: Gpu, graph: onnx.ModelProto, input_size: Size) -> TensorRtRunner:
    folder = cache_folder("engines")
    path = folder / f"{_digest(graph.SerializeToString() + gpu.identity.encode()).hex()[:32]}.fp16.engine"
    if path.exists():
        # The checksum in front matters: TensorRT would run an engine with damaged weights.
        stored = path.read_bytes()
        if _digest(stored[DIGEST_BYTES:]) == stored[:DIGEST_BYTES]:
            with suppress(UnusableEngine):
                return TensorRtRunner(gpu, stored[DIGEST_BYTES:])
        log.warning("The cached engine is damaged or out of date, and will be built again.")
    log.info("Building an FP16 engine for %dx%d with %s. This takes minutes, once.", *input_size, gpu.identity)
    context = gpu.device.retain_primary_context()
    try:
        with current(gpu, context), console.status("Building"):
            engine = build_engine(gpu, to_fp16(graph), folder / f"{_digest(gpu.identity.encode()).hex()[:32]}.timings")
        runner = TensorRtRunner(gpu, engine)
    finally:
        context.detach()
    try:
        _require_agreement(runner, graph, input_size)
        with replacing(path) as partial:
            partial.write_bytes(_digest(engine) + engine)
    except BaseException:
        runner.close()
        raise
    return runner


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _require_agreement(runner: Runner, graph: onnx.ModelProto, input_size: Size) -> None:
    images = [cv2.resize(frame, input_size) for frame in demo_frames(every=40)]
    with closing(OnnxRuntimeRunner(graph)) as reference:
        agreement = min(np.mean(runner.classes(image) == reference.classes(image)) for image in images)
    if agreement < MIN_AGREEMENT:
        raise TensorRtError(
            f"The TensorRT engine agrees with ONNX Runtime on only {agreement:.1%} of pixels, so it is not used. "
            "Use --backend onnxruntime."
        )
