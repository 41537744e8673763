"""The networks that can be trained, by name."""

from pydantic import BaseModel

from deploy.errors import UserError
from training.models.fpn import LightFpn


class NetworkSpec(BaseModel):
    """Stored in the model file, so that the network can be rebuilt around its weights."""

    name: str
    backbone: str
    channels: int

    def build(self, class_count: int, pretrained: bool) -> LightFpn:
        try:
            return LightFpn(class_count, self.backbone, self.channels, pretrained)
        except OSError as error:
            raise UserError(
                f"The pretrained backbone {self.backbone} cannot be fetched from huggingface.co ({error}). "
                "Connect once, or start from the starter model with --start starter."
            ) from None


NETWORKS = {
    spec.name: spec
    for spec in [NetworkSpec(name="fpn", backbone="mobilenetv4_conv_small.e2400_r224_in1k", channels=48)]
}


def network_named(name: str) -> NetworkSpec:
    if name.casefold() not in NETWORKS:
        raise UserError(f"There is no network named {name!r}. Choose from: {', '.join(NETWORKS)}.")
    return NETWORKS[name.casefold()]
