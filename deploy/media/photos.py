"""Finding and reading still photos."""

import mimetypes
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.errors import UserError
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .jif .mpo .png .webp .avif .heic .heif .hif .bmp .tif .tiff .gif .jp2 .ppm .pgm".split()
)
RAW_SUFFIXES = frozenset(".arw .cr2 .cr3 .dng .jxl .nef .orf .raf .raw .rw2".split())  # which Pillow cannot develop
NUMBER = re.compile(r"(\d+(?:[.,]\d+)*)")
COUNTER = re.compile(r"\d+[.,][1-9]\d*0")  # as in 1.9, 1.10: decimals end in 0 only where all have one length

pillow_heif.register_heif_opener()


def list_photos(folder: Path) -> list[Path]:
    """The photos that lie in the folder itself, in counting order. Any that are passed over are named."""
    entries = _entries(_required(folder))
    photos = _photos_among(folder, [path for path in entries if not path.is_dir()])
    _say_left_out("being subfolders", [path for path in entries if path.is_dir() and photos_among(files_under(path))])
    return photos


def photos_under(folder: Path, out: OutputFolder | None = None) -> list[Path]:
    """Those in subfolders too, but not the results of an earlier run whose `out` lies among them."""
    files = files_under(_required(folder))
    if out and out.path.resolve().is_relative_to(folder.resolve()):
        files = [path for path in files if not out.wrote(path)]
    return _photos_among(folder, files)


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return []
    return [
        file for path in _entries(folder) for file in (files_under(path, (*above, real)) if path.is_dir() else [path])
    ]


def photos_among(files: Iterable[Path]) -> list[Path]:
    photos = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    has_counters = any(COUNTER.fullmatch(number) for path in photos for number in NUMBER.findall(path.name))
    return sorted(photos, key=lambda path: (counting_order(path, not has_counters), path))


def counting_order(path: Path, has_decimals: bool = True) -> list[str | list[Decimal]]:
    """2 before 10, and 0.25 before 0.5. A number with several marks is a date or a time, and has no decimals."""

    def value(number: str) -> list[Decimal]:
        parts = re.split("[.,]", number)
        return [Decimal(".".join(parts))] if has_decimals and len(parts) == 2 else list(map(Decimal, parts))

    return [value(part) if index % 2 else part for index, part in enumerate(NUMBER.split(path.as_posix().casefold()))]


def require_distinct_names(names: Mapping[Path, Path]) -> None:
    """Masks are named after their photos, so two photos of one name would share a mask."""
    seen: dict[str, Path] = {}
    for photo, name in names.items():
        first = seen.setdefault(name.with_suffix("").as_posix().casefold(), photo)
        if first != photo:
            raise UserError(f"{first} and {photo} have the same name, so they would share one mask. Rename one.")


def _required(folder: Path) -> Path:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a folder of photos.")
    return folder


def _entries(folder: Path) -> list[Path]:
    """Hidden files and folders are left out, and so is what macOS adds to an archive."""
    return [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]


def _photos_among(folder: Path, files: Sequence[Path]) -> list[Path]:
    if not (photos := photos_among(files)):
        raise UserError(f"{folder} holds no photos. These are read: {', '.join(sorted(PHOTO_SUFFIXES))}.")
    _say_left_out("being of a type that is not read", list(filter(_may_be_a_picture, set(files) - set(photos))))
    return photos


def _may_be_a_picture(path: Path) -> bool:
    return path.suffix.lower() in ("", *RAW_SUFFIXES) or (mimetypes.guess_type(path.name)[0] or "").startswith("image/")


def _say_left_out(why: str, paths: Sequence[Path]) -> None:
    if paths:
        more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
        console.print(f"Left out, {why}: {', '.join(map(str, sorted(paths)[:5]))}{more}", style="yellow")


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
    return cv2.cvtColor(np.asarray(visible_rgb(image)), cv2.COLOR_RGB2BGR)


def visible_rgb(image: Image.Image) -> Image.Image:
    """What was erased in an editor keeps its colours under the transparency. Black is no food, and masks nothing."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def write_photo(path: Path, photo: Bgr) -> None:
    Image.fromarray(cv2.cvtColor(photo, cv2.COLOR_BGR2RGB)).save(path, quality=92)
