"""Groups of look-alike patches, shown on contact sheets so that each can be given a class name.

A cluster is stored as a few spots in photos, not as a vector: the file stays readable and holds on any machine.
"""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from platewatch.deploy.arrays import Array, Bgr
from platewatch.deploy.errors import UserError
from platewatch.deploy.files import replacing
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.names import name_key
from platewatch.deploy.media.photos import read_photo, write_photo
from platewatch.deploy.media.pictures import contact_sheet
from platewatch.deploy.media.spreadsheets import read_table
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.class_list import NOT_FOOD, SOME_FOOD, UNLABELLED
from platewatch.training.labelling.features import PatchFeatures

SPOTS_PER_CLUSTER = 6
CLUSTERS_PER_SHEET = 45
TILE_PX = 72
TILE_SPAN = 0.36  # of the photo's short side: enough around a patch to tell what it is part of
PARTIAL_NAMES = {"not food": NOT_FOOD, "food": SOME_FOOD, "": UNLABELLED}


@dataclass(frozen=True)
class Spot:
    """A place in a photo, in percent of its width and height. Written `photo.jpg@40,65`."""

    photo: Path
    x_percent: int
    y_percent: int

    def feature(self, features: PatchFeatures) -> Array:
        grid = features.of_file(self.photo)
        return np.asarray(grid[self.y_percent * grid.shape[0] // 100, self.x_percent * grid.shape[1] // 100])


@dataclass(frozen=True)
class Cluster:
    spots: list[Spot]
    name: str = ""

    def centre(self, features: PatchFeatures) -> Array:
        mean = unit_length(np.stack([spot.feature(features) for spot in self.spots])).mean(axis=0, keepdims=True)
        return np.asarray(unit_length(mean)[0])


@dataclass(frozen=True)
class PatchSample:
    """Patches drawn at random from many photos."""

    photos: Sequence[Path]
    vectors: Array  # float16, patches x channels
    places: Array  # patches x (photo index, x percent, y percent)

    def nearest(self, similarity: Array) -> Cluster:
        """The most similar patches, each from another photo."""
        best = np.argsort(-similarity)[:2000]
        _, first_of_photo = np.unique(self.places[best, 0], return_index=True)
        chosen = self.places[best[np.sort(first_of_photo)[:SPOTS_PER_CLUSTER]]]
        return Cluster([Spot(self.photos[photo], int(x), int(y)) for photo, x, y in chosen])


def unit_length(vectors: Array) -> Array:
    return np.asarray(normalize(vectors.astype(np.float32)))


def sample_patches(photos: Sequence[Path], features: PatchFeatures, count: int = 300_000) -> PatchSample:
    rng = np.random.default_rng(0)
    vectors, places = [], []
    for index, photo in enumerate(with_progress(photos, "Reading features")):
        grid = features.of_file(photo)
        height, width = grid.shape[:2]
        rows, columns = np.divmod(rng.permutation(height * width)[: max(1, count // len(photos))], width)
        vectors.append(grid[rows, columns])
        places.append(np.c_[np.full(len(rows), index), (columns + 0.5) * 100 // width, (rows + 0.5) * 100 // height])
    return PatchSample(photos, np.concatenate(vectors), np.concatenate(places).astype(int))


def find_clusters(sample: PatchSample, count: int) -> list[Cluster]:
    vectors = unit_length(sample.vectors)
    means = MiniBatchKMeans(min(count, len(vectors)), batch_size=4096, random_state=0).fit(vectors).cluster_centers_
    centres = unit_length(means)
    # A chain of nearest neighbours puts similar clusters side by side, which makes them quicker to name.
    order, others = [0], list(range(1, len(centres)))
    while others:
        order.append(others.pop(int(np.argmax(centres[others] @ centres[order[-1]]))))
    return [sample.nearest(vectors @ centres[index]) for index in order]


def find_alike(sample: PatchSample, spots: Sequence[Spot], features: PatchFeatures) -> list[Cluster]:
    """One cluster around each spot, for foods too rare to get one of their own."""
    vectors = unit_length(sample.vectors)
    found = [(spot, sample.nearest(vectors @ Cluster([spot]).centre(features))) for spot in spots]
    return [
        Cluster([spot, *[s for s in near.spots if s.photo != spot.photo]][:SPOTS_PER_CLUSTER]) for spot, near in found
    ]


def sheet_paths(count: int, folder: Path) -> dict[int, Path]:
    """By the index of each one's first cluster."""
    return {first: folder / f"clusters-{first + 1:04d}.jpg" for first in range(0, count, CLUSTERS_PER_SHEET)}


def write_sheets(clusters: Sequence[Cluster], out: OutputFolder) -> None:
    for first, path in with_progress(sheet_paths(len(clusters), out.path).items(), "Drawing contact sheets"):
        strips = [_strip(first + i + 1, c) for i, c in enumerate(clusters[first : first + CLUSTERS_PER_SHEET])]
        sheet = contact_sheet(strips, 3, (strips[0].shape[1], TILE_PX + 4))
        with out.writing(path) as partial:
            write_photo(partial, sheet)


def _strip(number: int, cluster: Cluster) -> Bgr:
    margin_px = 44
    strip = np.zeros((TILE_PX, margin_px + SPOTS_PER_CLUSTER * TILE_PX, 3), np.uint8)
    cv2.putText(strip, str(number), (4, TILE_PX // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    for index, spot in enumerate(cluster.spots[:SPOTS_PER_CLUSTER]):
        photo = read_photo(spot.photo)
        height, width = photo.shape[:2]
        span_px = max(1, int(TILE_SPAN * min(height, width)))
        around = cv2.getRectSubPix(photo, (span_px,) * 2, (spot.x_percent * width / 100, spot.y_percent * height / 100))
        tile = cv2.resize(around, (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA)
        cv2.circle(tile, (TILE_PX // 2,) * 2, 6, (255, 255, 0), 1, cv2.LINE_AA)
        strip[:, margin_px + index * TILE_PX :][:, :TILE_PX] = tile
    return strip


def write_clusters(path: Path, clusters: Sequence[Cluster], photo_root: Path) -> None:
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["cluster", "name", "spots"])
        for number, cluster in enumerate(clusters, 1):
            spots = [f"{s.photo.relative_to(photo_root).as_posix()}@{s.x_percent},{s.y_percent}" for s in cluster.spots]
            # The leading ./ keeps a spreadsheet from running a file name that starts with = as a formula.
            writer.writerow([number, cluster.name, "./" + "|".join(spots)])


def read_clusters(path: Path, photo_root: Path) -> list[Cluster]:
    rows = [row for row in read_table(path, {"name": [], "spots": []}) if row["spots"]]
    return [Cluster([parse_spot(text, photo_root) for text in row["spots"].split("|")], row["name"]) for row in rows]


def require_only_clusters(path: Path) -> None:
    """The file is there to be edited, so it is written anew with its names. Anything else in it would be lost."""
    for row in read_table(path, {"name": [], "spots": []}):
        if (row["name"] and not row["spots"]) or any(
            cell for heading, cell in row.others if heading.casefold() != "cluster"
        ):
            raise UserError(
                f"{row.place} holds notes, which adding clusters would overwrite. Move them to another file."
            )


def parse_spot(text: str, photo_root: Path) -> Spot:
    name, _, place = text.strip().rpartition("@")
    x, _, y = (part.strip() for part in place.partition(","))
    if not (name and x.isdecimal() and y.isdecimal() and int(x) < 100 and int(y) < 100):
        raise UserError(f"{text!r} is not a spot. Write PHOTO@X,Y with X and Y in percent, 0 to 99.")
    if not (photo_root / name).is_file():
        raise UserError(f"The spot {text!r} names a photo that is not in {photo_root}.")
    return Spot(photo_root / name, int(x), int(y))


def label_of(cluster: Cluster, classes: Sequence[SegmentClass]) -> int:
    labels = PARTIAL_NAMES | {name_key(segment_class.name): index for index, segment_class in enumerate(classes)}
    if name_key(cluster.name) not in labels:
        raise UserError(f"A cluster is named {cluster.name!r}. Use one of: {', '.join(filter(None, labels))}.")
    return labels[name_key(cluster.name)]
