"""Pieces and the last bite: python -m benchmarks.pieces emprise|targets|touching|last_bite..."""

import sys
from collections import Counter

import cv2
import numpy as np

import platewatch
from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, CONTOUR_OUTPUT
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.pictures import contact_sheet
from platewatch.deploy.perception import piece_finder
from platewatch.deploy.perception.masks import dilate, iou, pieces
from platewatch.deploy.perception.observation import Roles
from platewatch.deploy.perception.piece_splitting import split_pieces
from platewatch.deploy.perception.viewer import Viewer
from platewatch.training.composites.close_ups import HEAP, touching_scene
from platewatch.training.composites.compositor import Compositor
from platewatch.training.composites.cutouts import CutOuts
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import STARTER_CLASSES, food_table
from platewatch.training.starter.sources import SOURCES
from tests.support.last_bites import EmptyPlate, unseen_foods
from tests.support.player import Player, states_of
from tests.support.running import CHECKOUT, DATA

SEGMENTER = Segmenter(STARTER_MODEL)
SHEET = CHECKOUT / ".cache" / "targets.png"


def emprise():
    held, most = [], 0
    for example in read_labelled_set(DATA / "eval" / "emprise").examples:
        photo, mask = example.read()
        found = platewatch.segment(photo, pieces=True, recogniser="off").pieces
        marked = [
            piece for label in np.unique(mask[food_table(STARTER_CLASSES)[mask]]) for piece in pieces(mask == label, 20)
        ]
        held += [any(piece[each.target_px[::-1]] for each in found) for piece in marked]
        most = max(most, len(found))
    print(
        f"{sum(held)} of {len(held)} marked pieces hold a target ({np.mean(held):.1%}); {most} targets a frame at most"
    )


def targets():
    """No masks mark everything, so each target is shown in a numbered close-up, to be judged by eye."""
    tiles = []
    for path in [*sorted(DATA.glob("eval/emprise/images/*")), *sorted(DATA.glob("eval/wrist-depth/*_rgb.jpg"))]:
        seen = platewatch.segment(path, pieces=True, recogniser="off")
        for piece in seen.pieces:
            side_px = int(np.clip(1.5 * max(piece.box_px[2:]), 60, 160))
            tile = cv2.resize(cv2.getRectSubPix(seen.photo, (side_px, side_px), piece.target_px), (96, 96))
            cv2.circle(tile, (48, 48), 2, (255, 0, 255), cv2.FILLED)
            tile[:13] = 0
            tiles.append(cv2.putText(tile, f"{len(tiles)}: {piece.confidence}", (1, 10), 0, 0.42, (255, 255, 255)))
    SHEET.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(SHEET), contact_sheet(tiles, 16, (98, 98)))
    print(f"{len(tiles)} targets, in {SHEET}")


def touching(count=150):
    rng, roles = np.random.default_rng(0), Roles(SEGMENTER.classes)
    compositor = Compositor(CutOuts(unseen_foods(DATA)), STARTER_CLASSES, 19)
    best = {"components": [], "contours": []}
    for _ in range(count):
        canvas, numbers = touching_scene(rng, compositor, (piece_finder.INPUT_PX,) * 2)
        maps = SEGMENTER.maps(canvas.image, piece_finder.OUTPUTS)
        numbers = numbers[2::4, 2::4]
        min_px = MealSettings.min_bite * np.pi * (piece_finder.MAP_PX / piece_finder.MARGIN / 2) ** 2
        food = roles.mask(maps[CLASSES_OUTPUT], Role.FOOD)
        true = [numbers == number for number in np.unique(numbers) if 0 < number < HEAP]
        true = [piece for piece in true if piece.sum() >= min_px and numbers[dilate(piece, 1) & ~piece].any()]
        for name, contours in zip(best, (None, maps[CONTOUR_OUTPUT]), strict=True):
            found = split_pieces(food, contours, min_px)
            best[name] += [max([0, *(iou(piece, found == n) for n in np.unique(found[piece]) if n)]) for piece in true]
    for name, overlaps in best.items():
        recalls = [np.mean(np.array(overlaps) >= least) for least in np.arange(0.5, 0.96, 0.05)]
        print(f"{name}: average recall {np.mean(recalls):.1%}, at IoU 0.5 {recalls[0]:.1%}, of {len(overlaps)}")


def states_after(served, image):
    """None if no meal starts."""
    player = Player(Viewer(SEGMENTER))
    player.show(served, 3)
    if player.state is not State.EATING:
        return None
    states = states_of(player.show(image, 5))
    return "empty" if State.EMPTY in states else "eating" if State.EATING in states else "obscured"


def last_bite(bites_per_plate=4):
    rng = np.random.default_rng(0)
    viewer = Viewer(SEGMENTER)
    foods = [f for group in unseen_foods(DATA).values() for f in group]
    paths = SOURCES["empty-plates"].held_back(DATA)
    plates = [plate for path in paths if (plate := EmptyPlate.of(path, viewer))]
    bare, bitten = Counter(), Counter()
    for plate in plates:
        served = plate.frame(rng, foods, 1, 0.15)[0]
        bare[states_after(served, plate.frame()[0])] += 1
        for _ in range(bites_per_plate):
            bitten[states_after(served, plate.frame(rng, foods, 1)[0])] += 1
    print(f"{len(plates)} whole plates in {len(paths)} photos. Bare: {dict(bare)}. With one bite: {dict(bitten)}.")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
