"""Bringing activation maps to the photo's edges: a random walk along features, then a CRF along colours."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from platewatch.deploy.arrays import Array, Bgr
from platewatch.training.labelling.cam.inference import normalised, resized

WALK_STEPS, WALK_TEMPERATURE, RESTART = 3, 0.03, 0.5
CRF_CELL_PX, CRF_STEPS, CRF_WEIGHT, COLOUR_SPREAD = 4, 5, 5.0, 14.0
UNARY_TEMPERATURE = 0.12
REACH = 3  # neighbours on each side


def _neighbours(values: Tensor, dilation: int) -> list[Tensor]:
    """Channels x rows x columns, shifted to each neighbour."""
    _, rows, columns = values.shape
    padded = F.pad(values[None], [REACH * dilation] * 4, mode="replicate")[0]
    shifts = range(0, (2 * REACH + 1) * dilation, dilation)
    return [padded[:, y : y + rows, x : x + columns] for y in shifts for x in shifts]


def _gathered(values: Tensor, weights: Tensor, dilation: int) -> Tensor:
    total = torch.zeros_like(values)
    for neighbour, weight in zip(_neighbours(values, dilation), weights, strict=True):
        total.addcmul_(neighbour, weight)
    return total


def _planes(maps: Array) -> Tensor:
    return torch.from_numpy(maps).float().permute(2, 0, 1).contiguous()


def random_walk(maps: Array, grid: Array) -> Array:
    """Activation spreads between nearby cells whose features are alike. Those need no affinity network of their own."""
    features = F.normalize(F.interpolate(_planes(grid)[None], maps.shape[:2], mode="bilinear")[0], dim=0)
    likeness = torch.stack([(neighbour * features).sum(dim=0) for neighbour in _neighbours(features, 1)])
    transitions = (likeness / WALK_TEMPERATURE).softmax(dim=0)
    walked = start = _planes(maps)
    for _ in range(WALK_STEPS):
        walked = RESTART * start + (1 - RESTART) * _gathered(walked, transitions, 1)
    return normalised(walked.permute(1, 2, 0).numpy())


def with_background(maps: Array, threshold: float) -> Array:
    return np.dstack([np.full(maps.shape[:2], threshold, np.float32), maps])


class Crf:
    """Mean field with a bilateral Potts kernel (Krähenbühl and Koltun, 2011), cut off at a window."""

    def __init__(self, photo: Bgr) -> None:
        self._size = (photo.shape[1] // CRF_CELL_PX, photo.shape[0] // CRF_CELL_PX)
        colours = _planes(cv2.resize(photo, self._size, interpolation=cv2.INTER_AREA)) / COLOUR_SPREAD
        apart = torch.stack([(neighbour - colours).square().mean(dim=0) for neighbour in _neighbours(colours, 2)])
        self._weights = CRF_WEIGHT * (-apart / 2).softmax(dim=0)

    def probabilities(self, scores: Array) -> Array:
        unary = _planes(resized(scores, self._size)) / UNARY_TEMPERATURE
        belief = unary.softmax(dim=0)
        for _ in range(CRF_STEPS):
            belief = (unary + _gathered(belief, self._weights, 2)).softmax(dim=0)
        return np.asarray(belief.permute(1, 2, 0).contiguous().numpy())
