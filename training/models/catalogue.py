"""The networks that can be trained, by name."""

from collections.abc import Sequence

from pydantic import BaseModel

from deploy.errors import UserError
from deploy.inference.classes import SegmentClass
from training.models.fpn import LightFpn


class NetworkSpec(BaseModel):
    """Stored in the model file, so that the network can be rebuilt around its weights."""

    name: str
    backbone: str
    widths: list[int]  # of the pyramid's levels, finest first

    def build(self, classes: Sequence[SegmentClass], pretrained: bool) -> LightFpn:
        try:
            return LightFpn(classes, self.backbone, self.widths, pretrained)
        except OSError as error:
            raise UserError(
                f"The pretrained backbone {self.backbone} cannot be fetched from huggingface.co ({error}). "
                "Connect once, or start from the starter model with --start starter."
            ) from None


NETWORKS = {
    spec.name: spec
    for spec in [NetworkSpec(name="fpn", backbone="mobilenetv4_conv_small.e2400_r224_in1k", widths=[32, 48, 96, 96])]
}


def network_named(name: str) -> NetworkSpec:
    if name.casefold() not in NETWORKS:
        raise UserError(f"There is no network named {name!r}. Choose from: {', '.join(NETWORKS)}.")
    return NETWORKS[name.casefold()]
