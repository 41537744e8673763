"""Telling systemd that the station is up and that its loop still turns (sd_notify). Does nothing elsewhere."""

import math
import os
import socket
import time
from contextlib import suppress

EVERY_S = 1.0


class Watchdog:
    """The first beat says READY. Until then systemd's start timeout applies, which leaves time to build an engine."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._last_s = -math.inf

    def beat(self, *_: object) -> None:
        if self._address and time.monotonic() - self._last_s >= EVERY_S:
            self._last_s = time.monotonic()
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
