"""Building an engine from an ONNX graph."""

from pathlib import Path

import onnx

from deploy.files import replacing
from deploy.inference.tensorrt.libraries import Gpu, TensorRtError

WORKSPACE_BYTES = 1 << 30  # the default is all of the GPU's memory, which on a Jetson is also the system's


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
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise TensorRtError("TensorRT could not build an engine; its own message is above. Free memory and try again.")
    with replacing(timing_cache) as partial:
        partial.write_bytes(bytes(timings.serialize()))
    return bytes(engine)
