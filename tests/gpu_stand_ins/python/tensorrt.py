"""A stand-in for TensorRT. It computes through ONNX Runtime from the bound addresses, and fails where it is told to.

It offers only what platewatch uses; test_bindings.py holds each name and signature here against the real bindings.
"""

import enum
import os
import time

import numpy as np
import onnx
import onnxruntime
import pycuda.driver

from tests.support.tensorrt_rules import broken_rules

__version__ = os.environ.get("STAND_IN_VERSION", "10.3.0")
_STAMP = f"engine {__version__} {os.environ.get('STAND_IN_BUILD', '')}\n".encode()


def _fails(step):
    return os.environ.get("STAND_IN_FAILS") == step


def _require_context():
    assert pycuda.driver.Context.get_current() is not None, "no CUDA context is current"


NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": __version__ < "11"})
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
DataType = enum.Enum("DataType", "UINT8 FLOAT")


class Logger:
    ERROR = 1

    def __init__(self, min_severity, /):
        pass


class IProgressMonitor:
    def phase_start(self, phase_name, parent_phase, num_steps):
        raise NotImplementedError

    def step_complete(self, phase_name, step):
        raise NotImplementedError

    def phase_finish(self, phase_name):
        raise NotImplementedError


class INetworkDefinition:
    __slots__ = ("_graph",)


class ITimingCache:
    def __init__(self, content):
        self._content = content

    def serialize(self, /):
        return memoryview(b"timings")


class IBuilderConfig:
    __slots__ = ("_has_timings", "_workspace_bytes", "progress_monitor")

    def set_memory_pool_limit(self, pool, pool_size, /):
        assert pool is MemoryPoolType.WORKSPACE
        self._workspace_bytes = pool_size

    def create_timing_cache(self, serialized_timing_cache, /):
        return ITimingCache(serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch, /):
        self._has_timings = cache._content in (b"", b"timings")
        return self._has_timings


class Builder:
    def __init__(self, logger, /):
        _require_context()
        if _fails("builder"):
            raise TypeError("pybind11::init(): factory function returned nullptr")

    def create_network(self, flags, /):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self, /):
        return IBuilderConfig()

    def build_serialized_network(self, network, config, /):
        assert config._workspace_bytes and config._has_timings
        config.progress_monitor.phase_start("Building [engine]", None, 1)
        while (goes_on := config.progress_monitor.step_complete("Building [engine]", 0)) and _fails("endless_build"):
            time.sleep(0.05)
        config.progress_monitor.phase_finish("Building [engine]")
        return None if _fails("build") or not goes_on else memoryview(_STAMP + network._graph)


class OnnxParser:
    def __init__(self, network, logger, /):
        self._network, self._errors = network, []

    def parse(self, model, /):
        self._network._graph = model
        self._errors = ["an unsupported node"] if _fails("parse") else broken_rules(onnx.load_model_from_string(model))
        return not self._errors

    @property
    def num_errors(self):
        return len(self._errors)

    def get_error(self, index, /):
        return self._errors[index]


class Runtime:
    def __init__(self, logger, /):
        _require_context()

    def deserialize_cuda_engine(self, serialized_engine, /):
        usable = serialized_engine.startswith(_STAMP) and not _fails("deserialize")
        return ICudaEngine(serialized_engine[len(_STAMP) :]) if usable else None


def _outputs(session, image):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, {"image": image}), strict=True))


class ICudaEngine:
    def __init__(self, graph):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # TensorRT quantises only where the graph says so.
        self._session = onnxruntime.InferenceSession(graph, options, disabled_optimizers=["WeightBiasQuantization"])
        described = onnx.shape_inference.infer_shapes(onnx.load_model_from_string(graph)).graph.input[0]
        image = np.zeros([side.dim_value for side in described.type.tensor_type.shape.dim], np.uint8)
        self._shapes = {
            name: tensor.shape for name, tensor in ({"image": image} | _outputs(self._session, image)).items()
        }

    def get_tensor_shape(self, name, /):
        return self._shapes[name]

    def get_tensor_dtype(self, name, /):
        return DataType.FLOAT if _fails("dtype") else DataType.UINT8

    def create_execution_context(self, /):
        return None if _fails("context") else IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses = engine, {}

    def set_tensor_address(self, name, memory, /):
        assert type(memory) is int and memory % 256 == 0
        self._addresses[name] = memory
        return not _fails("address")

    def execute_async_v3(self, stream_handle, /):
        _require_context()
        assert stream_handle, "the default stream is not allowed"
        image = pycuda.driver.from_device(self._addresses["image"], self._engine._shapes["image"], np.uint8)
        for name, result in _outputs(self._engine._session, image).items():
            pycuda.driver.memcpy_htod(self._addresses[name], 0 * result if _fails("wrong_masks") else result)
        return not _fails("execute")
