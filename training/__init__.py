"""Data sets, networks, labelling, training, evaluation and export. Needs the `train` extra."""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
