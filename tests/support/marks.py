"""Marks that several files of training tests share."""

import pytest

from platewatch.training.precision import has_fast_bfloat16

long_training = pytest.mark.skipif(
    not has_fast_bfloat16(), reason="would take CI past its limit on a CPU without bfloat16"
)
