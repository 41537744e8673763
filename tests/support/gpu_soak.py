"""Open, run and close engines from several threads, as a device with several cameras does: python -m ... MODEL"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.inference.tensorrt.libraries import open_gpu
from platewatch.deploy.inference.tensorrt.runner import current

ROUNDS, FRAMES, THREADS = 20, 32, 4


def free_bytes():
    with current(open_gpu()):
        return open_gpu().cuda.mem_get_info()[0]


def main(model):
    images = list(np.random.default_rng(0).integers(256, size=(FRAMES, 384, 512, 3), dtype=np.uint8))
    expected = list(map(Segmenter(model, precision=Precision.FP32).class_map, images))
    assert not np.array_equal(expected[0], expected[1])
    free = []
    for _ in range(ROUNDS):
        segmenter = Segmenter(model, Backend.TENSORRT, Precision.FP32)
        with ThreadPoolExecutor(THREADS) as threads:
            assert np.array_equal(list(threads.map(segmenter.class_map, images)), expected)
        segmenter.close()
        free.append(free_bytes())
    assert free[-1] >= free[0], free


if __name__ == "__main__":
    main(Path(sys.argv[1]))
