"""Embedding the names of a menu that the recogniser does not know."""

from pathlib import Path

from platewatch.deploy.menu.menu import foods_on, new_words
from platewatch.deploy.menu.words import cached_words, read_words, stored_words, words_beside, write_words
from platewatch.deploy.perception.recogniser import Recogniser


def learn_words(menu: Path, recogniser: Recogniser, encoder: str | None, writes_beside: bool) -> list[str]:
    """Into the cache, and beside the menu. Gives the names. `encoder` is a folder, in place of the model hub."""
    vocabulary = recogniser.vocabulary
    keys, words = new_words(foods_on(menu, recogniser), recogniser), stored_words(menu, vocabulary)
    if new := [key for key in keys if key not in words]:
        from platewatch.training.recogniser.siglip import embed_names  # noqa: PLC0415  (slow to import)

        embedded = embed_names(new, vocabulary.prompts, encoder or vocabulary.text_encoder)
        words |= dict(zip(new, embedded, strict=True))
        write_words(cached_words(vocabulary), words, vocabulary)
    if keys and writes_beside:
        earlier = read_words(words_beside(menu), vocabulary)
        write_words(words_beside(menu), earlier | {key: words[key] for key in keys}, vocabulary)
    return keys
