"""A square of the frame, scaled to a fixed size so that one engine serves for all of them."""

from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, Mask, Size, size_of
from platewatch.deploy.perception.observation import Observation


@dataclass(frozen=True)
class CloseUp:
    """In pixels of the frame. It may reach beyond the frame."""

    left: float
    top: float
    side: float

    @classmethod
    def around(cls, mask: Mask, view: Observation, margin: float = 1.0, least_px: float = 0.0) -> "CloseUp":
        box = np.reshape(cv2.boundingRect(mask.view(np.uint8)), (2, 2)) * np.divide(view.frame_size, mask.shape[::-1])
        side = max(margin * box[1].max(), least_px)
        left, top = box[0] + (box[1] - side) / 2
        return cls(float(left), float(top), float(side))

    def of_frame(self, frame: Bgr, side_px: int) -> Bgr:
        left, top = max(0, int(self.left) - 1), max(0, int(self.top) - 1)
        part = frame[top : max(top, int(self.top + self.side)) + 2, left : max(left, int(self.left + self.side)) + 2]
        if not part.size:
            return np.zeros((side_px, side_px, 3), np.uint8)
        shrink = 1
        while self.side / shrink > 1.5 * side_px and min(part.shape[:2]) >= 2:  # sampling alone would alias
            part, shrink = cv2.resize(part, None, fx=0.5, fy=0.5), 2 * shrink
        return self._sampled(part, side_px, np.array([left, top]), np.full(2, shrink), cv2.BORDER_REPLICATE)

    def of_view(self, mask: Mask, view: Observation, side_px: int) -> Mask:
        cell_px = np.divide(view.frame_size, mask.shape[::-1])
        return np.asarray(self._sampled(mask * np.uint8(255), side_px, np.zeros(2), cell_px, cv2.BORDER_CONSTANT) > 127)

    def to_view(self, mask: Mask, view: Observation) -> Mask:
        size = size_of(view.labels)
        matrix = self._onto(size, view.frame_size, len(mask))
        return np.asarray(cv2.warpAffine(mask * np.uint8(255), matrix, size) > 127)

    def to_map(self, values: Array, frame_size: Size, size: Size) -> Array:
        """In their place in a map of the whole frame."""
        matrix = self._onto(size, frame_size, len(values))
        return cv2.warpAffine(values, matrix, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    def to_frame(self, points: Array, side_px: int) -> Array:
        return np.asarray((points + 0.5) * self.side / side_px + (self.left, self.top) - 0.5)

    def _onto(self, size: Size, frame_size: Size, side_px: int) -> Array:
        scale = np.divide(size, frame_size)
        step = self.side / side_px * scale
        return np.asarray(np.c_[np.diag(step), scale * (self.left, self.top) + step / 2 - 0.5])

    def _sampled(self, image: Array, side_px: int, origin: Array, pixel_size: Array, border: int) -> Array:
        step = self.side / side_px / pixel_size
        matrix = np.c_[np.diag(step), ((self.left, self.top) - origin) / pixel_size + step / 2 - 0.5]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (side_px, side_px), flags=flags, borderMode=border)
