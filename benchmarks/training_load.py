"""How busy the trainer is, and its memory, by the size of the set: python -m benchmarks.training_load [COUNT...]

The sets are links to the school-lunch photos, each under a name of its own.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from platewatch.training.datasets.check import read_labelled_set
from tests.support.running import DATA


def main(count, folder):
    examples = read_labelled_set(DATA / "train" / "school-lunch").examples
    for part, attribute in (("images", "photo"), ("masks", "mask")):
        (folder / part).mkdir()
        for number in range(count):
            source = getattr(examples[number % len(examples)], attribute)
            (folder / part / f"{number}{source.suffix}").symlink_to(source.resolve())
    command = [
        sys.executable,
        "-m",
        "platewatch",
        "train",
        folder,
        *"--steps 150 --hold-out 0 --out".split(),
        folder / "run",
    ]
    peak_mb, started_s = 0, time.monotonic()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
        while trainer.poll() is None:
            with suppress(psutil.Error):
                family = [psutil.Process(trainer.pid), *psutil.Process(trainer.pid).children()]
                peak_mb = max(peak_mb, sum(process.memory_full_info().pss for process in family) >> 20)
            time.sleep(1)
        busy = next(line for line in trainer.stderr if "busy" in line).strip()
    print(f"{count} photos: {peak_mb} MB at most, {time.monotonic() - started_s:.0f} s. {busy}", flush=True)


if __name__ == "__main__":
    for each in sys.argv[1:] or (500, 50_000):
        with tempfile.TemporaryDirectory() as temporary:
            main(int(each), Path(temporary))
