"""The teacher: a small head on frozen DINOv2 features, with outlines taken from the photo's own colours."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewatch.deploy.arrays import Array, Bgr, ClassMap, size_of
from platewatch.deploy.inference.classes import Role, SegmentClass, role_table
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.class_list import NOT_FOOD, SOME_FOOD, UNLABELLED, allowed_classes
from platewatch.training.labelling.features import CHANNELS
from platewatch.training.labelling.lessons import Lessons

PX_PER_PATCH = 8  # in the teacher's output
NEIGHBOURS = 5  # the side of the square of patches that a pixel may take its class from
COLOUR_SPREAD, DISTANCE_SPREAD = 26.0, 0.9  # grey levels; patches
GROUP_TEMPERATURE = 0.14
FOOD_ABOVE, NOT_FOOD_BELOW = 0.68, 0.55  # lopsided, because a patch that holds any food tends to pass for food
SURE_OF_CLASS = 0.55


class Teacher(nn.Module):
    is_food: Tensor

    def __init__(self, classes: Sequence[SegmentClass]) -> None:
        super().__init__()
        self.classes = list(classes)
        self.head = nn.Sequential(
            nn.Dropout(0.15), nn.Linear(CHANNELS, 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, len(classes))
        )
        is_food = torch.from_numpy(role_table(classes, Role.FOOD)[: len(classes)]).float()
        self.register_buffer("is_food", is_food, persistent=False)

    def learn(self, sources: Sequence[Lessons], steps: int = 2500, batch_size: int = 1024) -> None:
        rng = np.random.default_rng(0)
        allowed = torch.from_numpy(allowed_classes(self.classes))
        sources = [source for source in sources if len(source.labels)]
        total_weight = sum(source.weight for source in sources)
        draws = [
            self._draws(source, steps, round(batch_size * source.weight / total_weight), rng) for source in sources
        ]
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
        self.train()
        for step in with_progress(range(steps), "Training the teacher"):
            chosen = [(source, draw[step]) for source, draw in zip(sources, draws, strict=True)]
            vectors = torch.cat([torch.from_numpy(source.vectors[rows]) for source, rows in chosen]).float()
            labels = torch.cat([torch.from_numpy(source.labels[rows]) for source, rows in chosen]).long()
            probabilities = self.head(vectors).softmax(dim=1)
            loss = -((probabilities * allowed[labels]).sum(dim=1) + 1e-3).log().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        self.eval()

    @staticmethod
    def _draws(source: Lessons, steps: int, count: int, rng: np.random.Generator) -> Array:
        """Rare labels are drawn more often, though not so much that their outlines would swell."""
        chance = np.bincount(source.labels)[source.labels] ** -0.25
        return rng.choice(len(chance), (steps, count), p=chance / chance.sum())

    def forward(self, grid: Tensor, guide: Tensor) -> Tensor:
        """From features (rows x columns x channels) and the photo (3 x H x W, PX_PER_PATCH to a patch) to KxHxW."""
        rows, columns, _ = grid.shape
        vectors = grid.flatten(0, 1)
        probabilities = self._with_steady_groups(self.head(vectors).softmax(dim=1), vectors)
        return upsample_along_colours(probabilities.T.reshape(-1, rows, columns), guide)

    def _with_steady_groups(self, probabilities: Tensor, vectors: Tensor) -> Tensor:
        """Let patches that look alike vote on the food group, so that one food does not break up into several."""
        food = probabilities * self.is_food
        unit = F.normalize(vectors, dim=1)
        votes = ((unit @ unit.T - 1) / GROUP_TEMPERATURE).exp() @ food
        groups = votes / (votes.sum(dim=1, keepdim=True) + 1e-9)
        return probabilities - food + groups * food.sum(dim=1, keepdim=True)

    @torch.inference_mode()
    def probabilities(self, grid: Array, photo: Bgr) -> Array:
        """height x width x classes, at PX_PER_PATCH to a patch."""
        size = (grid.shape[1] * PX_PER_PATCH, grid.shape[0] * PX_PER_PATCH)
        guide = torch.from_numpy(cv2.resize(photo, size, interpolation=cv2.INTER_AREA)).permute(2, 0, 1).float()
        return np.asarray(self(torch.from_numpy(grid).float(), guide).permute(1, 2, 0).contiguous().numpy())

    def label(self, grid: Array, photo: Bgr, known: ClassMap | None = None) -> ClassMap:
        """A mask at the photo's size that says no more than the teacher is sure of, and agrees with `known`."""
        probabilities = self.probabilities(grid, photo)
        size = size_of(photo)
        is_food = self.is_food.numpy()
        food = cv2.resize(probabilities @ is_food, size)
        mask = np.full(food.shape, UNLABELLED, np.uint8)
        mask[food > FOOD_ABOVE] = SOME_FOOD
        mask[food < NOT_FOOD_BELOW] = NOT_FOOD
        if known is not None:
            mask = np.where(known == UNLABELLED, mask, known)
        for partial, members in ((SOME_FOOD, is_food), (NOT_FOOD, 1 - is_food)):
            shares = (probabilities + 1e-9) * members
            sure = shares.max(axis=2) > SURE_OF_CLASS * shares.sum(axis=2)
            exact = np.where(sure, shares.argmax(axis=2), partial).astype(np.uint8)
            mask = np.where(mask == partial, cv2.resize(exact, size, interpolation=cv2.INTER_NEAREST_EXACT), mask)
        return mask


def upsample_along_colours(coarse: Tensor, guide: Tensor) -> Tensor:
    """Joint bilateral upsampling (Kopf et al., 2007): a pixel follows the nearby patches of its own colour."""
    class_count, rows, columns = coarse.shape

    def around_each_patch(values: Tensor) -> Tensor:
        padded = F.pad(values[None], [NEIGHBOURS // 2] * 4, mode="replicate")[0]
        shifts = [padded[:, y : y + rows, x : x + columns] for y in range(NEIGHBOURS) for x in range(NEIGHBOURS)]
        return torch.stack(shifts).flatten(2).permute(2, 0, 1)  # patches x neighbours x channels

    # Colour says more about an outline than brightness does, which shadows change as well.
    grey = guide.mean(dim=0, keepdim=True)
    guide = F.avg_pool2d((grey + 2.5 * (guide - grey))[None], 3, 1, 1, count_include_pad=False)[0] / COLOUR_SPREAD
    pixels = F.pixel_unshuffle(guide[:, None], PX_PER_PATCH).flatten(2).permute(2, 1, 0)
    colours = around_each_patch(F.avg_pool2d(guide, PX_PER_PATCH))
    # The squared distance, less the part that is the same for every neighbour.
    likeness = pixels @ colours.transpose(1, 2) - colours.square().sum(dim=2)[:, None] / 2
    inside = (torch.arange(PX_PER_PATCH) + 0.5) / PX_PER_PATCH - 0.5
    apart = (inside[:, None] - (torch.arange(NEIGHBOURS) - NEIGHBOURS // 2)).square() / (2 * DISTANCE_SPREAD**2)
    nearness = -(apart[:, None, :, None] + apart[None, :, None, :]).reshape(PX_PER_PATCH**2, NEIGHBOURS**2)
    fine = (likeness / 3 + nearness).softmax(dim=2) @ around_each_patch(coarse)
    fine = F.pixel_shuffle(fine.permute(2, 1, 0).reshape(class_count, -1, rows, columns), PX_PER_PATCH)
    return F.avg_pool2d(fine, 3, 1, 1, count_include_pad=False)[:, 0]
