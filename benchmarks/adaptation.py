"""What 20 labelled photos of a kitchen gain on the rest of its photos: python -m benchmarks.adaptation [DATA]

The models made here have seen evaluation photos, and are thrown away.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from platewatch.training.datasets.check import read_labelled_set
from tests.support.running import platewatch

LABELLED = 20


def main(data, work):
    examples = read_labelled_set(data / "eval" / "unimib").examples
    few = examples[:: len(examples) // LABELLED][:LABELLED]
    for name, part in (("few", few), ("rest", [example for example in examples if example not in few])):
        for folder, paths in (("images", [e.photo for e in part]), ("masks", [e.mask for e in part])):
            (work / name / folder).mkdir(parents=True)
            for path in paths:
                shutil.copyfile(path, work / name / folder / path.name)
    platewatch("train", work / "few", "--steps", 400, "--out", work / "adapted")
    for model in ("starter", work / "adapted" / "model.onnx"):
        scores = json.loads(platewatch("evaluate", model, work / "rest", "--json", "--out", work).stdout)
        print(f"{Path(model).name}: food IoU {scores['food_iou']:.3f}, mean IoU {scores['mean_iou']:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"), Path(temporary))
