"""Volumes, heights and covers, on rendered solids."""

from itertools import islice
from types import SimpleNamespace
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch import Monitor, UserError
from platewatch.deploy.cameras.realsense import realsense_pictures
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.media.depth import Depth
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.viewer import Viewer
from tests.support.running import refusal, replay
from tests.support.scenes import exact_view, served, with_arm
from tests.support.solids import FLOOR_MM, INTRINSICS, Solid, bowl, rendered, write_pairs

HEAP = Solid(0, 0, 55, 36, is_dome=True)
PIECES = [Solid(-35, 10, 22, 20), Solid(35, -15, 26, 30)]


@pytest.fixture
def robot(colour_model):
    with Monitor(model=colour_model, recogniser="off", trigger="request") as monitor:
        monitor.start_meal()
        yield monitor


@pytest.fixture(scope="module")
def pieces():
    return rendered(PIECES)


def measure(robot, frame, depth):
    return robot.measure(frame, depth=depth, intrinsics=INTRINSICS)


@pytest.mark.parametrize("solids", [[HEAP], PIECES], ids=["heap", "pieces"])
@pytest.mark.parametrize("pose", [{}, {"tilt_deg": 20, "distance_mm": 480}], ids=["above", "tilted"])
def test_volume_of_solids(robot, solids, pose):
    reading = measure(robot, *rendered(solids, **pose)).reading
    assert reading.basis == "volume"
    assert reading.volume_ml == approx(sum(solid.volume_ml for solid in solids), rel=0.05)


def test_dish_high_above_the_floor_is_no_cover(robot, pieces):
    frame, depth = pieces
    reading = measure(robot, frame, np.where(depth < 399, depth, 1100)).reading
    assert (reading.state, reading.volume_ml) == ("eating", approx(sum(each.volume_ml for each in PIECES), rel=0.08))


def test_level_of_soup_in_a_bowl(robot):
    readings = [measure(robot, *rendered(dish=bowl, level_mm=FLOOR_MM + deep_mm)).reading for deep_mm in (30, 27)]
    assert readings[0].volume_ml == approx(np.pi * 110**2 * 30**2 / 50 / 2000, rel=0.1)
    assert readings[1].remaining == approx(0.81, abs=0.04)
    assert "depth_unknown" not in readings[1].flags


def test_food_eaten_from_the_top_and_a_helping_on_top(robot):
    heights_mm = (36, 30, 24, 18, 36)
    readings = [measure(robot, *rendered([Solid(0, 0, 45, height_mm)])).reading for height_mm in heights_mm]
    assert [reading.remaining for reading in readings] == approx([1, 30 / 36, 24 / 36, 0.5, 36 / 54], abs=0.04)
    assert readings[3].remaining_high - readings[3].remaining_low < 0.25
    assert "second_helping" in readings[4].flags


def test_targets_lie_on_top_of_their_pieces(robot, pieces):
    for piece, solid in zip(measure(robot, *pieces).pieces, PIECES[::-1], strict=True):
        assert piece.target_xyz_mm[:2] == approx((solid.x_mm, solid.y_mm), abs=4)
        assert piece.target_xyz_mm[2] == approx(400 - FLOOR_MM - solid.height_mm, abs=1)
        assert piece.height_mm == approx(solid.height_mm, abs=1.5)


@pytest.mark.parametrize(
    "resave",
    [
        lambda depth: depth.astype(np.float32) / 1000,
        lambda depth: depth[::2, ::2, None],
        lambda depth: depth * np.kron(np.random.default_rng(0).random((60, 80)) > 0.2, np.ones((8, 8), np.uint16)),
        lambda depth: np.where(np.random.default_rng(0).random(depth.shape) > 0.3, depth, np.nan),
    ],
    ids=["metres", "half the size", "holes", "nan"],
)
def test_depth_as_cameras_give_it(robot, pieces, resave):
    reply = measure(robot, pieces[0], resave(pieces[1]))
    assert reply.reading.volume_ml == approx(sum(solid.volume_ml for solid in PIECES), rel=0.08)
    assert [piece.target_xyz_mm[2] for piece in reply.pieces] == approx([362, 372], abs=1)


@pytest.mark.parametrize(
    ("spoil", "intrinsics", "cause"),
    [
        (lambda depth: depth * 10, INTRINSICS, "in millimetres"),
        (lambda depth: depth // 10, INTRINSICS, "in millimetres"),
        (lambda depth: depth[:360], INTRINSICS, "Align the depth"),
        (lambda depth: depth.astype(np.uint8), INTRINSICS, "16 bits"),
        (lambda depth: depth, None, "four numbers"),
        (lambda depth: depth, (300, 300, 160, 120), "do not fit"),
        (lambda depth: depth, (np.nan, 600, 320, 240), "do not fit"),
    ],
)
def test_unfit_depth_is_refused(robot, pieces, spoil, intrinsics, cause):
    with pytest.raises(UserError, match=cause):
        robot.measure(pieces[0], depth=spoil(pieces[1]), intrinsics=intrinsics)
    assert measure(robot, *pieces).reading.remaining == 1


def test_a_meal_keeps_the_basis_that_it_began_on(robot, pieces):
    frame, depth = pieces
    measure(robot, frame, depth)
    for reply in (robot.measure(frame), measure(robot, frame, 0 * depth)):
        assert (reply.reading.state, reply.reading.reason, reply.reading.remaining) == ("obscured", "no_depth", 1)
    robot.end_meal()
    robot.start_meal()
    assert measure(robot, frame, 0 * depth).reading.basis == "area"
    reading = measure(robot, frame, depth).reading
    assert (reading.basis, reading.remaining, reading.volume_ml > 0) == ("area", 1, True)


def test_cover_that_looks_like_the_bare_dish_is_found_by_its_height(robot, pieces):
    measure(robot, *pieces)
    frame, depth = rendered()
    depth[150:330, 200:440] = 220
    for _ in range(3):
        reading = measure(robot, frame, depth).reading
        assert (reading.state, reading.remaining) == ("obscured", 1)


def test_a_hand_high_above_the_dish_is_still_a_hand(colour_model):
    view = exact_view(with_arm(served()))
    mm = cv2.resize(np.where(view.occluder, np.float32(200), np.float32(400)), view.frame_size, interpolation=0)
    depth = Depth.of(mm, (500, 500, *np.divide(view.frame_size, 2)), view.frame_size)
    seen = Viewer(Segmenter(colour_model)).with_depth(view, depth, find_outlines(view), None)
    assert (seen.relief.covers.any(), np.array_equal(seen.occluder, view.occluder)) == (True, True)


def test_recorded_pairs(colour_model, tmp_path):
    stages = [rendered([Solid(0, 0, 45, height_mm)]) for height_mm in (30, 24)]
    folder = write_pairs(tmp_path / "pairs", [pair for pair in stages for _ in range(6)])
    readings = replay(folder, "--model", colour_model, "--fps", 2)
    assert (len(readings), readings[-1]["basis"], readings[-1]["remaining"]) == (12, "volume", approx(0.8, abs=0.03))
    (folder / "3_depth.png").unlink()
    assert "3_rgb.png has no depth image" in refusal("run", "--source", folder, "--mqtt", "off")


def test_realsense_on_a_stand_in_for_its_library(pieces):
    library = MagicMock()
    frames = library.align.return_value.process.return_value
    colour, depth = frames.get_color_frame.return_value, frames.get_depth_frame.return_value
    colour.get_data.return_value, depth.get_data.return_value = pieces[0], pieces[1] * 10
    depth.get_units.return_value = 1e-4
    colour.profile.as_video_stream_profile().get_intrinsics.return_value = SimpleNamespace(fx=1, fy=2, ppx=3, ppy=4)
    library.pipeline().wait_for_frames.side_effect = [None, RuntimeError("unplugged")]
    [(image, seen)] = islice(realsense_pictures(library, "123"), 3)
    assert not np.shares_memory(image, pieces[0])
    assert (np.allclose(seen.mm, pieces[1]), seen.intrinsics) == (True, (1, 2, 3, 4))
    library.pipeline().stop.assert_called_once()
