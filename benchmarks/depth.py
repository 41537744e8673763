"""Volumes and targets from real depth, through `Monitor.measure`: python -m benchmarks.depth"""

import json
import time

import cv2
import numpy as np

import platewatch
from tests.support.running import DATA

FOLDER = DATA / "eval" / "wrist-depth"

if __name__ == "__main__":
    lens = json.loads((FOLDER / "intrinsics.json").read_bytes())
    intrinsics, volumes_ml, errors_mm, times_s = [lens[key] for key in ("fx", "fy", "cx", "cy")], {}, [], []
    with platewatch.Monitor(trigger="request", recogniser="off") as monitor:
        for path in sorted(FOLDER.glob("*_rgb.jpg")):
            name, frame = path.stem.removesuffix("_rgb"), cv2.imread(str(path))
            depth, start_s = cv2.imread(str(FOLDER / f"{name}_depth.png"), cv2.IMREAD_UNCHANGED), time.perf_counter()
            reply = monitor.measure(frame, depth=depth, intrinsics=intrinsics)
            middle_s = time.perf_counter()
            monitor.measure(frame)
            times_s.append((middle_s - start_s, time.perf_counter() - middle_s))
            volumes_ml[name] = reply.reading.volume_ml
            sensed = [(piece, int(depth[piece.target_px[::-1]])) for piece in reply.pieces or ()]
            errors_mm += [abs(piece.target_xyz_mm[2] - mm) for piece, mm in sensed if mm]
    print(f"{len(errors_mm)} targets lie {max(errors_mm):.0f} mm at most from the sensor's depth")
    print(f"empty plates: {volumes_ml['above_plate_3a']} and {volumes_ml['teleoped_above_plate_1']} ml")
    print(f"the same food: {volumes_ml['teleoped_above_plate_7']} and {volumes_ml['teleoped_above_plate_8']} ml")
    print("measure: {:.0f} ms with depth, {:.0f} without".format(*1000 * np.median(times_s, axis=0)))
