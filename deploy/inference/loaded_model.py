"""A model file, ready to run on the backend that was asked for."""

import logging
import threading
from pathlib import Path

from platewatch.deploy.arrays import Array, Bgr, Size, size_of
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.forms import choose_precision, derive_graph
from platewatch.deploy.inference.model_file import ModelFile, Outputs
from platewatch.deploy.inference.onnx_runtime import MAX_THREADS, OnnxRuntimeRunner
from platewatch.deploy.inference.runner import Runner
from platewatch.deploy.inference.tensorrt.engines import engine_path, open_engine
from platewatch.deploy.inference.tensorrt.libraries import Gpu, NotInstalled, TensorRtError, open_gpu

MAX_RUNNERS = 7  # one for each input size; photos of many shapes would otherwise keep dozens

log = logging.getLogger(__name__)


class LoadedModel:
    """The stations of one device share it."""

    def __init__(self, model: ModelFile, backend: Backend, precision: Precision, cameras: int = 1) -> None:
        self.model, self.classes = model, model.info.classes
        self._may_fall_back = backend is Backend.AUTO
        self._asked_precision = precision
        self._gpu: Gpu | None = None
        self._runners: dict[tuple[Size, Outputs], Runner] = {}
        self._engine_files: dict[Size, Path] = {}
        self._loading = threading.Lock()
        self._loop_outputs = self.model.loop_outputs
        # Cameras run side by side, which uses the cores better than sharing out each frame.
        self._threads = max(1, MAX_THREADS // cameras**2)
        self._max_runners = MAX_RUNNERS + cameras
        if backend is not Backend.ONNXRUNTIME:
            try:
                self._gpu = open_gpu()
            except TensorRtError as error:
                self._fall_back(error)

    @property
    def backend(self) -> Backend:
        return Backend.TENSORRT if self._gpu else Backend.ONNXRUNTIME

    @property
    def precision(self) -> Precision:
        return choose_precision(self.model, self.backend, self._asked_precision)

    @property
    def description(self) -> str:
        return f"{self.backend.value}, {self.precision.name}"

    def maps(self, image: Bgr, outputs: Outputs | None = None) -> dict[str, Array]:
        """By default, the outputs that the loop reads."""
        return self.load(size_of(image), outputs).run(image)

    def load(self, input_size: Size, outputs: Outputs | None = None) -> Runner:
        """On TensorRT the first time may take minutes."""
        key = (input_size, outputs or self._loop_outputs)
        if runner := self._runners.get(key):
            return runner
        with self._loading:
            if key not in self._runners:
                if len(self._runners) >= self._max_runners:
                    self._runners.pop(next(iter(self._runners))).close()
                self._runners[key] = self._open_runner(*key)
            return self._runners[key]

    def engine_file(self, input_size: Size) -> Path | None:
        """Where the loop's engine is cached, built or not. None on the CPU."""
        if self._gpu and input_size not in self._engine_files:  # it hashes the whole model
            path = engine_path(self._gpu, self.model, input_size, self.precision, self._loop_outputs)
            self._engine_files[input_size] = path
        return self._engine_files[input_size] if self._gpu else None

    def loaded_sizes(self) -> list[Size]:
        """For the outputs that the loop reads."""
        return [size for size, outputs in list(self._runners) if outputs == self._loop_outputs]

    def close(self) -> None:
        while self._runners:
            self._runners.popitem()[1].close()

    def _open_runner(self, size: Size, outputs: Outputs) -> Runner:
        if self._gpu:
            try:
                return open_engine(self._gpu, self.model, size, self.precision, outputs)
            except TensorRtError as error:
                self._fall_back(error)
        return OnnxRuntimeRunner(derive_graph(self.model, size, self.backend, self.precision, outputs), self._threads)

    def _fall_back(self, error: TensorRtError) -> None:
        if not self._may_fall_back:
            raise error
        self._gpu = None
        if not isinstance(error, NotInstalled):
            log.warning("Using onnxruntime instead of TensorRT. %s", error)
