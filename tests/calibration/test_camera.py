import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from platewatch.calibration.board import find_board
from platewatch.calibration.camera import by_board, by_plate
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.camera_file import read_calibration
from platewatch.deploy.perception.viewer import Viewer
from tests.support.colour_model import write_video
from tests.support.geometry import Camera, area_error, table, with_plate, write_board_views
from tests.support.running import platewatch, refusal, replay, stored

PLACES_MM = [(0, 0), (80, 0), (0, -80), (-55, 55)]
TILTED = Camera(tilt_deg=35)
FOOD_CM2 = np.pi * 5**2


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    platewatch("calibrate", "camera", write_board_views(folder / "views", TILTED), "--out", folder / "camera.json")
    assert (folder / "camera.check.jpg").exists()
    return folder / "camera.json"


def test_printed_board_has_its_stated_size(tmp_path):
    platewatch("calibrate", "camera", cwd=tmp_path)
    assert b"/MediaBox [ 0 0 790.8" in (tmp_path / "board.pdf").read_bytes()
    platewatch("calibrate", "camera", "--board", tmp_path / "board.png")
    corners = find_board(cv2.imread(str(tmp_path / "board.png")), 30).in_image_px
    with Image.open(tmp_path / "board.png") as image:
        assert np.linalg.norm(corners[1] - corners[0]) * 25.4 / image.info["dpi"][0] == approx(30, abs=0.05)


@pytest.mark.parametrize("tilt_deg", [0, 45])
def test_board_gives_areas_within_3_percent(tmp_path, tilt_deg):
    camera = Camera(tilt_deg)
    calibration = by_board([str(write_board_views(tmp_path / "views", camera))], 30, tmp_path / "camera.json")
    assert max(abs(area_error(calibration, camera, place)) for place in [*PLACES_MM, (190, 0)]) < 0.03


@pytest.mark.parametrize("tilt_deg", [0, 20, 45])
def test_plate_gives_areas_within_3_percent(tmp_path, colour_model, tilt_deg):
    camera = Camera(tilt_deg, field_of_view_deg=70, k1=0)
    cv2.imwrite(str(tmp_path / "plate.jpg"), camera.view(with_plate(table())))
    calibration = by_plate([str(tmp_path / "plate.jpg")], Viewer(Segmenter(colour_model)), 260, 70, tmp_path / "c.json")
    assert max(abs(area_error(calibration, camera, place)) for place in PLACES_MM) < 0.03


def test_readings_carry_millimetres_at_any_resolution_until_the_camera_moves(calibrated, colour_model, tmp_path):
    meal = with_plate(table(), [(40, -50, 50)])
    cameras = [TILTED, replace(TILTED, distance_mm=570), replace(TILTED, looks_at=(12, 0)), TILTED]
    frames = [cv2.resize(camera.view(meal), (640, 480), interpolation=cv2.INTER_AREA) for camera in cameras]
    video = write_video(tmp_path / "meal.avi", [frame for frame in frames for _ in range(25)])
    before, higher, shifted, back = replay(
        video, "--model", colour_model, "--calibration", calibrated, "--state-dir", tmp_path
    )[24::25]
    for reading in (before, back):
        assert reading["area_cm2"] == approx(FOOD_CM2, rel=0.03)
        assert reading["foods"]["porridge"]["centre_mm"] == approx([120 + 40, 90 - 50], abs=3)
        assert "camera_moved" not in reading["flags"] and "grams" not in reading
    for reading in (higher, shifted):
        assert "camera_moved" in reading["flags"] and reading["state"] == "eating"
        assert "area_cm2" not in reading and "centre_mm" not in reading["foods"]["porridge"]
    assert stored(tmp_path)[0]["area_cm2"] == back["area_cm2"]


def test_pieces_carry_millimetres(calibrated, colour_model, tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), TILTED.view(with_plate(table(), [(-60, 30, 15)])))
    platewatch(
        "segment",
        tmp_path / "a.jpg",
        "--model",
        colour_model,
        "--pieces",
        "--calibration",
        calibrated,
        "--out",
        tmp_path / "out",
    )
    (piece,) = json.loads((tmp_path / "out" / "a.json").read_text())["pieces"]
    assert (piece["target_mm"], piece["area_cm2"]) == (approx([60, 120], abs=4), approx(np.pi * 1.5**2, rel=0.15))


def test_another_aspect_is_refused(calibrated):
    assert "another aspect" in refusal("run", "--calibration", calibrated, "--mqtt", "off")


def test_region_leaves_out_the_neighbours_plate(colour_model, tmp_path):
    def two_plates(neighbours_radius_mm):
        mine = with_plate(table(), centre=(-130, 0), plate_mm=220)
        return Camera().view(with_plate(mine, [(0, 0, neighbours_radius_mm)], (130, 0), 220))

    video = write_video(tmp_path / "meal.avi", [two_plates(60)] * 25 + [two_plates(20)] * 25)
    assert replay(video, "--model", colour_model)[-1]["remaining"] < 0.6
    assert replay(video, "--model", colour_model, "--region", "0,0,55,100")[-1]["remaining"] == 1


def test_format_1_stays_readable():
    calibration = read_calibration(Path(__file__).with_name("camera-format-1.json"))
    assert calibration.to_mm(TILTED.pixels([[10.0, 20.0]]), TILTED.size)[0] == approx([130, 110], abs=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[]", "not a camera"), ('{"format_version": 2}', "Upgrade"), ('{"format_version": 1}', "damaged")],
)
def test_bad_file(tmp_path, content, cause):
    (tmp_path / "camera.json").write_text(content)
    with pytest.raises(UserError, match=cause):
        read_calibration(tmp_path / "camera.json")
