"""What programs hand to the Python interface: images and settings."""

import difflib
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.station.command_line import MAX_SIDE_PX, MIN_SIDE_PX
from platewatch.deploy.station.settings import Settings, settings_from_flags

Image = Bgr | str | os.PathLike[str]


def pixels_of(image: Image) -> Bgr:
    if isinstance(image, str | os.PathLike):
        return read_photo(Path(image))
    if not isinstance(image, np.ndarray):
        raise UserError(f"The image is a {type(image).__name__}. Give a uint8 BGR array, or the path of a photo.")
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise UserError(f"The image is {image.dtype} of shape {image.shape}. Give uint8 BGR: height x width x 3.")
    if not all(MIN_SIDE_PX <= side_px <= MAX_SIDE_PX for side_px in image.shape[:2]):
        raise UserError(f"The image has the shape {image.shape}. Each side must be {MIN_SIDE_PX} to {MAX_SIDE_PX}.")
    return np.ascontiguousarray(image)


def settings_of(keywords: Mapping[str, Any], allowed: Collection[str], taker: str) -> Settings:
    for key in keywords.keys() - set(allowed):
        close = [] if key in Settings.model_fields else difflib.get_close_matches(key, allowed, 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It takes: {', '.join(sorted(allowed))}."
        raise UserError(f"{taker} has no setting {key!r}. {advice}")
    return settings_from_flags({key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in keywords.items()})
