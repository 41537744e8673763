from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from platewatch.deploy.errors import UserError
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import SOME_FOOD, STARTER_CLASSES, STARTER_LABELS, food_table
from platewatch.training.datasets.folder import read_mask
from platewatch.training.labelling.cam.any_food import AnyFood
from platewatch.training.labelling.cam.inference import CELL_PX, Method, infer, split_boxes
from platewatch.training.labelling.cam.refinement import Crf, with_background
from platewatch.training.labelling.cam.tags import TaggedSet, read_tags
from platewatch.training.loss import SALIENCY_WEIGHT, refinement_loss
from tests.support.colour_model import write_video
from tests.support.marks import long_training
from tests.support.running import platewatch, refusal, replay
from tests.support.scenes import Plate, scene


def peaks_at(*places):
    maps = np.zeros((30, 40, len(places)), np.float32)
    for number, (x, y) in enumerate(places):
        maps[max(y - 1, 0) : y + 1, max(x - 1, 0) : x + 1, number] = 1
    return maps


def test_splits_for_one_two_and_three_classes():
    assert split_boxes(peaks_at((12, 10))) == [(0, 0, 12, 10), (12, 0, 40, 10), (0, 10, 12, 30), (12, 10, 40, 30)]
    assert split_boxes(peaks_at((12, 20), (26, 10))) == [
        (0, 0, 26, 20),
        (12, 0, 40, 20),
        (0, 10, 26, 30),
        (12, 10, 40, 30),
    ]
    assert len(split_boxes(peaks_at((12, 20), (26, 10), (20, 14)))) == 12


@given(st.lists(st.tuples(st.integers(0, 39), st.integers(0, 29)), min_size=1, max_size=9))
def test_crops_cover_the_photo_and_none_is_a_sliver(places):
    covered = np.zeros((30, 40), bool)
    for left, top, right, bottom in split_boxes(peaks_at(*places)):
        covered[top:bottom, left:right] = True
        assert min(right - left, bottom - top) >= 6
    assert covered.all()


def spots(*greys):
    photo = np.zeros((30 * CELL_PX, 40 * CELL_PX, 3), np.uint8)
    photo[40:96, 40:96], photo[160:208, 240:288] = greys
    return photo


def cells_of(images):
    return [image[::CELL_PX, ::CELL_PX, :1] / np.float32(255) for image in images]


def test_erasing_finds_what_the_strongest_part_hid():
    def brightest_only(images):
        return [grey * (grey == grey.max()) * (grey > 0.5) for grey in cells_of(images)]

    photo = spots(255, 200)
    plain, iterated = (
        infer(photo, brightest_only([photo])[0], brightest_only, Method(False, i)) for i in (False, True)
    )
    assert (plain[22, 32, 0], iterated[22, 32, 0]) == (0, approx(200 / 255 / 2, abs=0.01))


def test_no_crop_invents_a_class():
    photo = spots(255, 20)
    assert infer(photo, cells_of([photo])[0], cells_of, Method(True, False))[22, 32, 0] == approx(20 / 255, abs=0.01)


def test_crf_moves_an_outline_to_the_photos_edge():
    photo = np.zeros((160, 320, 3), np.uint8)
    photo[:, :160] = (40, 180, 60)
    blurred = np.tile(np.clip(0.5 + (21.5 - np.arange(40)) / 16, 0, 1), (20, 1)).astype(np.float32)
    food = Crf(photo).probabilities(with_background(blurred[..., None], 0.5)).argmax(axis=2)
    assert ((blurred[0] > 0.5).sum() * 8, food[20].sum() * 4) == (176, 160)


@pytest.mark.parametrize(("salient", "agreement"), [(slice(0, 4), 1.0), (slice(0, 6), 0.5), (slice(4, 8), 0.0)])
def test_refinement_loss_counts_as_far_as_saliency_agrees_with_the_mask(salient, agreement):
    masks, saliency = torch.zeros(1, 8, 8, dtype=torch.uint8), torch.ones(1, 8, 8, dtype=torch.uint8)
    masks[:, :4], saliency[:, salient] = 1, 255
    loss = refinement_loss(torch.zeros(1, 2, 8, 8), masks, saliency, torch.arange(256).eq(1).float())
    assert loss == approx(SALIENCY_WEIGHT * np.expm1(agreement) * np.log(2))


def test_tag_file_as_a_spreadsheet_exports_it(tmp_path, capsys):
    for name in ("a.jpg", "B.JPG", "c.png", "d.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "clean.csv").write_text("image,tag\na,beans\na,rice\nB,rice\nc,\n")
    (tmp_path / "saved.csv").write_text(
        "\ufeffMenu\r\nTags;Image\r\n;\r\n RICE ;b.jpg\r\nRice, Beans;A.JPG\r\n;c\r\n", "utf-8"
    )
    clean, saved = (read_tags(tmp_path / name, tmp_path) for name in ("clean.csv", "saved.csv"))
    assert clean == saved
    assert ([c.name for c in clean.classes], list(clean.tags.values())) == (
        ["background", "beans", "rice"],
        [[1, 2], [2], []],
    )
    said = capsys.readouterr().err
    assert "without a row: d.jpg" in said and "fewer than 5 photos: beans, rice" in said
    (tmp_path / "other.csv").write_text("image,tag\nx,rice\n")
    with pytest.raises(UserError, match="names 0 of the photos"):
        read_tags(tmp_path / "other.csv", tmp_path)


def test_a_food_that_its_tag_misses_is_still_food():
    """Patches by how much they look like food, and like the tag's usual food."""
    rng = np.random.default_rng(0)
    table, usual, rare = [0.0, 0.0], [1.0, 1.0], [1.0, 0.4]
    grid = np.array([[table] * 20] * 12 + [[usual] * 20] * 6 + [[rare] * 20] * 2) + rng.normal(0, 0.02, (20, 20, 2))
    tagged = TaggedSet(STARTER_CLASSES, {"photo": [STARTER_LABELS["vegetables"]]})
    classifier = SimpleNamespace(activations=lambda grid, _labels: grid[..., 1:], reduced=lambda grid: grid)
    any_food = AnyFood(tagged, SimpleNamespace(of_file=lambda _photo: grid), classifier)
    assert (any_food.probabilities(grid)[:, 0, 0] > 0.5).tolist() == [False] * 12 + [True] * 8


def test_cam_needs_tags(tmp_path):
    assert "--tags" in refusal("label", tmp_path, "--method", "cam", "--out", tmp_path)


@pytest.mark.slow
@long_training
def test_from_tags_to_readings(tmp_path):
    (tmp_path / "photos").mkdir()
    menus, rows, truths = [("meat",), ("broccoli",), ("meat", "broccoli"), ()] * 3, ["image,tag"], []
    for number, foods in enumerate(menus):
        canvas = scene(Plate(foods=foods, centre=(200 + 10 * number, 192), turn_deg=30 * number, width_px=300))
        cv2.imwrite(str(tmp_path / "photos" / f"{number}.jpg"), canvas.image)
        rows += [f"{number},{food}" for food in foods or [""]]
        truths.append(food_table(STARTER_CLASSES)[canvas.labels])
    (tmp_path / "tags.csv").write_text("\n".join(rows))
    platewatch(
        "label", tmp_path / "photos", "--tags", tmp_path / "tags.csv", "--method", "infercam", "--out", tmp_path / "set"
    )
    found = np.isin(
        [read_mask(example.mask) for example in read_labelled_set(tmp_path / "set").examples], [1, 2, SOME_FOOD]
    )
    assert (found & truths).sum() / (found | truths).sum() > 0.6
    flags = "--steps 80 --batch-size 4 --learning-rate 0.002 --saliency starter --add-plates".split()
    platewatch("train", tmp_path / "set", *flags, "--out", tmp_path / "run")
    video = write_video(tmp_path / "meal.avi", [cv2.imread(str(tmp_path / "photos" / "2.jpg"))] * 25)
    assert set(replay(video, "--model", tmp_path / "run" / "model.onnx")[-1]["foods"]) == {"meat", "broccoli"}
