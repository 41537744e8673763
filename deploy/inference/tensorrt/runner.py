"""Running an engine through pycuda, on buffers that are allocated once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from platewatch.deploy.arrays import Array, Bgr
from platewatch.deploy.inference.model_file import INPUT_NAME, Outputs
from platewatch.deploy.inference.tensorrt.libraries import Gpu, TensorRtError


class UnusableEngine(TensorRtError):
    pass


@contextmanager
def current(gpu: Gpu) -> Iterator[None]:
    """Make the CUDA context current for a block. One that is still pushed when the process exits aborts it."""
    try:
        gpu.context.push()
        try:
            yield
        finally:
            gpu.context.pop()
    except gpu.cuda.Error as error:
        raise TensorRtError(f"CUDA failed under {gpu.identity}: {error}") from None


class TensorRtRunner:
    def __init__(self, gpu: Gpu, engine: bytes, outputs: Outputs) -> None:
        self._gpu, self._outputs = gpu, outputs
        self._lock = threading.Lock()  # there is one set of buffers
        self._runtime: Any = None
        self._engine: Any = None
        self._execution: Any = None
        self._stream: Any = None
        self._pinned: dict[str, Any] = {}
        self._on_device: dict[str, Any] = {}
        try:
            with current(gpu):
                self._load(engine)
        except BaseException:
            self.close()
            raise

    def _load(self, serialized: bytes) -> None:
        trt, cuda = self._gpu.trt, self._gpu.cuda
        self._runtime = trt.Runtime(self._gpu.logger)
        self._engine = self._runtime.deserialize_cuda_engine(serialized)
        if self._engine is None:
            raise UnusableEngine("TensorRT cannot load the engine that it built. Check the TensorRT installation.")
        self._execution = self._engine.create_execution_context()
        if self._execution is None:
            raise TensorRtError("TensorRT has too little memory to run the engine. Close other programs on the GPU.")
        self._stream = cuda.Stream()
        for name in (INPUT_NAME, *self._outputs):
            if self._engine.get_tensor_dtype(name) != trt.DataType.UINT8:
                raise UnusableEngine(f"TensorRT did not keep `{name}` as uint8. Export the model again.")
            self._pinned[name] = cuda.pagelocked_empty(tuple(self._engine.get_tensor_shape(name)), np.uint8)
            self._on_device[name] = cuda.mem_alloc(self._pinned[name].nbytes)
            if not self._execution.set_tensor_address(name, int(self._on_device[name])):
                raise TensorRtError(f"TensorRT refused the buffer for `{name}`.")

    def run(self, image: Bgr) -> dict[str, Array]:
        cuda = self._gpu.cuda  # no local for the stream: a traceback would keep it alive past `close`
        with self._lock, current(self._gpu):
            np.copyto(self._pinned[INPUT_NAME][0], image)
            cuda.memcpy_htod_async(self._on_device[INPUT_NAME], self._pinned[INPUT_NAME], self._stream)
            if not self._execution.execute_async_v3(self._stream.handle):
                raise TensorRtError("TensorRT failed on a frame. Restart the station; if it recurs, check the GPU.")
            for name in self._outputs:
                cuda.memcpy_dtoh_async(self._pinned[name], self._on_device[name], self._stream)
            self._stream.synchronize()
            return {name: np.array(self._pinned[name][0]) for name in self._outputs}

    def close(self) -> None:
        """In this order, and while the context is current: otherwise pycuda only warns, and leaks."""
        with self._lock, current(self._gpu):
            if self._stream is not None:
                self._stream.synchronize()
            self._execution = None
            self._engine = None
            self._runtime = None
            while self._on_device:
                self._on_device.popitem()[1].free()
            self._pinned.clear()
            self._stream = None
