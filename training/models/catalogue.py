"""The networks that can be trained, by name, and how one takes over the weights of a model file."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.inference.model_file import read_model
from platewatch.training.models.cedn import Cedn, TopDownCedn
from platewatch.training.models.fpn import Fpn
from platewatch.training.models.light_fpn import LightFpn
from platewatch.training.models.network import Network
from platewatch.training.models.segnet import LAYOUTS, SegNet

VGG16 = "vgg16.tv_in1k"
CONTOUR_NETWORKS: dict[str, type[Cedn | TopDownCedn]] = {"cedn": Cedn, "td-cedn": TopDownCedn}


class NetworkSpec(BaseModel):
    """Stored in the model file, so that the network can be rebuilt around its weights."""

    name: str
    backbone: str | None = None  # a timm model
    widths: list[int] = []  # of a pyramid's levels, finest first

    def build(self, classes: Sequence[SegmentClass], pretrained: bool) -> Network:
        if self.name in LAYOUTS:
            return SegNet(LAYOUTS[self.name], len(classes), self.backbone if pretrained else None)
        assert self.backbone
        if self.name in CONTOUR_NETWORKS:
            return CONTOUR_NETWORKS[self.name](len(classes), self.backbone, pretrained)
        if self.name == "fpn-paper":
            return Fpn(len(classes), self.backbone, self.widths[0], pretrained)
        return LightFpn(classes, self.backbone, self.widths, pretrained)


NETWORKS = {
    spec.name: spec
    for spec in [
        NetworkSpec(name="fpn", backbone="mobilenetv4_conv_small.e2400_r224_in1k", widths=[32, 48, 96, 96]),
        NetworkSpec(name="fpn-paper", backbone="resnet50.a1_in1k", widths=[256] * 4),
        *(NetworkSpec(name=name, backbone=VGG16 if name == "segnet-vgg16" else None) for name in LAYOUTS),
        *(NetworkSpec(name=name, backbone=VGG16) for name in CONTOUR_NETWORKS),
    ]
}


def network_named(name: str, backbone: str | None = None) -> NetworkSpec:
    spec = NETWORKS.get(name.casefold())
    if spec is None:
        raise UserError(f"There is no network named {name!r}. Choose from: {', '.join(NETWORKS)}.")
    if backbone and not spec.widths:
        raise UserError(f"{spec.name} has an encoder of its own. --backbone is for fpn and fpn-paper.")
    return spec.model_copy(update={"backbone": backbone or spec.backbone})


def network_of(model: Path) -> NetworkSpec:
    try:
        spec = NetworkSpec.model_validate(read_model(model).info.network)
    except ValidationError:
        spec = None
    if spec is None or spec.name not in NETWORKS:
        raise UserError(f"{model} holds no network that can be trained. Use one that `platewatch train` wrote.")
    return spec


def load_network(model: Path, classes: Sequence[SegmentClass] | None = None, with_heads: bool = False) -> Network:
    """A model's network with its weights, by default less the heads that were added to it later.

    Other `classes` are matched by name, and new ones start untrained.
    """
    old_classes = read_model(model).info.classes
    weights_path = model.with_suffix(".safetensors")
    network = network_of(model).build(classes or old_classes, pretrained=False)
    if with_heads and isinstance(network, LightFpn):
        network.add_close_up_heads()
    old_rows = network.head_rows(old_classes)
    try:
        weights = load_file(weights_path)
        for head, rows in network.head_rows(classes or old_classes).items():
            for key, fresh in network.get_submodule(head).state_dict(prefix=f"{head}.").items():
                for index, name in enumerate(rows):
                    if name in old_rows[head]:
                        fresh[index] = weights[key][old_rows[head].index(name)]
                weights[key] = fresh
        network.load_state_dict({key: weights[key] for key in network.state_dict()})
    except (OSError, SafetensorError, KeyError, IndexError, RuntimeError) as error:
        raise UserError(f"Training {model} further needs its own {weights_path} beside it: {error}") from None
    return network
