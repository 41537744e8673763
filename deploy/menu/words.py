"""Embeddings of the names that a recogniser does not know. Making them takes the `train` extra; using them does not."""

import hashlib
import importlib.util
import logging
import subprocess
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from platewatch.deploy.arrays import Array
from platewatch.deploy.errors import UserError
from platewatch.deploy.files import cache_folder, replacing
from platewatch.deploy.inference.vocabulary import Matrix, Vocabulary

ENCODER_LIBRARIES = ("torch", "transformers")
SUFFIX = ".words.json"

log = logging.getLogger(__name__)


class WordsFile(BaseModel):
    """In the encoder's own space, so that it holds for every recogniser that was taught by that encoder."""

    format_version: Literal[1] = 1
    encoder: str
    prompts: list[str]
    words: dict[str, Matrix]  # by the name's key


def words_beside(menu: Path) -> Path:
    return menu.with_suffix(SUFFIX)


def cached_words(vocabulary: Vocabulary) -> Path:
    key = hashlib.sha256(repr((vocabulary.text_encoder, vocabulary.prompts)).encode()).hexdigest()[:16]
    return cache_folder("words") / f"{key}{SUFFIX}"


def read_words(path: Path, vocabulary: Vocabulary) -> dict[str, Array]:
    """None from a file that is absent, or of another encoder."""
    if not path.exists():
        return {}
    try:
        stored = WordsFile.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(f"{path} is damaged, or from a later release. Delete it, and run `platewatch menu`.") from None
    if (stored.encoder, stored.prompts) != (vocabulary.text_encoder, vocabulary.prompts):
        return {}
    return {
        key: word.array()[0] for key, word in stored.words.items() if len(word.values) == len(vocabulary.centre.values)
    }


def write_words(path: Path, words: Mapping[str, Array], vocabulary: Vocabulary) -> None:
    matrices = {key: Matrix.of(word) for key, word in words.items()}
    stored = WordsFile(encoder=vocabulary.text_encoder, prompts=vocabulary.prompts, words=matrices)
    with replacing(path) as partial:
        partial.write_text(stored.model_dump_json() + "\n", encoding="utf-8")


def stored_words(menu: Path, vocabulary: Vocabulary) -> dict[str, Array]:
    return read_words(cached_words(vocabulary), vocabulary) | read_words(words_beside(menu), vocabulary)


def words_for(keys: Collection[str], menu: Path, recogniser: Path, vocabulary: Vocabulary) -> dict[str, Array]:
    """New words are embedded by another process, which takes the encoder's memory with it when it ends."""
    words = stored_words(menu, vocabulary) if keys else {}
    if new := [key for key in keys if key not in words]:
        listed = ", ".join(map(repr, new[:5])) + ", ..." * (len(new) > 5)
        if not all(map(importlib.util.find_spec, ENCODER_LIBRARIES)):
            raise UserError(
                f"The menu {menu} has names that are new to the recogniser: {listed}. Give each a `photo`. Or run "
                f"`platewatch menu` on it where the `train` extra is installed, and copy {words_beside(menu)} here."
            )
        log.info("Learning the menu's new names, once: %s.", listed)
        command = [sys.executable, "-m", "platewatch", "menu", "--cache-only", "--recogniser", recogniser, "--", menu]
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        words = stored_words(menu, vocabulary)
        if any(key not in words for key in new):
            cause = result.stderr.strip().rpartition("\n")[2].removeprefix("Error: ")
            raise UserError(f"The new names of the menu {menu} could not be learned. {cause}".strip())
    return {key: words[key] for key in keys}
