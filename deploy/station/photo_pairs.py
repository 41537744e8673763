"""`compare --pairs`: a tray line's photos become records, like a camera's meals."""

import hashlib
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from pathlib import Path

from PIL import ExifTags

from platewatch.deploy.errors import UserError
from platewatch.deploy.fields import FIRST_DATE, LAST_DATE
from platewatch.deploy.meal.comparison import Comparison
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.dates import read_moments
from platewatch.deploy.media.names import name_key, tidy
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import open_as_stored, photos_among, read_photo
from platewatch.deploy.media.spreadsheets import Row, read_table
from platewatch.deploy.outputs.messages import MealSummary
from platewatch.deploy.progress import console, with_progress
from platewatch.deploy.records.courses import corrected
from platewatch.deploy.records.journal_file import journal_files, writing_to
from platewatch.deploy.records.reading import Records, read_records
from platewatch.deploy.station.models import Models
from platewatch.deploy.station.stills import compare_photos

COLUMNS = {
    "before": (),
    "after": (),
    "subject": ("resident", "name", "patient"),
    "time": ("date time",),
    "date": ("day",),
}
MAX_PAIRS, MAX_NAME_LENGTH = 50_000, 200


@dataclass(frozen=True)
class Pair:
    before: Path
    after: Path
    subject: str | None
    taken_at: datetime
    is_time_known: bool
    meal_id: str  # from the photos' content, so that a sheet may be read twice


def read_pairs(path: Path) -> list[Pair]:
    rows = read_table(path, COLUMNS, optional=list(COLUMNS)[2:])
    if not 0 < len(rows) <= MAX_PAIRS:
        raise UserError(f"{path} has {len(rows)} pairs. It needs from 1 to {MAX_PAIRS}.")
    beside, pairs = PhotoIndex(photos_among(list(path.parent.iterdir()))), dict[str, Pair]()
    for row, (day, clock) in zip(rows, read_moments(rows, "date", "time"), strict=True):
        before, after = (_photo(row, column, path.parent, beside) for column in ("before", "after"))
        subject, shot = tidy(row["subject"]), _shot_at(before)
        usual = shot or datetime.fromtimestamp(before.stat().st_mtime)
        taken_at = datetime.combine(
            day or usual.date(), clock or (usual.time() if usual.date() == day or not day else time(12))
        )
        if len(subject) > MAX_NAME_LENGTH or not FIRST_DATE.year < taken_at.year < LAST_DATE.year:
            raise UserError(f"{row.place} needs a likely date, and a `subject` of up to {MAX_NAME_LENGTH} characters.")
        digest = hashlib.sha256(before.read_bytes() + after.read_bytes()).digest()
        meal_id = str(uuid.UUID(bytes=digest[:16], version=4))
        if meal_id in pairs:
            raise UserError(f"{row.place} has the same two photos as an earlier row. Remove one of them.")
        is_known = bool(day and clock) or (shot is not None and day in (None, shot.date()))
        pairs[meal_id] = Pair(before, after, subject or None, taken_at.astimezone(), is_known, meal_id)
    return list(pairs.values())


def _photo(row: Row, column: str, folder: Path, beside: PhotoIndex) -> Path:
    stated = row[column].replace("\\", "/")
    with suppress(OSError, ValueError):
        if (folder / stated).is_file():
            return folder / stated
    if "/" not in stated and (found := beside.find(stated)):
        return found
    raise UserError(f"{row.place} has {row[column]!r} for `{column}`, which is no photo. Give its path from {folder}.")


def _shot_at(photo: Path) -> datetime | None:
    with open_as_stored(photo) as image:
        written = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    with suppress(ValueError):
        return datetime.strptime(str(written), "%Y:%m:%d %H:%M:%S")
    return None


def store_pairs(models: Models, pairs: Sequence[Pair], station: str, folder: Path) -> Records:
    """Gives their records. A pair that has been stored before stays as it is."""
    stored = read_records([folder]) if journal_files(folder) else Records()
    for pair in with_progress([pair for pair in pairs if pair.meal_id not in stored.courses], "Comparing"):
        that_day = replace(models, namer=models.namer and replace(models.namer, served_at=pair.taken_at))
        result = compare_photos(that_day, read_photo(pair.before), read_photo(pair.after), MealSettings())
        with writing_to(folder) as database:
            row = (pair.meal_id, station, _summary(pair, result, station).model_dump_json())
            database.execute("INSERT OR IGNORE INTO meals VALUES (?, ?, 'photos', ?, '{}', '', 0)", row)
    for words in _misnamed(pairs, stored):
        console.print(words, style="yellow")
    records, meal_ids = read_records([folder]), {pair.meal_id for pair in pairs}
    own = {meal_id: course for meal_id, course in records.courses.items() if meal_id in meal_ids}
    return Records(courses=own, corrections={key: c for key, c in records.corrections.items() if not c.entered})


def _misnamed(pairs: Sequence[Pair], stored: Records) -> Iterator[str]:
    names = {each["meal_id"]: each["subject"] for each in corrected(stored.courses, stored.corrections.values())}
    for pair in pairs:
        if pair.subject and name_key(names.get(pair.meal_id, pair.subject) or "") != name_key(pair.subject):
            yield f"{pair.before.name} is stored under another name. See: platewatch meals amend {pair.meal_id}"


def _summary(pair: Pair, result: Comparison, station: str) -> MealSummary:
    no_food = {"remaining": 1.0, "remaining_low": 0.0, "remaining_high": 1.0} if result.remaining is None else {}
    return MealSummary(
        **dict(result) | no_food | {"flags": result.flags + ["time_unknown"] * (not pair.is_time_known)},
        station=station,
        source="photos",
        meal_id=pair.meal_id,
        sitting_id=pair.meal_id,
        subject=pair.subject,
        started_at=pair.taken_at,
        last_seen_at=pair.taken_at,
        ended_at=pair.taken_at,
        end_reason=None,
        served=sum(food.served_px for food in result.foods.values()),
        remaining_before_drop=None,
    )
