"""Timings and accuracy. Each module is run with `python -m`."""

import platewatch.deploy  # noqa: F401  (it sets up OpenCV, and so has to come first)
