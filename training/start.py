"""Which network a run trains and from which weights, by the options of `platewatch train`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.progress import console
from platewatch.training.models.catalogue import NetworkSpec, load_network, network_named, network_of
from platewatch.training.models.network import Network, WeightsOutOfReach
from platewatch.training.models.segnet import LAYOUTS


@dataclass(frozen=True)
class Start:
    network: NetworkSpec
    model: Path | None = None  # to fine-tune
    pretrained: bool = True  # without one: whether the backbone has its ImageNet weights
    may_go_without: bool = False

    def build(self, classes: Sequence[SegmentClass]) -> Network:
        try:
            return load_network(self.model, classes) if self.model else self.network.build(classes, self.pretrained)
        except WeightsOutOfReach as error:
            if self.may_go_without:
                console.print(f"{error} Training from random weights instead.", style="yellow")
                return self.network.build(classes, pretrained=False)
            raise UserError(f"{error} Connect once, or train without them: --start scratch.") from None

    def __str__(self) -> str:
        fresh = f"ImageNet's {self.network.backbone}" if self.pretrained else "random weights"
        return f"{self.network.name} from {'the starter model' if self.model == STARTER_MODEL else self.model or fresh}"


def choose_start(name: str | None, backbone: str | None, start: str | None) -> Start:
    """By default the best that there is for the network: the starter model, a pretrained backbone, or nothing."""
    network = network_named(name or "fpn", backbone)
    if start is None and network.name in LAYOUTS:  # like the other SegNets, the one on VGG-16 can do without
        return Start(network, None, network.backbone is not None, may_go_without=True)
    if start is None:
        start = "starter" if network == network_of(STARTER_MODEL) else "backbone"
    if start.casefold() == "backbone" and not network.backbone:
        raise UserError(f"{network.name} has no pretrained backbone. Leave --start out.")
    if start.casefold() in ("backbone", "scratch"):
        return Start(network, None, start.casefold() == "backbone")
    model = STARTER_MODEL if start.casefold() == "starter" else Path(start)
    held = network_of(model)
    if (name and held.name != network.name) or (backbone and held.backbone != backbone):
        raise UserError(f"{model} holds another network than the one asked for. Leave --start out.")
    return Start(held, model)
