"""Inference on the CPU."""

import importlib
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import onnx

from platewatch.deploy.arrays import Array, Bgr
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import INPUT_NAME

CPUS = Path("/sys/devices/system/cpu")
MAX_THREADS = 4  # the layers of a light network are too small to gain from more


def probe_onnxruntime() -> str:
    """Its version. Some abort on import while a core is offline, as in most of an Orin's power modes."""
    probe = [sys.executable, "-c", "import onnxruntime; print(onnxruntime.__version__)"]
    result = subprocess.run(probe, capture_output=True, text=True, cwd="/", check=False)
    if result.returncode:
        cause = "crashes on import" if result.returncode < 0 else "cannot be imported"
        raise UserError(
            f"ONNX Runtime {cause}. On a Jetson, choose a power mode with every core online (`sudo nvpmodel -m ID`), "
            "at least until the engines are built. Elsewhere, install it again."
        )
    return result.stdout.strip()


@cache
def load_onnxruntime() -> Any:
    """Only when it is needed, so that a station whose engines are built runs without it."""
    present, online = CPUS / "present", CPUS / "online"
    if present.exists() and online.exists() and present.read_text() != online.read_text():
        probe_onnxruntime()
    return importlib.import_module("onnxruntime")


def open_session(graph: onnx.ModelProto, max_threads: int = MAX_THREADS) -> Any:
    onnxruntime = load_onnxruntime()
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
