"""1080p frames of a real empty plate a fifth of the frame wide, with or without pieces of real food on it."""

from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.training.composites.close_ups import cut_piece, length_for
from platewatch.training.composites.compositor import near, pick
from platewatch.training.composites.cutouts import collect_cutouts
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import STARTER_CLASSES
from platewatch.training.drawing.sprite import Canvas

SIZE, PLATE_PX = (1920, 1080), 384


def unseen_foods(data):
    """Cut out of the evaluation photos."""
    examples = [e for name in ("padova", "unimib") for e in read_labelled_set(data / "eval" / name).examples]
    return collect_cutouts(examples, STARTER_CLASSES).foods


@dataclass(frozen=True)
class EmptyPlate:
    """Food is laid on the photo before that is scaled, so that it is no sharper than its plate."""

    photo: np.ndarray
    centre: tuple
    plate_px: float

    @classmethod
    def of(cls, path, viewer):
        """None if the photo shows no whole plate."""
        view = viewer.view(photo := read_photo(path))
        plates = [outline for outline in find_outlines(view) if outline.is_plate]
        if not plates or plates[0].is_cut_off:
            return None
        centre = (plates[0].centre + 0.5) * np.divide(view.frame_size, view.labels.shape[::-1])
        return cls(photo, tuple(centre), 2 * np.sqrt(plates[0].area_px * view.frame_px_per_px / np.pi))

    def frame(self, rng=None, foods=(), count=0, share_of_plate=MealSettings.min_bite):
        """With so many pieces on the plate; and where in the frame each lies."""
        canvas, places, scale = Canvas.of(self.photo, 0), [], PLATE_PX / self.plate_px
        for _ in range(count):
            piece = pick(rng, foods) if share_of_plate > 0.05 else cut_piece(rng, pick(rng, foods))
            length_px = length_for(piece, share_of_plate * np.pi * (self.plate_px / 2) ** 2)
            places.append(near(rng, self.centre, max(0.0, 0.38 * self.plate_px - length_px)))
            canvas.paste(piece, places[-1], length_px, rng.uniform(0, 360), rng.uniform(0, 0.4))
        photo = cv2.resize(canvas.image, None, fx=scale, fy=scale)[: SIZE[1], : SIZE[0]]
        row = np.full((SIZE[0], 3), np.median(photo[[0, -1]], axis=(0, 1)), np.uint8)
        image, (left, top) = np.tile(row, (SIZE[1], 1, 1)), (np.subtract(SIZE, photo.shape[1::-1]) // 2).tolist()
        image[top : top + photo.shape[0], left : left + photo.shape[1]] = photo
        return image, np.reshape(places, (-1, 2)) * scale + (left, top)
