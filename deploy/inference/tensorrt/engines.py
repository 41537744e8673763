"""Engines on disk. One is stored only after it has agreed with ONNX Runtime."""

import hashlib
import logging
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np
import onnx

from platewatch.deploy.arrays import Size
from platewatch.deploy.assets.demo import demo_frames
from platewatch.deploy.files import cache_folder, replacing
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.forms import derive_graph
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, ModelFile, Outputs
from platewatch.deploy.inference.onnx_runtime import OnnxRuntimeRunner
from platewatch.deploy.inference.runner import Runner
from platewatch.deploy.inference.tensorrt.builder import build_engine
from platewatch.deploy.inference.tensorrt.libraries import Gpu, TensorRtError
from platewatch.deploy.inference.tensorrt.runner import TensorRtRunner, UnusableEngine, current

MIN_AGREEMENT = {Precision.FP32: 0.995, Precision.FP16: 0.99, Precision.INT8: 0.97}
SAME_WITHIN_LEVELS = 32  # for outputs other than the classes
DIGEST_BYTES = 32
RECIPE_VERSION = 1  # raise it when the same model would be given another graph or other builder options

log = logging.getLogger(__name__)


def engine_path(gpu: Gpu, model: ModelFile, input_size: Size, precision: Precision, outputs: Outputs) -> Path:
    key = _digest(model.proto.SerializeToString() + f"{gpu.identity} {RECIPE_VERSION} {outputs}".encode()).hex()[:32]
    return cache_folder("engines") / f"{key}-{input_size[0]}x{input_size[1]}-{precision.value}.engine"


def open_engine(gpu: Gpu, model: ModelFile, input_size: Size, precision: Precision, outputs: Outputs) -> TensorRtRunner:
    path = engine_path(gpu, model, input_size, precision, outputs)
    if path.exists():
        # The checksum in front matters: TensorRT would run an engine with damaged weights.
        stored = path.read_bytes()
        if _digest(stored[DIGEST_BYTES:]) == stored[:DIGEST_BYTES]:
            with suppress(UnusableEngine):
                return TensorRtRunner(gpu, stored[DIGEST_BYTES:], outputs)
        log.warning("The cached engine is damaged or out of date, and will be built again.")
    log.info(
        "Building an %s engine for %dx%d with %s. This takes minutes, once.", precision.name, *input_size, gpu.identity
    )
    graph = derive_graph(model, input_size, Backend.TENSORRT, precision, outputs)
    with current(gpu):
        engine = build_engine(gpu, graph, path.with_name(f"{_digest(gpu.identity.encode()).hex()[:32]}.timings"))
    runner = TensorRtRunner(gpu, engine, outputs)
    try:
        _require_agreement(runner, model.graph_for(input_size, outputs), input_size, MIN_AGREEMENT[precision])
        with replacing(path) as partial:
            partial.write_bytes(_digest(engine) + engine)
    except BaseException:
        runner.close()
        raise
    return runner


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _require_agreement(runner: Runner, graph: onnx.ModelProto, input_size: Size, least: float) -> None:
    images = [cv2.resize(frame, input_size) for frame in demo_frames(every=40)]
    with closing(OnnxRuntimeRunner(graph)) as reference:
        pairs = [(runner.run(image), reference.run(image)) for image in images]
    agreements = []
    for name in pairs[0][1]:
        tolerance = 0 if name == CLASSES_OUTPUT else SAME_WITHIN_LEVELS
        agreements.append(np.mean([cv2.absdiff(ours[name], theirs[name]) <= tolerance for ours, theirs in pairs]))
    agreement = min(agreements)
    if agreement < least:
        raise TensorRtError(
            f"The TensorRT engine agrees with ONNX Runtime on only {agreement:.1%} of pixels, so it is not used. "
            "Use --backend onnxruntime."
        )
