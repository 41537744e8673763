"""Advice for whoever aims the camera."""

import cv2
import numpy as np

from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import find_outlines

DIM_LEVEL = 70  # of the brightest twentieth of the picture
FAR_BELOW = 0.3  # of the picture's short side, for the largest plate; from there on small foods get lost
PROBLEMS = {
    "dark": "Too dark. Switch a light on.",
    "glare": "Too bright. Turn the camera away from the lamp or window.",
    "blurred": "Out of focus. Clean or focus the lens, and steady the camera.",
    "no_colour": "The picture has no colour. Switch a light on, or the camera's night mode off.",
    "no_depth": "The food has no depth. Move the camera farther from it.",
}


def aiming_advice(view: Observation) -> list[str]:
    if view.problem:
        return [PROBLEMS[view.problem]]
    plates = [outline for outline in find_outlines(view) if outline.is_plate]
    width_px = 2 * np.sqrt(max((plate.area_px for plate in plates), default=0) / np.pi)
    bright_level = np.quantile(cv2.cvtColor(view.picture, cv2.COLOR_BGR2GRAY), 0.95)
    advice = {
        "Rather dark. More light would help.": bright_level < DIM_LEVEL,
        "A plate is cut off. Turn the camera towards it, or move it back.": any(plate.is_cut_off for plate in plates),
        "Too far away. Move the camera closer.": 0 < width_px < FAR_BELOW * min(view.labels.shape),
        "No plate is in view.": view.roles.knows_plates and not plates,
    }
    return [text for text, applies in advice.items() if applies]
