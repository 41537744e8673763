import json

import cv2
import numpy as np
import pytest

from platewatch.training.drawing.meal import RenderedMeal

OWN_CLASSES = [{"name": "worktop", "role": "background"}, "Bowl", "supper"]


@pytest.fixture
def own_set(tmp_path):
    """Rendered photos with a class list of a user's own."""
    folder = tmp_path / "set"
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for seed in range(4):
        canvas = RenderedMeal((192, 160), seed).after(seed)
        cv2.imwrite(str(folder / "images" / f"{seed}.jpg"), canvas.image)
        cv2.imwrite(str(folder / "masks" / f"{seed}.png"), np.minimum(canvas.labels, 2))
    (folder / "classes.json").write_text(json.dumps(OWN_CLASSES))
    return folder
