"""The dishes that a recogniser knows by name. They are stored in its model file."""

from typing import Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from platewatch.deploy.arrays import Array

WASTE = "waste"  # the group of peel, bones, napkins and the like

Action = Literal["skewer", "scoop", "twirl", "cut_first"]  # how a food is taken
ACTIONS: tuple[Action, ...] = get_args(Action)


class Matrix(BaseModel):
    """Half-precision numbers, row by row."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    columns: int
    values: bytes

    @classmethod
    def of(cls, array: Array) -> "Matrix":
        return cls(columns=array.shape[-1], values=array.astype("<f2").tobytes())

    def array(self) -> Array:
        return np.frombuffer(self.values, "<f2").reshape(-1, self.columns).astype(np.float32)


class Vocabulary(BaseModel):
    """A name's logit for a patch is the dot product of their embeddings."""

    format_version: Literal[1] = 1
    names: list[str]
    groups: list[str]
    actions: list[Action | None]
    embeddings: Matrix
    log_odds: list[float]  # added to each name's logit when no menu has it
    usual_patches: Matrix  # of all kinds of food, to tell how readily a name fits anything
    step: PositiveFloat  # of a patch's embedding, for each level of the output above 128
    # How to embed further names: with this encoder and these prompts, less `centre`, times `projection`.
    text_encoder: str
    prompts: list[str]
    centre: Matrix
    projection: Matrix

    def projected(self, word: Array) -> Array:
        return np.asarray((word - self.centre.array()[0]) @ self.projection.array())
