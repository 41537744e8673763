"""Data sets, networks, labelling, training, evaluation and export. Needs the `train` extra."""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# Users of some mirrors set this to decades, and the hub's client crashes on a wait that the kernel cannot count.
_LONGEST_WAIT_S = 24 * 3600
if (_wait_s := os.environ.get("HF_HUB_ETAG_TIMEOUT", "")).isdecimal():
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(_wait_s), _LONGEST_WAIT_S))
