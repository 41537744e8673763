"""Masks and overlays for still photos."""

import json
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from pydantic_core import to_json

from platewatch.deploy.arrays import Array
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photos import photos_under, read_photo, require_distinct_names, write_photo
from platewatch.deploy.media.pictures import write_class_map
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console, with_progress
from platewatch.deploy.station.item_masks import ITEM_FILE, ItemList, write_item_mask
from platewatch.deploy.station.models import Models
from platewatch.deploy.station.stills import Segmentation, segment_photo

MASK_SUFFIX, ITEMS_SUFFIX, OVERLAY_SUFFIX, PIECES_SUFFIX = ".png", ".items.png", ".overlay.jpg", ".json"
CLASS_FILE = "classes.json"
WRITERS = 2


def segment_photos(models: Models, paths: Sequence[Path], out: Path, min_bite: float | None = None) -> None:
    """A photo that cannot be read does not stop the others; all such are named in one error at the end.

    With `min_bite` the pieces are written too.
    """
    viewer, namer, segmenter = models.viewer, models.namer, models.viewer.segmenter
    folder = OutputFolder(out, "segment")
    photos = _places(paths, folder)
    _require_room(photos, folder, with_pieces=bool(min_bite), with_items=bool(namer))
    items = ItemList(folder)
    problems = []
    with ThreadPoolExecutor(WRITERS) as writers:
        writing: deque[Future[None]] = deque()
        for path in with_progress(photos, "Segmenting"):
            try:
                photo = read_photo(path)
                viewer.placement.require_fit(photo)
            except UserError as problem:
                problems.append(str(problem) if str(path) in str(problem) else f"{path}: {problem}")
                continue
            seen = segment_photo(models, photo, min_bite)
            numbers = items.numbers_of(seen) if namer else None
            writing.append(writers.submit(_write, folder, photos[path], seen, segmenter.classes, numbers))
            if len(writing) > WRITERS:
                writing.popleft().result()
        for pending in writing:
            pending.result()
    if done := len(photos) - len(problems):
        names = [segment_class.name for segment_class in segmenter.classes]
        with folder.writing(out / CLASS_FILE) as partial:
            partial.write_text(json.dumps(names, ensure_ascii=False) + "\n", encoding="utf-8")
        if namer:
            items.write()
        console.print(f"Wrote {done} masks and overlays to {out}.")
    if problems:
        raise UserError("\n".join(problems))


def _places(paths: Sequence[Path], out: OutputFolder) -> dict[Path, Path]:
    """Each photo's name in `out`, where its results lie in the same subfolders as it does."""
    places: dict[Path, tuple[Path, Path]] = {}
    for path in paths:
        for photo in photos_under(path, out) if path.is_dir() else [path]:
            name = photo.relative_to(path) if path.is_dir() else photo.name
            places.setdefault(photo.parent.resolve() / photo.name, (photo, out.path / name))
    return dict(places.values())


def _require_room(photos: Mapping[Path, Path], out: OutputFolder, with_pieces: bool, with_items: bool) -> None:
    """No result may take the place of another, of a photo, or of someone's labels."""
    require_distinct_names(photos)
    suffixes = [MASK_SUFFIX, OVERLAY_SUFFIX, *[PIECES_SUFFIX] * with_pieces, *[ITEMS_SUFFIX] * with_items]
    lists = [CLASS_FILE, *[ITEM_FILE] * with_items]
    results = [place.with_suffix(suffix) for place in photos.values() for suffix in suffixes]
    inputs = {photo.resolve() for photo in photos}
    for result in results:
        if result.resolve() in inputs:
            raise UserError(f"The result {result} would overwrite one of the photos. Set --out to another folder.")
        if result.parent == out.path and result.name.casefold() in lists:
            raise UserError(f"The pieces of a photo named `{result.stem}` would overwrite {result.name}. Rename it.")
    if twice := [result for result, count in Counter(results).items() if count > 1]:
        raise UserError(f"Two of the photos would both write {twice[0]}. Rename one.")
    out.require_room([*results, *(out.path / name for name in lists)])


def _write(
    out: OutputFolder, place: Path, seen: Segmentation, classes: Sequence[SegmentClass], item_numbers: Array | None
) -> None:
    with out.writing(place.with_suffix(MASK_SUFFIX)) as partial:
        write_class_map(partial, seen.mask, classes)
    if item_numbers is not None:
        with out.writing(place.with_suffix(ITEMS_SUFFIX)) as partial:
            write_item_mask(partial, item_numbers[seen.item_mask])
    if seen.pieces is not None:
        with out.writing(place.with_suffix(PIECES_SUFFIX)) as partial:
            partial.write_bytes(to_json({"pieces": seen.pieces}) + b"\n")
    with out.writing(place.with_suffix(OVERLAY_SUFFIX)) as partial:
        write_photo(partial, seen.overlay())
