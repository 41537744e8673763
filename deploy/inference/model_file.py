"""The one-file model: an ONNX graph with its description in the metadata. See docs/model-file.md."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import onnx
from google.protobuf.message import DecodeError
from onnx.utils import Extractor
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from platewatch.deploy.arrays import Size
from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.fields import IfKnown
from platewatch.deploy.files import replacing
from platewatch.deploy.inference.classes import MAX_CLASSES, SegmentClass
from platewatch.deploy.inference.mass import GramsInterval
from platewatch.deploy.inference.vocabulary import Vocabulary

Outputs = tuple[str, ...]

METADATA_KEY = "platewatch"
FORMAT_VERSION = 1
INPUT_NAME = "image"
CLASSES_OUTPUT, CONFIDENCE_OUTPUT = "classes", "confidence"
CONTOUR_OUTPUT, BITE_OUTPUT, MASS_OUTPUT = "contour", "bite", "mass"
EMBEDDING_OUTPUT = "embedding"  # a recogniser's only one
MAX_ASPECT = 8.0  # a thinner frame is squeezed, so that its input stays near the pixel budget


class ResizeRule(BaseModel):
    """Frames keep their aspect and are scaled to about as many pixels as `width` x `height`."""

    width: PositiveInt
    height: PositiveInt
    multiple: PositiveInt = 32

    def input_size(self, frame_size: Size) -> Size:
        aspect = min(max(frame_size[0] / frame_size[1], 1 / MAX_ASPECT), MAX_ASPECT)
        cells = self.width * self.height / self.multiple**2
        # The short side is rounded first; the long side then follows it, which keeps plates round.
        stretch = max(aspect, 1 / aspect)
        short = max(1, round(math.sqrt(cells / stretch)))
        long = round(short * stretch)
        columns, rows = (long, short) if aspect >= 1 else (short, long)
        return columns * self.multiple, rows * self.multiple


class ModelInfo(BaseModel):
    format_version: Literal[1] = 1
    classes: list[SegmentClass] = Field(min_length=2, max_length=MAX_CLASSES)
    strides: dict[str, PositiveInt]  # by output name: input pixels per output pixel
    resize: ResizeRule
    network: dict[str, Any]  # what training needs to rebuild the network
    int8_ranges: dict[str, tuple[float, float]] = {}  # by tensor
    int8_float_layers: dict[str, list[str]] = {}  # by backend; only those whose INT8 form has been proved
    grams_interval: GramsInterval | None = None  # only where the mass output was fitted at a known scale
    groups_follow_names: bool = False  # the starter's own groups give way to the recogniser's; a user's do not
    trained_on: IfKnown[str] = None  # perceptual hashes of photos, in base64
    vocabulary: IfKnown[Vocabulary] = None  # a recogniser's


@dataclass(frozen=True)
class ModelFile:
    path: Path
    info: ModelInfo
    proto: onnx.ModelProto

    def write(self, path: Path) -> None:
        onnx.helper.set_model_props(self.proto, {METADATA_KEY: self.info.model_dump_json()})
        with replacing(path) as partial:
            partial.write_bytes(self.proto.SerializeToString())

    def offers(self, *outputs: str) -> Outputs:
        """Those of them that it has."""
        return tuple(name for name in outputs if any(value.name == name for value in self.proto.graph.output))

    @property
    def loop_outputs(self) -> Outputs:
        return self.offers(CLASSES_OUTPUT, MASS_OUTPUT, EMBEDDING_OUTPUT)

    def graph_for(self, input_size: Size, outputs: Outputs = (CLASSES_OUTPUT,)) -> onnx.ModelProto:
        """The graph at one fixed size, without what only other outputs need."""
        fixed = Extractor(self.proto).extract_model([INPUT_NAME], list(outputs))
        del fixed.graph.value_info[:]
        _, height, width, _ = fixed.graph.input[0].type.tensor_type.shape.dim
        width.dim_value, height.dim_value = input_size
        for node in fixed.graph.node:
            node.name = node.name or node.output[0]
            # The size is now known, and TensorRT would not read it from a uint8 tensor.
            if node.op_type == "Shape" and node.input[0] == INPUT_NAME:
                ends = {attribute.name: attribute.i for attribute in node.attribute}
                sides = [1, input_size[1], input_size[0], 3][ends.get("start") : ends.get("end")]
                node.CopyFrom(onnx.helper.make_node("Constant", [], node.output, node.name, value_ints=sides))
        return fixed


def read_model(path: Path, output: str = CLASSES_OUTPUT) -> ModelFile:
    maker = "a model.onnx written by `platewatch train`" if output == CLASSES_OUTPUT else "the shipped recogniser"
    remedy = f"Use {maker}."
    try:
        # From bytes, so that a graph cannot name other files to be read as its weights.
        proto = onnx.load_model_from_string(path.read_bytes())
    except OSError as error:
        raise UserError(f"The model {path} cannot be read: {error.strerror}. {remedy}") from None
    except DecodeError:
        raise UserError(f"The model {path} is damaged or is not an ONNX file. {remedy}") from None
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    if METADATA_KEY not in metadata:
        raise UserError(f"The model {path} has no platewatch metadata, so its classes are unknown. {remedy}")
    try:
        described = json.loads(metadata[METADATA_KEY])
        if described["format_version"] > FORMAT_VERSION:
            raise UserError(f"The model {path} has format {described['format_version']}. Upgrade platewatch to run it.")
        info = ModelInfo.model_validate_json(metadata[METADATA_KEY])
    except ValidationError as error:
        raise UserError(f"The model {path} has damaged metadata ({describe_invalid(error)}). {remedy}") from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"The model {path} has damaged metadata. {remedy}") from None
    inputs = [(value.name, len(value.type.tensor_type.shape.dim)) for value in proto.graph.input]
    if inputs != [(INPUT_NAME, 4)] or output not in {value.name for value in proto.graph.output}:
        raise UserError(f"The model {path} needs the input `{INPUT_NAME}` and the output `{output}`. {remedy}")
    return ModelFile(path, info, proto)
