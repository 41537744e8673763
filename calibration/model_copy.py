"""Writing a calibrated model beside, or over, the one it came from."""

import shutil
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import ModelFile, read_model


def require_room_for(model: ModelFile, out: Path) -> None:
    if out.suffix.lower() != ".onnx":
        raise UserError(f"--out {out} is not a model file's name. End it in .onnx.")
    if out.exists() and read_model(out).graph_for((64, 64)).graph != model.graph_for((64, 64)).graph:
        raise UserError(f"{out} holds another model, which would be lost. Name a new file.")


def write_calibrated(model: ModelFile, out: Path) -> None:
    model.write(out)
    weights = model.path.with_suffix(".safetensors")
    if weights.exists() and not out.with_suffix(".safetensors").exists():
        shutil.copyfile(weights, out.with_suffix(".safetensors"))
