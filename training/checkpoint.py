"""Everything that a run needs to go on after a kill, in one safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from platewatch.deploy.output_folder import OutputFolder
from platewatch.training.curves import Point


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run_key: str  # a file with another key is of another run, and is not picked up

    def save(self, network: nn.Module, optimiser: torch.optim.Optimizer, curve: list[Point]) -> None:
        tensors, plain = dict(network.state_dict()), dict[str, object]()
        for number, state in optimiser.state_dict()["state"].items():
            for name, value in state.items():
                (tensors if torch.is_tensor(value) else plain)[f"{number}/{name}"] = value
        notes = {"run": self.run_key, "curve": json.dumps(curve), "optimiser": json.dumps(plain)}
        with OutputFolder(self.path.parent, "train").writing(self.path) as partial:
            save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial, notes)

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> list[Point]:
        """The curve so far, whose last point is the step to go on from."""
        try:
            with safe_open(self.path, "pt") as file:
                notes = file.metadata()
        except (FileNotFoundError, SafetensorError):
            return []
        if notes["run"] != self.run_key:
            return []
        tensors = load_file(self.path)
        network.load_state_dict({name: tensors.pop(name) for name in network.state_dict()})
        states = optimiser.state_dict()
        for key, value in (tensors | json.loads(notes["optimiser"])).items():
            number, name = key.split("/")
            states["state"].setdefault(int(number), {})[name] = value
        optimiser.load_state_dict(states)
        return [Point(*point) for point in json.loads(notes["curve"])]
