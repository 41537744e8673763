"""What a fine-tuned model takes over beside its classes: contours, the last bite, mass and INT8 ranges."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from platewatch.calibration.int8 import MIN_FRAMES, calibrate
from platewatch.calibration.mass_output import FeatureReader, MassLayer, stored_layer, with_mass
from platewatch.deploy.arrays import Array, Bgr, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import ModelFile
from platewatch.deploy.progress import console, with_progress
from platewatch.training.datasets.crops import WithContours
from platewatch.training.models.catalogue import load_network
from platewatch.training.models.light_fpn import LightFpn

BATCH, LEARNING_RATE = 4, 5e-4
RIDGE = 0.01  # of the features' variance, towards leaving them as they are


def inherit_close_up_heads(network: LightFpn, start: ModelFile, crops: WithContours, steps: int) -> None:
    """The search for a bite has a network of its own. The contour head learns to say the same from the new trunk."""
    device = next(network.parameters()).device
    earlier = load_network(start.path, with_heads=True).eval().to(device)
    assert isinstance(earlier, LightFpn)
    network.add_close_up_heads()
    assert network.contour_head and earlier.contour_head
    network.contour_head.load_state_dict(earlier.contour_head.state_dict())
    bite_head, network.bite_head, earlier.bite_head = earlier.bite_head, None, None
    optimiser = torch.optim.AdamW(network.contour_head.to(device).parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, steps)
    network.eval()
    for step in with_progress(range(steps), "Keeping contours"):
        images = torch.from_numpy(np.stack([crops[BATCH * step + n]["images"] for n in range(BATCH)])).to(device)
        with torch.no_grad():
            wanted = earlier(images)["contour"].sigmoid()
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(network(images)["contour"], wanted).backward()
        optimiser.step()
        schedule.step()
    network.bite_head = bite_head


def with_inherited_calibrations(
    model: ModelFile, start: ModelFile, photos: Sequence[Bgr], is_same_trunk: bool
) -> ModelFile:
    frames = [*photos, *(cv2.flip(photo, 1) for photo in photos)] * -(-MIN_FRAMES // (2 * len(photos)))
    if layer := stored_layer(start):
        interval = start.info.grams_interval if is_same_trunk else None
        model = with_mass(model, _on_new_features(layer, start, model, frames), interval)
        if start.info.grams_interval and not interval:
            console.print(
                "It goes by amount, but gives no grams until `platewatch calibrate portions` has checked them."
            )
    if start.info.int8_ranges:
        try:
            return calibrate(model, frames)[0]
        except UserError:
            console.print("INT8 is not close enough on these photos, so the model runs in float.", style="yellow")
    return model


def _on_new_features(layer: MassLayer, start: ModelFile, model: ModelFile, frames: Sequence[Bgr]) -> MassLayer:
    """Fine-tuning moves the features a little, and a linear map takes them back."""
    size = model.info.resize.input_size(size_of(frames[0]))

    def features_by(source: ModelFile) -> Array:
        reader = FeatureReader(source, size)
        maps = np.stack([reader.read(cv2.resize(frame, size))[1] for frame in frames])
        return np.asarray(maps.reshape(-1, maps.shape[-1]), np.float64)

    old, new = features_by(start), features_by(model)
    centred, pull = new - new.mean(axis=0), RIDGE * new.var(axis=0).mean() * len(new) * np.eye(new.shape[1])
    back = np.linalg.solve(centred.T @ centred + pull, centred.T @ old + pull)
    shift = old.mean(axis=0) - new.mean(axis=0) @ back
    if layer.hidden:
        return replace(layer, hidden=(back @ layer.hidden[0], layer.hidden[1] + shift @ layer.hidden[0]))
    return MassLayer(back @ layer.weights, float(layer.bias + shift @ layer.weights))
