"""Real trays made small in a 1080p frame, with and without the second look: python -m benchmarks.small_dishes"""

import time
from unittest.mock import patch

import cv2
import numpy as np

import platewatch
from platewatch.deploy.perception import small_dishes
from tests.support.real_photos import IS_FOOD, photos
from tests.support.running import DATA

FRAME_SIZE, TABLE_BGR = (1920, 1080), (70, 80, 95)


def far_away(canvas, width_share):
    size = np.rint(np.multiply(canvas.labels.shape[::-1], width_share * FRAME_SIZE[0] / canvas.labels.shape[1]))
    image, food = np.full((*FRAME_SIZE[::-1], 3), TABLE_BGR, np.uint8), np.zeros(FRAME_SIZE[::-1], bool)
    width, height = size.astype(int)
    place = np.s_[200 : 200 + height, 500 : 500 + width]
    image[place] = cv2.resize(canvas.image, (width, height), interpolation=cv2.INTER_AREA)
    food[place] = IS_FOOD[cv2.resize(canvas.labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)]
    return image, food


def score(scenes):
    shared = either = spent_s = 0
    for image, truth in scenes:
        start_s = time.perf_counter()
        seen = platewatch.segment(image, recogniser="off")
        spent_s += time.perf_counter() - start_s
        shared, either = shared + (seen.food & truth).sum(), either + (seen.food | truth).sum()
    return f"food IoU {shared / either:.2f} in {1000 * spent_s / len(scenes):.0f} ms"


if __name__ == "__main__":
    trays = [*photos(DATA, "padova").values(), *list(photos(DATA, "unimib").values())[::8]]
    for share in (0.2, 0.3, 0.45):
        scenes = [far_away(tray, share) for tray in trays]
        with patch.object(small_dishes, "SMALL_BELOW", 0):
            plain = score(scenes)
        print(f"{len(trays)} trays, {share:.0%} of the frame wide: {score(scenes)}; by one look, {plain}", flush=True)
