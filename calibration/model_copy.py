"""Writing a calibrated model beside, or over, the one it came from."""

from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import ModelFile
from platewatch.deploy.output_folder import OutputFolder, is_copy


def require_room_for(model: ModelFile, out: Path, maker: str) -> None:
    if out.suffix.lower() != ".onnx":
        raise UserError(f"--out {out} is not a model file's name. End it in .onnx.")
    if _is_in_place(model, out):
        return
    weights, copy = _weights_of(model.path), _weights_of(out)
    OutputFolder(out.parent, maker).require_room(
        [out, copy] if weights.exists() and not is_copy(weights, copy) else [out]
    )


def write_calibrated(model: ModelFile, out: Path, maker: str) -> None:
    folder = OutputFolder(out.parent, maker)
    if _is_in_place(model, out):
        folder.adopt(out)
    with folder.writing(out) as partial:
        model.write(partial)
    if _weights_of(model.path).exists():
        folder.copy(_weights_of(model.path), _weights_of(out))


def _is_in_place(model: ModelFile, out: Path) -> bool:
    return out.resolve() == model.path.resolve()


def _weights_of(model: Path) -> Path:
    return model.with_suffix(".safetensors")
