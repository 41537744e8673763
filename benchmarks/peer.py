"""One peer, timed through the interface that its users call. speed.py runs this in the peers' own environment.

Weights are untrained, which does not change the work of a semantic model, and spares `yolo26n-seg` its masks.
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ |= {"CI": "true", "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

import cv2
import numpy as np

from platewatch.deploy.station.bench import WARM_UP_FRAMES, meal_in_progress

CLASS_COUNT = 12


def ultralytics_model(name, runtime, size, folder):
    os.environ["YOLO_CONFIG_DIR"] = str(folder)
    import ultralytics
    import yaml

    ultralytics.settings.update(sync=False)
    task = {"sem": "semantic", "seg": "segment"}[name[-3:]]
    stem = folder / f"{name}-{size[0]}x{size[1]}"
    exported = Path(f"{stem}{ {'openvino': '_openvino_model', 'onnx': '.onnx', 'engine': '.engine'}[runtime] }")
    if not exported.exists():
        described = Path(ultralytics.__file__).parent / "cfg" / "models" / "26" / f"yolo26{name[-4:]}.yaml"
        stem.with_suffix(".yaml").write_text(
            yaml.safe_dump(yaml.safe_load(described.read_text()) | {"nc": CLASS_COUNT})
        )
        os.chdir(folder)
        ultralytics.YOLO(stem.with_suffix(".yaml"), task).export(
            format=runtime, imgsz=size[::-1], **({"half": True} if runtime == "engine" else {})
        )
    model = ultralytics.YOLO(exported, task)
    return lambda frame: model.predict(frame, imgsz=size[::-1], verbose=False)


def smp_model(runtime, size, folder):
    path = folder / f"smp-fpn-{size[0]}x{size[1]}.onnx"
    if not path.exists():
        import segmentation_models_pytorch as smp
        import torch

        network = smp.FPN("resnet18", encoder_weights=None, classes=CLASS_COUNT).eval()
        torch.onnx.export(network, (torch.zeros(1, 3, size[1], size[0]),), path, input_names=["x"], verbose=False)
    if runtime == "openvino":
        import openvino

        compiled = openvino.compile_model(path, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
        return lambda frame: compiled(cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True))[0].argmax(axis=1)
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    return lambda frame: session.run(None, {"x": cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True)})[0].argmax(
        axis=1
    )


def main():
    name, runtime, width, height, folder = sys.argv[1:]
    size, folder = (int(width), int(height)), Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    predict = smp_model(runtime, size, folder) if name == "smp-fpn" else ultralytics_model(name, runtime, size, folder)
    wall_ms, cpu_ms = [], []
    for frame in meal_in_progress():
        start_s, start_cpu_s = time.perf_counter(), time.process_time()
        predict(frame)
        wall_ms.append(1000 * (time.perf_counter() - start_s))
        cpu_ms.append(1000 * (time.process_time() - start_cpu_s))
    median_ms, p99_ms = np.percentile(wall_ms[WARM_UP_FRAMES:], [50, 99])
    print(json.dumps({"median_ms": median_ms, "p99_ms": p99_ms, "cpu_ms": np.mean(cpu_ms[WARM_UP_FRAMES:])}))


if __name__ == "__main__":
    main()
