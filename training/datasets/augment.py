"""The ways in which another kitchen's camera differs: framing, light, focus and noise."""

import cv2
import numpy as np
from numpy.random import Generator

from platewatch.deploy.arrays import Array, Bgr, Size, size_of
from platewatch.training.drawing.shading import noise, to_bytes
from platewatch.training.drawing.sprite import Canvas

_LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255
_NOISE = np.random.default_rng(0).standard_normal((640, 640, 3), np.float32)


def random_view(rng: Generator, whole: Canvas, size: Size, scale: float) -> Canvas:
    """A turned, mirrored and slightly stretched window on a photo. Beyond its border the photo is reflected."""
    photo, planes = whole.image, whole.planes
    if scale < 0.7:  # warping alone would alias
        shrunk = (max(1, round(photo.shape[1] * scale)), max(1, round(photo.shape[0] * scale)))
        photo = cv2.resize(cv2.blur(photo, (2, 2)), shrunk)
        planes = {n: cv2.resize(plane, shrunk, interpolation=cv2.INTER_NEAREST_EXACT) for n, plane in planes.items()}
        scale = 1
    photo_size = np.array(size_of(photo))
    slack = np.maximum(photo_size - np.array(size) / scale, 0.1 * photo_size)
    centre = photo_size / 2 + slack * rng.uniform(-0.5, 0.5, 2)
    turn = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.15)
    linear = scale * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = linear * [rng.choice([-1, 1]), rng.uniform(0.88, 1.12)]
    matrix = np.c_[linear, np.array(size) / 2 - linear @ centre]
    return Canvas(
        cv2.warpAffine(photo, matrix, size, borderMode=cv2.BORDER_REFLECT),
        **{name: _warped_exactly(plane, matrix, size) for name, plane in planes.items()},
    )


def _warped_exactly(plane: Array, matrix: Array, size: Size) -> Array:
    numbers = plane if plane.dtype == np.uint8 else plane.astype(np.float32)  # OpenCV warps no int32
    warped = cv2.warpAffine(numbers, matrix, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return warped.astype(plane.dtype, copy=False)


def random_camera(rng: Generator, image: Bgr) -> Bgr:
    size = size_of(image)
    if rng.random() < 0.3:
        shade = to_bytes(255 - rng.uniform(40, 130) * np.clip(noise(rng, (32, 32), 2), 0, 1))
        image = cv2.multiply(image, cv2.cvtColor(cv2.resize(shade, size), cv2.COLOR_GRAY2BGR), scale=1 / 255)
    saturation = np.exp(rng.normal(0, 0.17))
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    if rng.random() < 0.18:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))
    elif rng.random() < 0.25:
        image = cv2.addWeighted(image, 1.8, cv2.blur(image, (3, 3)), -0.8, 0)
    exposure = rng.uniform(0.18, 0.6) if rng.random() < 0.14 else np.exp(rng.normal(-0.05, 0.18))
    warmth = rng.normal(0, 0.25 if rng.random() < 0.2 else 0.06)
    gain = exposure * np.exp(warmth * np.array([-1, 0, 1]) + rng.normal(0, 0.025, 3))
    image = cv2.LUT(image, to_bytes(255 * gain * _LEVELS ** np.exp(rng.normal(0, 0.15)))[None])
    if rng.random() < 0.3:
        grain = np.roll(_NOISE[: size[1], : size[0]], rng.integers(size[1]), axis=0)
        image = cv2.add(image, cv2.resize(grain, size) * float(rng.uniform(1, 6)), dtype=cv2.CV_8U)
    if rng.random() < 0.15:
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image
