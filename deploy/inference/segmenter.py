"""From a frame of any size to its class map."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Size, size_of
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.loaded_model import LoadedModel
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, Outputs, read_model


class Segmenter(LoadedModel):
    def __init__(
        self,
        model: Path,
        backend: Backend = Backend.ONNXRUNTIME,
        precision: Precision = Precision.AUTO,
        cameras: int = 1,
    ) -> None:
        super().__init__(read_model(model), backend, precision, cameras)
        self.may_build = True  # not inside a station's loop, whose watchdog would not wait for it

    def maps(self, image: Bgr, outputs: Outputs | None = None) -> dict[str, Array]:
        size = size_of(image)
        if self.may_build or outputs or size in (loaded := self.loaded_sizes()):
            return super().maps(image, outputs)
        is_unbuilt = (engine := self.engine_file(size)) is not None and not engine.exists()
        return self._letterboxed(image, loaded) if is_unbuilt and loaded else super().maps(image)

    def _letterboxed(self, image: Bgr, sizes: Sequence[Size]) -> dict[str, Array]:
        """Through the engine in which it loses least."""
        own = np.array(size_of(image))
        size = np.array(max(sizes, key=lambda each: min(each / own)))
        width, height = (own * min(size / own)).round().astype(int).tolist()
        boxed = np.zeros((size[1], size[0], 3), np.uint8)
        boxed[:height, :width] = cv2.resize(image, (width, height))
        maps = {}
        for name, values in super().maps(boxed).items():
            stride = size[0] // values.shape[1]
            filled = values[: round(height / stride), : round(width / stride)]
            maps[name] = cv2.resize(filled, (own // stride).tolist(), interpolation=cv2.INTER_NEAREST_EXACT)
        return maps

    def resize(self, frame: Bgr) -> Bgr:
        """The network's input for a frame."""
        width, height = self.model.info.resize.input_size(size_of(frame))
        # Halving averages every pixel, and is far quicker than averaging by an uneven factor.
        while frame.shape[1] >= 2 * width and frame.shape[0] >= 2 * height:
            frame = cv2.resize(frame, (frame.shape[1] // 2, frame.shape[0] // 2))
        return cv2.resize(frame, (width, height))

    def class_map(self, image: Bgr) -> ClassMap:
        """`image` comes from `resize`. The map is smaller than it by the model's stride."""
        return self.maps(image)[CLASSES_OUTPUT]

    def prepare_for(self, frame: Bgr) -> None:
        self.load(self.model.info.resize.input_size(size_of(frame)))
