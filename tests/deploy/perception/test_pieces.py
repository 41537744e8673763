import json

import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.rules import MealRules
from platewatch.deploy.perception.piece_splitting import split_pieces
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.station.reader import MealReader
from tests.support.brokers import wait_until
from tests.support.colour_model import COLOURS_BGR, flat_frame, with_bites
from tests.support.running import platewatch

HD = (1920, 1080)


class Watcher:
    def __init__(self, model):
        self.reader, self.time_s = MealReader(Viewer(Segmenter(model)), MealRules(), skips_frames=True), 0.0

    def show(self, image, seconds=3, fps=5):
        said = []
        for _ in range(seconds * fps):
            self.frame, self.time_s = Frame(0, self.time_s, image), self.time_s + 1 / fps
            said.append(self.reader.assess(self.frame))
        return said

    def pieces(self, image):
        self.show(image)
        return self.reader.measure(self.frame)


def test_target_lies_inside_a_crescent_and_the_angle_follows_a_stick(colour_model, tmp_path):
    photo = flat_frame(0, (1280, 720))
    cv2.ellipse(photo, (560, 330), (50, 50), 0, 40, 320, COLOURS_BGR["porridge"], 22)
    cv2.ellipse(photo, (740, 440), (45, 14), 30, 0, 360, COLOURS_BGR["porridge"], cv2.FILLED)
    cv2.imwrite(str(tmp_path / "a.png"), photo)
    platewatch("segment", tmp_path / "a.png", "--pieces", "--model", colour_model, "--out", tmp_path / "out")
    crescent, stick = json.loads((tmp_path / "out" / "a.json").read_text())["pieces"]
    x, y = crescent["target_px"]
    assert (photo[y - 3 : y + 4, x - 3 : x + 4] == COLOURS_BGR["porridge"]).all()
    assert (stick["angle_deg"], stick["target_px"]) == (approx(30, abs=3), approx([740, 440], abs=8))
    assert (stick["group"], stick["kind"], stick["area_px"]) == ("porridge", "piece", approx(np.pi * 45 * 14, rel=0.15))
    assert cv2.contourArea(np.array(stick["outline_px"])) == approx(stick["area_px"], rel=0.15)


def test_heap_gives_scoops_and_bites_left(colour_model):
    photo = flat_frame(1, (1280, 720))
    (heap,) = Watcher(colour_model).pieces(photo)
    assert (heap.kind, heap.bites_left, len(set(heap.scoops_px))) == ("heap", approx(0.25 / 0.012, abs=2), 6)
    assert all(tuple(photo[y, x]) == COLOURS_BGR["porridge"] for x, y in heap.scoops_px)


def test_ids_hold_while_pieces_go_and_the_plate_slides(colour_model):
    watcher, places = Watcher(colour_model), [(-0.4, 0), (0, -0.4), (0.4, 0.1), (0, 0.45)]
    first = watcher.pieces(with_bites(places))
    later = watcher.pieces(np.roll(with_bites(places[1:]), 40, axis=1))
    assert (len({piece.id for piece in first}), len(later)) == (4, 3)
    where = {piece.id: piece.target_px for piece in first}
    assert all(np.subtract(piece.target_px, where[piece.id]) == approx([40, 0], abs=8) for piece in later)


def test_no_pieces_while_obscured(colour_model):
    watcher = Watcher(colour_model)
    assert watcher.pieces(photo := with_bites([(0, 0), (0.4, 0)]))
    assert watcher.pieces(photo // 20) is None


def test_contours_part_what_touches_and_lose_nothing():
    food, contours = np.zeros((20, 30), bool), np.zeros((20, 30), np.uint8)
    food[2:12, 2:22] = food[16:18, 25:28] = True
    contours[:, 11:13] = contours[15:] = 255
    assert [np.unique(split_pieces(food, c, 5)[food]).size for c in (None, contours)] == [2, 3]
    assert np.array_equal(split_pieces(food, contours, 5) > 0, food)


def test_pieces_have_a_topic_of_their_own(start_station, camera, mosquitto, subscribe):
    heard, camera.frame = subscribe(mosquitto.port), with_bites([(0, 0), (0.5, 0)])
    start_station(camera.url, mosquitto.url, "--pieces")
    message = wait_until(lambda: [each for each in heard.on("pieces") if each["meal_id"]])[0]
    assert (len(message["pieces"]), message["image_size"], message["nothing_to_pick"]) == (2, [640, 480], False)
    assert len(heard.ask("t", id=1, command="measure")["pieces"]) == 2


@pytest.mark.parametrize("place", [(0, 0), (0.5, 0.5), (-0.7, 0.1)])
def test_a_last_bite_too_small_for_the_network_keeps_the_plate_from_empty(colour_model, place):
    watcher, plate = Watcher(colour_model), {"size": HD, "plate_px": HD[0] // 5}
    # As blind to specks as a real network.
    watcher.reader.viewer.segmenter.resize = lambda frame: np.kron(
        cv2.medianBlur(cv2.resize(frame, (144, 80), interpolation=cv2.INTER_NEAREST), 3), np.ones((2, 2, 1), np.uint8)
    )
    watcher.show(with_bites([(0, 0)], 0.5, **plate))
    said = watcher.show(with_bites([place], MealRules.min_bite**0.5, **plate), seconds=8)
    assert ({each.state for each in said}, "last_bite" in said[-1].flags) == ({State.EATING}, True)
    assert min(each.meal.remaining for each in said) > 0
    last = watcher.show(with_bites([], **plate), seconds=5, fps=1)[-1]
    assert (last.state, last.meal.remaining, last.flags & {"last_bite"}) == (State.EMPTY, 0, set())
