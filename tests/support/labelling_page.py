"""`platewatch label --serve`, started as a user starts it."""

import re
import subprocess
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def labelling_page(photos, out, *flags):
    command = [sys.executable, "-m", "platewatch", "label", photos, "--serve", "--out", out, *flags]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (url := re.search(r"http://\S+", said)):
                said += (line := process.stderr.readline())
                if not line and "cannot be fetched" in said:
                    pytest.skip(said)
                assert line, said
            yield url[0]
        finally:
            process.terminate()
