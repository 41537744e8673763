import json

import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception import small_dishes
from platewatch.deploy.perception.piece_splitting import split_pieces
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.station.picking import Picker
from tests.support.brokers import wait_until
from tests.support.colour_model import COLOURS_BGR, flat_frame, with_bites
from tests.support.player import Player, remaining_of, states_of
from tests.support.running import platewatch
from tests.support.scenes import served, with_arm

HD = (1920, 1080)


class Watcher(Player):
    def __init__(self, model):
        super().__init__(Viewer(Segmenter(model)))
        self.picker = Picker(self.pipeline.viewer, MealSettings())

    def pieces(self, image):
        self.show(image)
        self.step(image, 0.2, is_asked_for=True)
        return self.picker.pieces(self.outcome)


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
    photo = with_bites([(0, 0), (0.4, 0)])
    assert len(watcher.pieces(photo)) == 2
    assert watcher.pieces(photo // 20) is None


@pytest.mark.parametrize("seconds", [0.2, 3], ids=["before a meal", "during one"])
def test_no_pieces_while_a_hand_is_over_the_dish(colour_model, seconds):
    player, picker = Player(), Picker(Viewer(Segmenter(colour_model)), MealSettings())
    player.show(served(), seconds)
    player.step(with_arm(served()), 0.2, is_asked_for=True)
    assert picker.pieces(player.outcome) is None


def test_no_pieces_from_a_frame_that_was_not_looked_at(colour_model):
    watcher = Watcher(colour_model)
    photo = with_bites([(0, 0), (0.4, 0)])
    assert len(watcher.pieces(photo)) == 2
    watcher.step(photo, 0.2)
    assert watcher.picker.pieces(watcher.outcome) is None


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
def test_a_last_bite_too_small_for_the_network_keeps_the_plate_from_empty(colour_model, place, monkeypatch):
    monkeypatch.setattr(small_dishes, "SMALL_BELOW", 0)
    watcher, plate = Watcher(colour_model), {"size": HD, "plate_px": HD[0] // 5}
    # As blind to specks as a real network.
    watcher.pipeline.viewer.segmenter.resize = lambda frame: np.kron(
        cv2.medianBlur(cv2.resize(frame, (144, 80), interpolation=cv2.INTER_NEAREST), 3), np.ones((2, 2, 1), np.uint8)
    )
    watcher.show(with_bites([(0, 0)], 0.5, **plate))
    said = watcher.show(with_bites([place], MealSettings.min_bite**0.5, **plate), seconds=8)
    assert states_of(said) == {State.EATING}
    assert "last_bite" in said[-1].flags
    assert remaining_of(said).min() > 0
    watcher.picker.finder._pieces_at = lambda *_: ()  # nor does the close-up of the dish see it
    [piece] = watcher.pieces(with_bites([place], MealSettings.min_bite**0.5, **plate))
    assert piece.target_px == approx(np.divide(HD, 2) + np.multiply(place, HD[0] / 10), abs=5)
    last = watcher.show(with_bites([], **plate), seconds=5, fps=1)[-1]
    assert last.state is State.EMPTY
    assert last.meal.remaining == 0
    assert "last_bite" not in last.flags


def test_small_dish_gets_a_closer_look(colour_model):
    viewer, frame = Viewer(Segmenter(colour_model)), with_bites([(0, 0)], 0.5, size=HD, plate_px=HD[0] // 8)
    bare = viewer.segmenter.resize(with_bites([], size=HD, plate_px=HD[0] // 8))  # the first look misses the food
    view = viewer.view(frame, bare)
    assert view.food.sum() * view.frame_px_per_px == approx(np.pi * 60**2, rel=0.15)
    assert (np.argwhere(view.food).mean(axis=0) + 0.5) / view.food.shape == approx(0.5, abs=0.01)
