"""Masks and overlays for still photos."""

import json
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from pydantic_core import to_json

from platewatch.deploy.arrays import Bgr, ClassMap, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photos import photos_under, read_photo, require_distinct_names, write_photo
from platewatch.deploy.media.pictures import enlarge, overlay, with_legend, write_class_map
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.perception.items import NameRequest
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.piece import Piece
from platewatch.deploy.perception.piece_finder import PieceFinder
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import console, with_progress
from platewatch.deploy.station.item_masks import ITEM_FILE, ItemList, NamedMap, write_item_mask
from platewatch.deploy.station.namer import Namer

MASK_SUFFIX, ITEMS_SUFFIX, OVERLAY_SUFFIX, PIECES_SUFFIX = ".png", ".items.png", ".overlay.jpg", ".json"
CLASS_FILE = "classes.json"
WRITERS = 2


def segment_photos(
    viewer: Viewer, namer: Namer | None, paths: Sequence[Path], out: Path, min_bite: float | None = None
) -> None:
    """A photo that cannot be read does not stop the others; all such are named in one error at the end.

    With `min_bite` the pieces are written too.
    """
    segmenter = viewer.segmenter
    folder = OutputFolder(out, "segment")
    photos = _places(paths, folder)
    _require_room(photos, folder, with_pieces=bool(min_bite), with_items=bool(namer))
    items = ItemList(folder, segmenter.classes)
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
            view, class_map = viewer.view_with_classes(photo)
            pieces = named = None
            if namer:
                answer = namer(photo, view, NameRequest(view.food))
                named = items.named_map(class_map, answer, view.roles.groups_follow_names)
            if min_bite:
                finder = PieceFinder(segmenter, min_bite, viewer.placement.calibration)  # ids start anew in each photo
                pieces = finder.find(photo, view, find_outlines(view))
            writing.append(
                writers.submit(_write, folder, photos[path], photo, class_map, named, segmenter.classes, pieces)
            )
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
    out: OutputFolder,
    place: Path,
    photo: Bgr,
    class_map: ClassMap,
    named: NamedMap | None,
    classes: Sequence[SegmentClass],
    pieces: list[Piece] | None,
) -> None:
    class_map, legend = (named.kinds, named.legend) if named else (class_map, classes)
    mask = enlarge(class_map, size_of(photo))
    with out.writing(place.with_suffix(MASK_SUFFIX)) as partial:
        write_class_map(partial, named.classes[mask] if named else mask, classes)
    if named:
        with out.writing(place.with_suffix(ITEMS_SUFFIX)) as partial:
            write_item_mask(partial, named.item_numbers[mask])
    picture = with_legend(overlay(photo, mask, legend), class_map, legend)
    if pieces is not None:
        with out.writing(place.with_suffix(PIECES_SUFFIX)) as partial:
            partial.write_bytes(to_json({"pieces": pieces}) + b"\n")
        _draw_pieces(picture, pieces)
    with out.writing(place.with_suffix(OVERLAY_SUFFIX)) as partial:
        write_photo(partial, picture)


def _draw_pieces(picture: Bgr, pieces: Sequence[Piece]) -> None:
    thickness = max(1, max(picture.shape) // 900)
    for piece in pieces:
        cv2.polylines(picture, [np.array(piece.outline_px)], True, (255, 255, 255), thickness, cv2.LINE_AA)
        turn = np.radians(piece.angle_deg)
        axis = np.rint(np.array([np.cos(turn), np.sin(turn)]) * max(piece.box_px[2:]) / 4).astype(int)
        cv2.line(picture, (piece.target_px - axis).tolist(), (piece.target_px + axis).tolist(), (0, 0, 0), thickness)
        for point in (piece.target_px, *piece.scoops_px):
            cv2.circle(picture, point, 3 * thickness, (0, 0, 0), cv2.FILLED, cv2.LINE_AA)
