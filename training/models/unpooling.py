"""2x2 max-pooling that remembers where each maximum was, and the unpooling that puts values back there."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewatch.training.models.network import Network


class IndexPooling(nn.Module):
    def pool(self, values: Tensor) -> tuple[Tensor, Any]:
        pooled: tuple[Tensor, Tensor] = F.max_pool2d(values, 2, return_indices=True)
        return pooled

    def unpool(self, values: Tensor, places: Any) -> Tensor:
        return F.max_unpool2d(values, places, (2, 2))


class ComparisonPooling(IndexPooling):
    """Exactly the same without indices, for TensorRT. In a tie PyTorch takes the upper row, then the left column."""

    def pool(self, values: Tensor) -> tuple[Tensor, Any]:
        corners = [values[..., row::2, column::2] for row in (0, 1) for column in (0, 1)]
        upper, lower = torch.maximum(*corners[:2]), torch.maximum(*corners[2:])
        return torch.maximum(upper, lower), (lower > upper, corners[1] > corners[0], corners[3] > corners[2])

    def unpool(self, values: Tensor, places: Any) -> Tensor:
        is_lower, *is_right = places
        rows = zip(_either(values, is_lower), is_right, strict=True)
        corners = [corner for row, right in rows for corner in _either(row, right)]
        return F.pixel_shuffle(torch.stack(corners, dim=2).flatten(1, 2), 2)


def _either(values: Tensor, is_second: Tensor) -> tuple[Tensor, Tensor]:
    second = values * is_second.to(values.dtype)
    return values - second, second


class UnpoolingNetwork(Network):
    """It trains with indices, and is exported without."""

    stride = 1

    def __init__(self) -> None:
        super().__init__()
        self.pooling = IndexPooling()

    def for_export(self) -> Network:
        network = super().for_export()
        network.pooling = ComparisonPooling()
        return network
