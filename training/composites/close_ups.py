"""Close-ups of plates with pieces that touch, or with a last bite. Each piece has a number of its own."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from platewatch.deploy.arrays import Array, Size
from platewatch.training.composites.compositor import Compositor, near, pick
from platewatch.training.drawing.sprite import Canvas, Point, Sprite

PIECE_PX = 64
DISH_WIDTH_PX, PIECE_LENGTH_PX = (290, 400), (20, 85)  # as the piece finder sees them
BITE_SHARES = (0.0013, 0.002, 0.02)  # of a dish: the least, the most common and the most
HEAP = 1000  # numbers from here on are of heaps


def cut_piece(rng: Generator, food: Sprite) -> Sprite:
    """A chunk, slice or stick out of a real food; or the whole of it, which has a real edge."""
    room = cv2.distanceTransform(np.pad(food.alpha > 200, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    if rng.random() < 0.25 or room.max() < 10:
        return food
    side_px = int(min(rng.uniform(28, 70), 1.7 * room.max()))
    y, x = pick(rng, list(np.argwhere(room >= 0.9 * side_px / 1.7)[::7]))
    image = cv2.resize(cv2.getRectSubPix(food.image, (side_px, side_px), (float(x), float(y))), (PIECE_PX,) * 2)
    corners = pick(rng, [3, 4, 4, 4, 5, 6, 12, 12])
    turns = (np.arange(corners) + rng.normal(0.5, 0.08, corners)) * 2 * np.pi / corners
    reach = PIECE_PX / 2 * rng.uniform(0.88, 1, (corners, 1)) * (1, rng.uniform(0.45, 1))
    shape = np.zeros((PIECE_PX,) * 2, np.uint8)
    cv2.fillPoly(shape, [(PIECE_PX / 2 + reach * np.c_[np.cos(turns), np.sin(turns)]).astype(np.int32)], 255)
    height = cv2.GaussianBlur(shape, (0, 0), rng.uniform(1.5, 4)).astype(np.float32) / 255
    # Its sides fall away, and one of them faces the light.
    light = rng.normal(1, 0.08) * (1 - rng.uniform(0, 0.6) * (1 - height)) + rng.uniform(0, 2) * np.gradient(height)[0]
    alpha = cv2.blur((height > 0.5) * np.uint8(255), (2, 2))
    return replace(food, image=np.clip(image * light[..., None], 0, 255).astype(np.uint8), alpha=alpha)


def touching_scene(rng: Generator, compositor: Compositor, size: Size) -> tuple[Canvas, Array]:
    dish_px = rng.uniform(*DISH_WIDTH_PX)
    middle = near(rng, (size[0] / 2, size[1] / 2), max(0.0, dish_px - min(size)) / 3)
    canvas = compositor.bare_dish(rng, size, middle, dish_px, 0.6)
    numbers = canvas.hints = np.zeros(canvas.labels.shape, np.int32)
    count = 0
    for _ in range(rng.integers(2, 5)):
        food = compositor.food(rng)
        centre = near(rng, (size[0] / 2, size[1] / 2), min(0.27 * dish_px, min(size) / 2))
        if food and rng.random() < 0.25:
            count += 1
            heap = replace(food, hint=HEAP + count)
            canvas.paste(heap, centre, dish_px * rng.uniform(0.3, 0.55), rng.uniform(0, 360), rng.uniform(0, 0.4))
        elif food:
            length_px = np.exp(rng.uniform(*np.log(PIECE_LENGTH_PX)))
            for place in _cluster(rng, centre, length_px):
                count += 1
                piece = replace(cut_piece(rng, food), hint=count)
                canvas.paste(piece, place, length_px * rng.uniform(0.9, 1.2), rng.uniform(0, 360), rng.uniform(0, 0.5))
    canvas.hints = None
    return canvas, numbers


def last_bite_scene(rng: Generator, compositor: Compositor, size: Size) -> tuple[Canvas, Array]:
    """Part of a used plate, as the search for a last bite sees it, with a few small pieces or none."""
    # Drawn small and enlarged as a whole, or a piece could be told from the plate by its sharpness alone.
    enlarged = rng.uniform(1.5, 2.2) if rng.random() < 0.8 else 1.0
    small = (round(size[0] / enlarged), round(size[1] / enlarged))
    dish_px = rng.triangular(330, 384, 680) / enlarged
    canvas = compositor.bare_dish(rng, small, near(rng, (small[0] / 2, small[1] / 2), 0.4 * dish_px), dish_px, 0.85)
    if rng.random() < 0.2:
        compositor.add_obstacles(rng, canvas, dish_px)
    canvas.hints = np.zeros(canvas.labels.shape, np.int32)
    bare = np.argwhere(compositor.is_plate[canvas.labels])
    for number in range(1, 1 + rng.integers(4) * bool(bare.size)):
        if food := compositor.food(rng):
            piece = replace(cut_piece(rng, food), hint=number)
            y, x = bare[rng.integers(len(bare))].tolist()
            area_px = np.exp(rng.triangular(*np.log(BITE_SHARES))) * np.pi * (dish_px / 2) ** 2
            canvas.paste(
                piece, (x, y), length_for(piece, area_px), rng.uniform(0, 360), max(0.0, rng.uniform(-0.2, 0.5))
            )
    labels, numbers = (
        cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST) for plane in (canvas.labels, canvas.hints)
    )
    return Canvas(cv2.resize(canvas.image, size), labels), numbers


def length_for(piece: Sprite, area_px: float) -> float:
    return float(piece.long_side_px * np.sqrt(area_px / max(piece.alpha.sum() / 255, 1)))


def _cluster(rng: Generator, centre: Point, length_px: float) -> list[Point]:
    places = [centre]
    for _ in range(rng.integers(2, 14)):
        turn, (x, y) = rng.uniform(0, 2 * np.pi), pick(rng, places[:3])
        apart_px = length_px * rng.uniform(0.6, 0.9)
        place = (x + apart_px * np.cos(turn), y + apart_px * np.sin(turn))
        if all(np.hypot(place[0] - other[0], place[1] - other[1]) > 0.58 * length_px for other in places):
            places.append(place)
    return places
