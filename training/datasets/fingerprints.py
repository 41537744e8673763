"""Perceptual hashes, by which a model knows its training photos after they have been scaled or saved again."""

import base64
from collections.abc import Iterable

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr

SIDE_PX, FREQUENCIES = 64, 16
HASH_BYTES = FREQUENCIES**2 // 8
SAME_WITHIN_BITS = 24  # of 256
ENOUGH_PX = 4 * SIDE_PX


def fingerprint(photo: Bgr) -> bytes:
    """pHash: which of the lowest frequencies are above their median."""
    grey = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
    lowest = cv2.dct(grey.astype(np.float32))[:FREQUENCIES, :FREQUENCIES]
    return np.packbits(lowest > np.median(lowest)).tobytes()


class Fingerprints:
    def __init__(self, stored: str | None) -> None:
        """`stored` is `trained_on` of a model file."""
        self._joined = base64.b64decode(stored or "")

    def stored_with(self, photos: Iterable[Bgr]) -> str:
        known = [self._joined[at : at + HASH_BYTES] for at in range(0, len(self._joined), HASH_BYTES)]
        return base64.b64encode(b"".join(dict.fromkeys([*known, *map(fingerprint, photos)]))).decode()

    def __bool__(self) -> bool:
        return bool(self._joined)

    def __contains__(self, photo: Bgr) -> bool:
        known, wanted = (np.frombuffer(each, np.uint64) for each in (self._joined, fingerprint(photo)))
        differing_bits = np.bitwise_count(known.reshape(-1, len(wanted)) ^ wanted).sum(axis=1)
        return bool((differing_bits <= SAME_WITHIN_BITS).any())
