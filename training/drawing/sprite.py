"""Cut-outs, and the canvas that keeps a picture and its mask in step as they are laid on it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap

Point = tuple[float, float]
NO_SALIENCY = 0  # maps run from 1 to 255


@dataclass(frozen=True)
class Sprite:
    image: Bgr
    alpha: Array  # uint8
    label: int | ClassMap
    hint: int = 0

    @property
    def long_side_px(self) -> int:
        return int(max(self.alpha.shape))

    def trimmed(self, keep: Array) -> "Sprite":
        """The part where `keep`, from 0 to 1, says so."""
        return replace(self, alpha=(self.alpha * keep).astype(np.uint8))


@dataclass
class Canvas:
    image: Bgr
    labels: ClassMap
    hints: Array | None = None  # int32, for feature distillation
    saliency: Array | None = None  # uint8

    @classmethod
    def of(cls, image: Bgr, label: int) -> "Canvas":
        return cls(image.copy(), np.full(image.shape[:2], label, np.uint8))

    @property
    def planes(self) -> dict[str, Array]:
        """What there is beside the image, by name."""
        return {name: plane for name, plane in vars(self).items() if name != "image" and plane is not None}

    def copy(self) -> "Canvas":
        return Canvas(self.image.copy(), self.labels.copy())

    def paste(self, sprite: Sprite, centre: Point, length_px: float, angle_deg: float = 0, shadow: float = 0) -> None:
        """Lay a sprite down with its long side `length_px` long. `shadow` is the darkness under it, 0 to 1."""
        height, width = sprite.alpha.shape
        scale = length_px / sprite.long_side_px
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle_deg, scale)
        matrix[:, 2] += np.subtract(centre, (width / 2, height / 2))
        blur_px = int(min(height, width) * scale * 0.08) + 2 if shadow else 0
        corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ matrix.T
        left, top = np.maximum(corners.min(axis=0) - blur_px, 0).astype(int)
        right, bottom = np.minimum(corners.max(axis=0) + blur_px + 1, self.labels.shape[::-1]).astype(int)
        if right <= left or bottom <= top:
            return
        matrix[:, 2] -= (left, top)
        size, window = (right - left, bottom - top), np.s_[top:bottom, left:right]
        alpha = cv2.warpAffine(sprite.alpha, matrix, size)
        image = cv2.warpAffine(sprite.image, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        cover = alpha.astype(np.float32) / 255
        under = 1 - cover
        if shadow:
            darkness = cv2.blur(cover, (2 * blur_px - 1,) * 2, anchor=(blur_px * 4 // 3 - 1,) * 2, borderType=0)
            lit = cv2.cvtColor(1 - shadow * darkness, cv2.COLOR_GRAY2BGR)
            self.image[window] = cv2.multiply(self.image[window], lit, dtype=cv2.CV_8U)
        self.image[window] = cv2.blendLinear(image, self.image[window], cover, under)
        label = sprite.label
        if not isinstance(label, int):
            label = cv2.warpAffine(label, matrix, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        np.copyto(self.labels[window], label, where=alpha > 127, casting="unsafe")
        if self.saliency is not None:
            self.saliency[window][alpha > 127] = NO_SALIENCY
        if self.hints is not None:
            self.hints[window][alpha > 127] = sprite.hint
