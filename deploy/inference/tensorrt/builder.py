"""Building an engine from an ONNX graph."""

import threading
from pathlib import Path
from typing import Any

import onnx
from rich.markup import escape
from rich.progress import BarColumn, Progress, TaskID, TimeElapsedColumn

from platewatch.deploy.files import replacing
from platewatch.deploy.inference.tensorrt.libraries import Gpu, TensorRtError
from platewatch.deploy.progress import console

PROGRESS_COLUMNS = ("{task.description}", BarColumn(), TimeElapsedColumn())
WORKSPACE_BYTES = 1 << 30  # the default is all of the GPU's memory, which on a Jetson is also the system's
STOPPING = threading.Event()  # set by a signal, so that the camera is released before systemd loses patience


class BuildStopped(Exception):
    pass


def build_engine(gpu: Gpu, graph: onnx.ModelProto, timing_cache: Path) -> bytes:
    """The engine computes in the graph's own types, on TensorRT 10 and 11 alike."""
    trt = gpu.trt
    try:
        builder = trt.Builder(gpu.logger)
    except TypeError:  # how the bindings report a null builder
        raise TensorRtError(f"{gpu.identity} cannot start. Check that it matches the NVIDIA driver.") from None
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, gpu.logger)
    if not parser.parse(graph.SerializeToString()):
        problems = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise TensorRtError(f"TensorRT cannot read the model: {problems}. Use --backend onnxruntime.")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    timings = config.create_timing_cache(timing_cache.read_bytes() if timing_cache.exists() else b"")
    if timings is None or not config.set_timing_cache(timings, False):
        timings = config.create_timing_cache(b"")
        config.set_timing_cache(timings, False)
    with Progress(*PROGRESS_COLUMNS, console=console, transient=True, disable=not console.is_terminal) as progress:
        monitor = _monitor(trt, progress)  # named, so that it outlives the build
        config.progress_monitor = monitor
        engine = builder.build_serialized_network(network, config)
    if engine is None and STOPPING.is_set():
        raise BuildStopped
    if engine is None:
        raise TensorRtError("TensorRT could not build an engine; its own message is above. Free memory and try again.")
    with replacing(timing_cache) as partial:
        partial.write_bytes(bytes(timings.serialize()))
    return bytes(engine)


def _monitor(trt: Any, progress: Progress) -> Any:
    tasks: dict[str, TaskID] = {}

    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            tasks[phase_name] = progress.add_task(escape(phase_name), total=num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in tasks:
                progress.update(tasks[phase_name], completed=step + 1)
            return not STOPPING.is_set()  # False cancels the build

        def phase_finish(self, phase_name: str) -> None:
            if phase_name in tasks:
                progress.remove_task(tasks.pop(phase_name))

    return Monitor()
