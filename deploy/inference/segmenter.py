"""From a frame of any size to its class map."""

from pathlib import Path

import cv2

from platewatch.deploy.arrays import Bgr, ClassMap, size_of
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.loaded_model import LoadedModel
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, read_model


class Segmenter(LoadedModel):
    def __init__(
        self,
        model: Path,
        backend: Backend = Backend.ONNXRUNTIME,
        precision: Precision = Precision.AUTO,
        cameras: int = 1,
    ) -> None:
        super().__init__(read_model(model), backend, precision, cameras)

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
