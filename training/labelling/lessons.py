"""What the teacher learns from: patches, each with a label."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, ClassMap
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.progress import with_progress
from platewatch.training.composites.compositor import Compositor
from platewatch.training.datasets.class_list import UNLABELLED
from platewatch.training.labelling.clusters import Cluster, PatchSample, label_of, unit_length
from platewatch.training.labelling.features import PatchFeatures

CLUSTER_CORE = 0.6  # the share of a cluster, nearest its centre, that takes its name
COMPOSITE_PX, COMPOSITE_SEEN_AT_PX = 288, 352


@dataclass(frozen=True)
class Lessons:
    """Patches with a mask value each. A source is drawn from in proportion to its weight, whatever its size."""

    vectors: Array
    labels: Array
    weight: float = 1.0


def lessons_from_clusters(
    clusters: Sequence[Cluster], sample: PatchSample, features: PatchFeatures, classes: Sequence[SegmentClass]
) -> Lessons:
    centres = np.stack([cluster.centre(features) for cluster in clusters])
    similarities = unit_length(sample.vectors) @ centres.T
    nearest = similarities.argmax(axis=1)
    similarity = similarities.max(axis=1)
    labels = np.full(len(nearest), UNLABELLED, np.uint8)
    for index, cluster in enumerate(clusters):
        members = np.flatnonzero(nearest == index)
        core = members[np.argsort(-similarity[members])[: int(np.ceil(CLUSTER_CORE * len(members)))]]
        labels[core] = label_of(cluster, classes)
    named = labels != UNLABELLED
    return Lessons(sample.vectors[named], labels[named])


def lessons_from_mask(grid: Array, mask: ClassMap, rng: np.random.Generator, count: int) -> Lessons:
    """Each patch takes the label of a random pixel of its own, so a patch on an outline learns its true share."""
    rows, columns = grid.shape[:2]
    y, x = rng.random((2, 2 * rows * columns))
    labels = mask[(y * mask.shape[0]).astype(int), (x * mask.shape[1]).astype(int)]
    chosen = np.flatnonzero(labels != UNLABELLED)[:count]
    return Lessons(grid[(y[chosen] * rows).astype(int), (x[chosen] * columns).astype(int)], labels[chosen])


def joined(parts: Sequence[Lessons], weight: float) -> Lessons:
    return Lessons(np.concatenate([p.vectors for p in parts]), np.concatenate([p.labels for p in parts]), weight)


def lessons_from_composites(compositor: Compositor, features: PatchFeatures, count: int, weight: float) -> Lessons:
    """Their masks are exact, which real photos' are not, and they show what is rare: smears, last bites, hands."""
    rng, parts = np.random.default_rng(0), []
    for _ in with_progress(range(count), "Reading composites"):
        scene = compositor.scene(rng, (COMPOSITE_PX,) * 2)
        image = cv2.resize(scene.image, (COMPOSITE_SEEN_AT_PX,) * 2, interpolation=cv2.INTER_CUBIC)
        parts.append(lessons_from_mask(features.of_image(image), scene.labels, rng, 480))
    return joined(parts, weight)
