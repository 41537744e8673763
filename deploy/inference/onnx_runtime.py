"""Inference on the CPU."""

import os

import onnx
import onnxruntime

from platewatch.deploy.arrays import Array, Bgr
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import INPUT_NAME

MAX_THREADS = 4  # the layers of a light network are too small to gain from more


def open_session(graph: onnx.ModelProto, max_threads: int = MAX_THREADS) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    options.intra_op_num_threads = min(cores, max_threads)
    # Workers would otherwise spin between frames, and keep a core busy while the camera is idle.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # On an x86 without VNNI the quick INT8 kernels saturate. This takes exact ones there, and only there.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.log_severity_level = 4
    # That pass would quantise the very layers that calibration has kept in float.
    disabled = ["WeightBiasQuantization"]
    try:
        return onnxruntime.InferenceSession(
            graph.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=disabled
        )
    except Exception as error:  # its errors share no narrower base class
        raise UserError(f"ONNX Runtime cannot load the model, which may be damaged: {error}") from None


class OnnxRuntimeRunner:
    def __init__(self, graph: onnx.ModelProto, max_threads: int = MAX_THREADS) -> None:
        self._session = open_session(graph, max_threads)
        self._outputs = [value.name for value in graph.graph.output]

    def run(self, image: Bgr) -> dict[str, Array]:
        maps = self._session.run(self._outputs, {INPUT_NAME: image[None]})
        return {name: batch[0] for name, batch in zip(self._outputs, maps, strict=True)}

    def close(self) -> None:
        """The session goes with its last user."""
