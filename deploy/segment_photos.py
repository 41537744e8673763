"""Masks and overlays for still photos."""

import json
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from deploy.arrays import Bgr, ClassMap
from deploy.errors import UserError
from deploy.inference.classes import SegmentClass
from deploy.inference.segmenter import Segmenter
from deploy.photos import list_photos, read_photo, require_distinct_names, write_photo
from deploy.pictures import enlarge, overlay, with_legend, write_class_map
from deploy.progress import console, with_progress

OVERLAY_SUFFIX = ".overlay.jpg"
WRITERS = 2


def segment_photos(segmenter: Segmenter, paths: Sequence[Path], out: Path) -> None:
    """A photo that cannot be read does not stop the others; all such are named in one error at the end."""
    photos = list(dict.fromkeys(photo for path in paths for photo in (list_photos(path) if path.is_dir() else [path])))
    require_distinct_names(photos)
    inputs = {photo.resolve() for photo in photos}
    for target in (out / f"{photo.stem}{suffix}" for photo in photos for suffix in (".png", OVERLAY_SUFFIX)):
        if target.resolve() in inputs:
            raise UserError(f"The result {target} would overwrite one of the photos. Set --out to another folder.")
    problems = []
    with ThreadPoolExecutor(WRITERS) as writers:
        writing: deque[Future[None]] = deque()
        for path in with_progress(photos, "Segmenting"):
            try:
                photo = read_photo(path)
            except UserError as problem:
                problems.append(str(problem))
                continue
            class_map = segmenter.class_map(segmenter.resize(photo))
            writing.append(writers.submit(_write, out, path.stem, photo, class_map, segmenter.classes))
            if len(writing) > WRITERS:
                writing.popleft().result()
        for pending in writing:
            pending.result()
    if done := len(photos) - len(problems):
        names = [segment_class.name for segment_class in segmenter.classes]
        (out / "classes.json").write_text(json.dumps(names, ensure_ascii=False) + "\n", encoding="utf-8")
        console.print(f"Wrote {done} masks and overlays to {out}.")
    if problems:
        raise UserError("\n".join(problems))


def _write(out: Path, stem: str, photo: Bgr, class_map: ClassMap, classes: Sequence[SegmentClass]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    mask = enlarge(class_map, (photo.shape[1], photo.shape[0]))
    write_class_map(out / f"{stem}.png", mask, classes)
    write_photo(out / f"{stem}{OVERLAY_SUFFIX}", with_legend(overlay(photo, mask, classes), class_map, classes))
