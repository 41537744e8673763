import json
import pickle
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.training.composites.compositor import Compositor
from platewatch.training.composites.cutouts import collect_cutouts
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import NOT_FOOD, STARTER_CLASSES, read_classes
from platewatch.training.datasets.completing import Completer
from platewatch.training.datasets.crops import Crops, Pool
from platewatch.training.datasets.folder import Example
from platewatch.training.datasets.photo_cache import PhotoCache
from platewatch.training.drawing.meal import RenderedMeal
from platewatch.training.labelling.clusters import read_clusters
from platewatch.training.starter.masks import CLUSTER_NAMES
from platewatch.training.starter.sources import SOURCES


def test_roles_come_from_names_unless_stated(own_set):
    assert [c.role.value for c in read_labelled_set(own_set).classes] == ["background", "plate", "food"]


def test_every_problem_is_listed_at_once(own_set):
    (own_set / "masks" / "0.png").unlink()
    cv2.imwrite(str(own_set / "masks" / "1.png"), np.zeros((8, 8), np.uint8))
    cv2.imwrite(str(own_set / "masks" / "2.png"), np.full((160, 192), 7, np.uint8))
    with pytest.raises(UserError, match=r"(?s)0.jpg has no mask.*1.png.*are 8x8.*2.png.*holds index 7"):
        read_labelled_set(own_set)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.recursive(
        st.none() | st.integers() | st.sampled_from(["background", "rice", "", "0", "name"]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["0", "1", "name", "role"]), inner),
    )
)
def test_any_class_file_gives_a_usable_list_or_a_clear_error(tmp_path, content):
    (tmp_path / "classes.json").write_text(json.dumps(content))
    try:
        assert {"background", "food"} <= {c.role.value for c in read_classes(tmp_path / "classes.json")}
    except UserError as error:
        assert "classes.json" in str(error)


def test_crops_are_seeded_and_hold_only_the_sets_own_classes(own_set):
    labelled, photos = read_labelled_set(own_set), PhotoCache((192, 160), own_set / "scaled")
    compositor = Compositor(collect_cutouts(labelled.examples, labelled.classes), labelled.classes, 4)
    crops = Crops([Pool(labelled.examples, 1)], photos, (96, 64), 0, compositor)
    drawn = [tuple(crops[index].values()) for index in range(60)]
    assert {(image.shape, mask.shape) for image, mask in drawn} == {((64, 96, 3), (64, 96))}
    assert set(np.unique([mask for _, mask in drawn])) == {0, 1, 2}
    assert np.array_equal(crops[7]["images"], drawn[7][0])


def test_starter_learns_from_nothing_that_it_is_scored_on(data):
    trained = {photo for source in SOURCES.values() for photo in source.photos(data)}
    held_back = {photo for source in SOURCES.values() for photo in source.held_back(data)}
    named = {spot.photo for cluster in read_clusters(CLUSTER_NAMES, data / "train") for spot in cluster.spots}
    assert held_back and not held_back & trained
    assert named <= trained
    assert all(photo.is_relative_to(data / "train") for photo in trained)


def test_crops_reach_a_worker_that_is_not_forked(tmp_path):
    canvas = RenderedMeal((256, 192), 0).after(0)
    example = Example(tmp_path / "photo.jpg", tmp_path / "mask.png")
    cv2.imwrite(str(example.photo), canvas.image)
    cv2.imwrite(str(example.mask), np.where(canvas.labels < 4, NOT_FOOD, canvas.labels).astype(np.uint8))
    photos = PhotoCache((256, 192), tmp_path / "scaled", Completer(STARTER_MODEL, STARTER_CLASSES, []))
    crops = Crops([Pool([example], 1)], photos, (96, 96), seed=0)
    expected = crops[3]
    shutil.rmtree(photos.folder)
    assert np.array_equal(pickle.loads(pickle.dumps(crops))[3]["masks"], expected["masks"])
