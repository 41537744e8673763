"""Finding and reading still photos."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.errors import UserError

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif"})

pillow_heif.register_heif_opener()


def list_photos(folder: Path) -> list[Path]:
    """The photos in a folder, with numbers in counting order (2 before 10). Hidden and other files are left out."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a folder of photos.")
    photos = [p for p in folder.iterdir() if p.suffix.lower() in PHOTO_SUFFIXES and not p.name.startswith(".")]
    if not photos:
        raise UserError(f"{folder} holds no photos. These are read: {', '.join(sorted(PHOTO_SUFFIXES))}.")
    return sorted(photos, key=counting_order)


def counting_order(path: Path) -> list[str | int]:
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.as_posix().casefold()))
    ]


def require_distinct_names(photos: Sequence[Path]) -> None:
    """Masks are named after their photos, so two photos of one name would share a mask."""
    seen: dict[str, Path] = {}
    for photo in photos:
        first = seen.setdefault(photo.stem.casefold(), photo)
        if first != photo:
            raise UserError(f"{first} and {photo} have the same name, so they would share one mask. Rename one.")


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image the way up that its EXIF tag says."""
    with open_as_stored(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        yield image


@contextmanager
def open_as_stored(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Check the path.") from None
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} is too large: {error} Scale it down.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"{path} cannot be read as an image ({error}). Save it again as JPEG or PNG.") from None


def read_photo(path: Path, enough_px: int | None = None) -> Bgr:
    with open_as_stored(path) as image:
        return upright_pixels(image, enough_px)


def upright_pixels(image: Image.Image, enough_px: int | None = None) -> Bgr:
    """With `enough_px` a JPEG may come out smaller, which is far quicker, though its long side is no shorter."""
    if enough_px:
        image.draft(
            None, (-(-enough_px * image.width // max(image.size)), -(-enough_px * image.height // max(image.size)))
        )
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white instead of scaling it
        return np.asarray(cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR))
    return cv2.cvtColor(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), cv2.COLOR_RGB2BGR)


def write_photo(path: Path, photo: Bgr) -> None:
    Image.fromarray(cv2.cvtColor(photo, cv2.COLOR_BGR2RGB)).save(path, quality=92)
