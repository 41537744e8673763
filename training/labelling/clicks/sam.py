"""SAM 2.1 (Ravi et al., 2024), which turns points into outlines."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import cv2
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from platewatch.deploy.arrays import Mask, Size
from platewatch.deploy.media.photos import read_photo
from platewatch.training.models.normalise import Normalise
from platewatch.training.pretrained import pretrained_network

MODEL = "facebook/sam2.1-hiera-tiny"
INPUT_PX = 1024
PHOTOS_KEPT = 4  # at 17 MB each

Share = Annotated[float, Field(ge=0, le=1)]


class Point(BaseModel):
    """In shares of the photo's width and height."""

    x: Share
    y: Share
    is_inside: bool = True


class Sam:
    def __init__(self) -> None:
        self._network = pretrained_network("Sam2Model", MODEL)
        self._encoder = ThreadPoolExecutor(1, "sam")
        self.prepare = lru_cache(PHOTOS_KEPT)(self._prepare)

    def _prepare(self, photo: Path) -> Future[list[Tensor]]:
        """Encoding a photo takes seconds, so it is begun before the first click."""
        return self._encoder.submit(self._encoded, photo)

    @torch.inference_mode()
    def _encoded(self, photo: Path) -> list[Tensor]:
        image = cv2.resize(read_photo(photo), (INPUT_PX, INPUT_PX), interpolation=cv2.INTER_AREA)
        pixels = Normalise()(torch.from_numpy(image)[None]).to(self._network.device, self._network.dtype)
        return list(self._network.get_image_embeddings(pixels))

    @torch.inference_mode()
    def outlines(self, photo: Path, points: Sequence[Point], size: Size) -> list[tuple[Mask, float]]:
        """Three, since a point may mean a piece, a heap or a dish. Each has SAM's estimate of its IoU."""
        device = self._network.device
        found = self._network(
            image_embeddings=self.prepare(photo).result(),
            input_points=INPUT_PX * torch.tensor([[[[point.x, point.y] for point in points]]], device=device),
            input_labels=torch.tensor([[[int(point.is_inside) for point in points]]], device=device),
        )
        logits, scores = (each[0, 0].float().cpu().numpy() for each in (found.pred_masks, found.iou_scores))
        return [(cv2.resize(each, size) > 0, float(score)) for each, score in zip(logits, scores, strict=True)]

    def close(self) -> None:
        self._encoder.shutdown(cancel_futures=True)
