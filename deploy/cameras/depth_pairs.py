"""A folder of colour frames, each with its depth image, and the camera's intrinsics."""

import re
from collections.abc import Generator, Sequence
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from platewatch.deploy.arrays import size_of
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.media.depth import Depth, read_depth_png
from platewatch.deploy.media.photos import read_photo

INTRINSICS_FILE = "intrinsics.json"
DEPTH_WORD = re.compile(r"(?<![a-z])depth(?![a-z])", re.I)
STREAM_WORD = re.compile(r"[-_. ]*(?<![a-z])(depth|rgb|colou?r)(?![a-z])[-_. ]*", re.I)


class IntrinsicsFile(BaseModel):
    fx: float
    fy: float
    cx: float = Field(validation_alias=AliasChoices("cx", "ppx"))
    cy: float = Field(validation_alias=AliasChoices("cy", "ppy"))


def is_depth_image(path: Path) -> bool:
    return bool(DEPTH_WORD.search(path.stem))


def paired_frames(pictures: Sequence[Path], fps: float) -> Generator[Frame, None, None]:
    """`7_depth.png` goes with `7_rgb.jpg`, `7_colour.png` or `7.jpg`."""
    intrinsics = _read_intrinsics(pictures[0].with_name(INTRINSICS_FILE))
    depths = {_key(path): path for path in pictures if is_depth_image(path)}
    photos = [path for path in pictures if not is_depth_image(path)]
    if alone := [path for path in photos if _key(path) not in depths]:
        raise UserError(f"{alone[0]} has no depth image, as other frames have. Name it {_key(alone[0])}_depth.png.")
    for index, photo in enumerate(photos):
        image, path = read_photo(photo), depths[_key(photo)]
        mm = read_depth_png(path, str(path))
        try:
            depth = Depth.of(mm, intrinsics, size_of(image))
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        yield Frame(index, index / fps, image, depth=depth)


def _key(path: Path) -> str:
    return STREAM_WORD.sub("_", path.stem).strip("_").casefold()


def _read_intrinsics(path: Path) -> list[float]:
    advice = 'Depth images need it, with the colour camera\'s {"fx": ..., "fy": ..., "cx": ..., "cy": ...}.'
    try:
        return list(dict(IntrinsicsFile.model_validate_json(path.read_text("utf-8-sig"))).values())
    except ValidationError as error:
        raise UserError(f"{path} is not valid ({describe_invalid(error)}). {advice}") from None
    except (OSError, UnicodeDecodeError):
        raise UserError(f"{path} cannot be read. {advice}") from None
