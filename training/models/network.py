"""What the trainer and the exporter ask of every network."""

import copy
import logging
from collections.abc import Sequence
from typing import Any

import timm
from torch import Tensor, nn

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.inference.model_file import BITE_OUTPUT, CONTOUR_OUTPUT
from platewatch.training.models.normalise import Normalise

Maps = dict[str, Tensor]


class WeightsOutOfReach(UserError):
    pass


class Network(nn.Module):
    """NxHxWx3 BGR, with sides that are multiples of 32, to maps by name. `scores` has a channel for each class."""

    stride: int

    def __init__(self) -> None:
        super().__init__()
        self.normalise: nn.Module = Normalise()

    @property
    def further_outputs(self) -> list[str]:
        """The maps, of one channel of logits, that it gives beside the scores."""
        return [name for name in (CONTOUR_OUTPUT, BITE_OUTPUT) if getattr(self, f"{name}_head", None) is not None]

    def head_rows(self, classes: Sequence[SegmentClass]) -> dict[str, list[str]]:
        """For each layer that has a row for each class, what its rows stand for."""
        return {"head": [segment_class.name.casefold() for segment_class in classes]}

    def for_export(self) -> "Network":
        """A copy that computes the same, in the form that runtimes like best."""
        return copy.deepcopy(self)


def timm_model(name: str, pretrained: bool, **options: Any) -> nn.Module:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier goes unused
    if not timm.is_model(name):
        raise UserError(f"timm has no backbone named {name!r}. See https://huggingface.co/timm for their names.")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except OSError:
        raise WeightsOutOfReach(f"The pretrained weights of {name} cannot be fetched from huggingface.co.") from None
    except (RuntimeError, TypeError, IndexError, AssertionError) as error:
        raise UserError(f"{name} cannot be used as a backbone: {error}") from None
