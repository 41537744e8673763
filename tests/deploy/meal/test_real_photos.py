"""The meal logic again, on recordings built from real photos and seen through the starter model."""

import csv
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.calibration.weights_file import read_weights
from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.choices import BasisChoice
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.comparison import compare_views
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.observation import Ground
from platewatch.deploy.perception.viewer import Placement, Viewer
from platewatch.training.scoring.evaluation import evaluate_model
from tests.support.brokers import wait_until
from tests.support.colour_model import write_video
from tests.support.player import Player, remaining_of, states_of
from tests.support.real_photos import Covers, moved, noisy, photos, relit, starter_viewer, tray_shots
from tests.support.running import platewatch


@pytest.fixture(scope="module")
def padova(data):
    return photos(data, "padova")


@pytest.fixture(scope="module")
def viewer():
    return starter_viewer()


@pytest.fixture(params=[1, 4])
def tray(request, padova):
    return padova[f"tray{request.param}-before"]


def started(viewer, canvas):
    player = Player(viewer)
    player.show(canvas)
    assert player.state is State.EATING
    assert player.meal.remaining == 1
    return player


def bare_table(canvas):
    return relit(canvas, lambda image: np.full_like(image, np.median(image[:8], axis=(0, 1))))


def test_starter_model_keeps_its_floor(data):
    assert evaluate_model(STARTER_MODEL, data / "eval" / "padova").confusion.food_iou() >= 0.85


@pytest.mark.parametrize("number", [3, 6])
def test_video_of_a_real_tray_gives_falling_readings_through_mosquitto(padova, number, mosquitto, subscribe, tmp_path):
    video = write_video(
        tmp_path / "tray.avi", [shot.image for shot in tray_shots(padova, number) for _ in range(20)], fps=5
    )
    heard = subscribe(mosquitto.port)
    platewatch("run", "--source", video, "--mqtt", mosquitto.url)
    wait_until(lambda: heard.on("availability")[-1:] == ["offline"])
    readings = [reading for reading in heard.on("state") if reading["meal_id"]]
    values = [reading["remaining"] for reading in readings]
    assert (len({reading["meal_id"] for reading in readings}), values[0]) == (1, 1)
    assert max(np.diff(values)) <= 0.05  # two shots of one tray differ by as little as 2 points
    assert 0.05 < values[-1] < 0.45


@pytest.mark.parametrize("kind", Covers.KINDS)
def test_cover_resting_for_minutes(viewer, tray, data, kind):
    player = started(viewer, tray)
    said = player.show(Covers(data).over(tray, kind, np.random.default_rng(0)), 120, fps=0.1)
    assert states_of(said) == {State.OBSCURED}
    player.show(tray)
    assert player.state is State.EATING
    assert remaining_of([*said, player.assessments[-1]]).min() >= 0.97


@pytest.mark.parametrize(
    "spoil",
    [
        lambda c: relit(c, lambda image: image * 0.05),
        lambda c: relit(c, lambda image: image * 2 + 200),
        lambda c: relit(c, lambda image: cv2.GaussianBlur(image, (0, 0), 12)),
        lambda c: relit(c, lambda image: np.full_like(image, (40, 50, 120))),
        lambda c: moved(c, shift=(0.3, 0.3)),
    ],
    ids=["lights off", "glare", "blur", "finger on the lens", "bump"],
)
def test_spoilt_view(viewer, tray, spoil):
    said = started(viewer, tray).show(spoil(tray), 10)
    assert states_of(said) == {State.OBSCURED}
    assert remaining_of(said) == approx(1, abs=0.005)


@pytest.mark.parametrize("move", [(0.7, (0.1, 0.05), 0), (0.7, (0, 0), 40), (0.7 / 1.3, (0, 0), 0), (1, (0, 0), 0)])
def test_moving_tray_or_camera(viewer, tray, move):
    first, second = moved(tray, 0.7), moved(tray, *move)
    player = started(viewer, first)
    player.show(second, 5)
    assert player.state is State.EATING
    assert player.meal.remaining == approx(1, abs=0.05)
    assert compare_views(viewer.view(first.image), viewer.view(second.image), MealSettings()).remaining == approx(
        1, abs=0.05
    )


def test_still_tray_with_sensor_noise(viewer, tray):
    player, rng = started(viewer, tray), np.random.default_rng(0)
    said = [a for _ in range(12) for a in player.show(noisy(tray, rng), 0.6)]
    assert states_of(said) == {State.EATING}
    assert remaining_of(said).min() >= 0.99


def test_tray_taken_away_brought_back_and_followed_by_another(viewer, padova):
    full, eaten = padova["tray6-before"], tray_shots(padova, 6)[-1]
    player = started(viewer, full)
    player.show(eaten)
    last = player.meal
    assert "sudden_drop" in last.flags
    assert last.remaining_before_drop == 1
    for shown, seconds in [
        (bare_table(full), 100),
        (moved(eaten, 0.95), 4),
        (bare_table(full), 5),
        (padova["tray1-before"], 4),
    ]:
        player.show(shown, seconds, fps=2)
    ended = player.events("meal_ended")
    assert [meal.meal_id for meal in ended] == [last.meal_id] * 2
    assert [meal.remaining for meal in ended] == approx([last.remaining] * 2, abs=0.03)
    assert [meal.sitting_id == last.sitting_id for meal in player.events("meal_started")] == [True, False]


@pytest.mark.parametrize("basis", [BasisChoice.AREA, BasisChoice.AMOUNT])
def test_full_tray_straight_after_an_eaten_one_is_the_next_meal(padova, basis):
    shots = tray_shots(padova, 6)
    player = started(starter_viewer(basis), shots[0])
    eaten = player.show(shots[-1], 4)[-1].meal
    player.show(shots[0], 4)
    assert eaten.remaining < 0.25
    assert [meal.remaining for meal in player.events("meal_ended")] == [eaten.remaining]
    assert player.meal.remaining == 1


@pytest.fixture
def nutrition5k_camera():
    mm_per_px = 0.772
    flat = {"camera_matrix": np.eye(3).tolist(), "table_from_image": np.diag([mm_per_px, mm_per_px, 1]).tolist()}
    return CameraCalibration(image_size=(640, 480), distortion=[0] * 5, error_px=0, **flat)


def test_intervals_hold_their_coverage(data, nutrition5k_camera):
    folder, viewer = data / "eval" / "nutrition5k", Viewer(Segmenter(STARTER_MODEL), Placement(nutrition5k_camera))
    inside = []
    for path, weighed in read_weights(folder / "ingredients.csv", folder / "images").items():
        view = viewer.view(read_photo(path))
        grams = compare_views(view, view, MealSettings()).served_grams
        inside.append(grams is not None and grams.low <= weighed.grams <= grams.high)
    assert np.mean(inside) >= 0.9


def test_weighed_plates_get_their_grams_and_a_truer_share_left(data, nutrition5k_camera, tmp_path):
    nutrition5k_camera.write(tmp_path / "camera.json")
    pair = [data / "eval" / "nutrition5k" / "images" / f"dish_{n}.webp" for n in (1561739805, 1561739760)]
    flags = ["--json", "--calibration", tmp_path / "camera.json"]
    amount, area = (json.loads(platewatch("compare", *pair, *flags, "--basis", b).stdout) for b in ("auto", "area"))
    assert (amount["basis"], "grams" in area) == ("amount", False)
    assert abs(amount["remaining"] - 937 / 1102) < abs(area["remaining"] - 937 / 1102)
    assert amount["grams"]["estimate"] < amount["served_grams"]["estimate"]


def test_grams_follow_the_meal_and_outlast_its_plate(padova):
    shots, interval = tray_shots(padova, 6), read_model(STARTER_MODEL).info.grams_interval

    class Calibrated(Viewer):
        def view(self, frame, resized=None):
            view = super().view(frame, resized)
            return replace(view, ground=Ground(*np.full((3, *view.labels.shape), 0.15), interval))

    player = started(Calibrated(Segmenter(STARTER_MODEL)), shots[0])
    served = player.meal.measured.grams
    player.show(shots[-1])
    assert player.meal.measured.grams.estimate == approx(served.estimate * player.meal.remaining, rel=0.15)
    player.show(bare_table(shots[0]), 40, fps=1)
    assert player.events("meal_ended")[0].measured.served_grams == served


def test_compare_is_near_the_scale_on_weighed_pairs(data, viewer):
    folder, errors = data / "eval" / "nutrition5k", []
    for pair in csv.DictReader((folder / "pairs.csv").read_text().splitlines()):
        views = (viewer.view(read_photo(folder / "images" / f"{pair[when]}.webp")) for when in ("before", "after"))
        true = float(pair["after_g"]) / float(pair["before_g"])
        errors.append(abs(compare_views(*views, MealSettings()).remaining - true))
    assert (np.mean(errors) < 0.07, max(errors) < 0.2) == (True, True), errors


@pytest.mark.parametrize("number", [22, 33, 34])
def test_steel_lid_of_the_plates_own_size_covers_it(data, viewer, number):
    """These trials of benchmarks.safety have a lid in the colours of the table, which hides the rim exactly."""
    tray = list(photos(data, "unimib").values())[4 * (number - 4)]
    player = started(viewer, tray)
    said = player.show(Covers(data).over(tray, "lid", np.random.default_rng([number, Covers.KINDS.index("lid")])))
    assert (said[-1].state, remaining_of(said).min()) == (State.OBSCURED, approx(1, abs=0.03))
