"""platewatch beside its peers, in one run: make benchmark. On a Jetson both sides use TensorRT."""

import json
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console
from rich.table import Table

from platewatch.deploy.assets import DEMO_VIDEO, STARTER_MODEL
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.inference.backend import Backend
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import with_progress
from platewatch.training.drawing.meal import PORTIONS, RenderedMeal
from tests.support.brokers import Mosquitto, Subscriber, wait_until
from tests.support.player import new_pipeline
from tests.support.running import CHECKOUT, RUN_CAMERA, platewatch
from tests.support.stream import StreamCamera

PEERS = ("yolo26n-sem", "yolo26n-seg", "smp-fpn")
FPS = 30
ROUNDS = 5
MOTION_S, STILL_S = 1, 4


def bench(*flags):
    return json.loads(platewatch("bench", "--json", "--frames", 260, *flags).stdout)


def peer(python, name, runtime, size):
    command = [python, "-m", "benchmarks.peer", name, runtime, *map(str, size), CHECKOUT / ".cache" / "peers"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    if result.returncode:
        print(f"{name} on {runtime} failed: {result.stderr.splitlines()[-1]}", file=sys.stderr)
        return None
    return json.loads(result.stdout.splitlines()[-1])


def meal_at_30_fps():
    """Another rendered meal than the demo's, with sensor noise, and a hand moving in a fifth of its frames."""
    meal = RenderedMeal(seed=5, bites_per_food=3)
    noise = np.random.default_rng(0).normal(0, 3, (1200, 1280, 3)).astype(np.int16)
    count = 0
    for bite in range(meal.bites + 1):
        plate, target = meal.after(bite), PORTIONS[bite % len(PORTIONS)][1]
        reaches = np.sin(np.linspace(0.3, np.pi - 0.3, MOTION_S * FPS)) ** 0.5
        for reach in [*[0] * (STILL_S * FPS), *reaches]:
            count += 1
            image = meal.with_hand(plate, target, reach).image if reach else plate.image
            yield cv2.add(image, noise[count * 7 % 480 :][:720], dtype=cv2.CV_8U)


def cpu_over_a_meal(skips):
    """CPU milliseconds a frame, over all threads, and the reading before each bite."""
    with closing(Segmenter(STARTER_MODEL, Backend.AUTO)) as segmenter:
        pipeline = new_pipeline(Viewer(segmenter), pace=Pace.ON_CHANGE if skips else Pace.EVERY_FRAME)
        cpu_s, values = [], []
        for index, image in enumerate(meal_at_30_fps()):
            start_s = time.process_time()
            reading = pipeline.step(Frame(index, index / FPS, image)).reading
            cpu_s.append(time.process_time() - start_s)
            if index % ((MOTION_S + STILL_S) * FPS) == STILL_S * FPS - 1:
                values.append(reading.remaining)
    return 1000 * np.mean(cpu_s[1:]), np.array(values)


def latency_ms(folder, seconds=25):
    """From a frame leaving the decoder to its reading reaching a subscriber, through Mosquitto."""
    broker, meal = Mosquitto(folder).start(), RenderedMeal(seed=5)
    with closing(StreamCamera(meal.after(0).image, FPS)) as camera, closing(Subscriber(broker.port)) as heard:
        flags = ["--source", camera.url, "--mqtt", broker.url, "--state-dir", folder, "--every-frame"]
        station = subprocess.Popen([*RUN_CAMERA, *flags], stderr=subprocess.DEVNULL)
        wait_until(lambda: heard.latest().get("state") == "eating", 600)
        heard.heard.clear()
        scenes = [meal.with_hand(meal.after(0), (0, 0), 1).image, meal.after(0).image]
        for step in range(seconds * 8):  # each change of state is published at once
            camera.frame = scenes[step % 2]
            time.sleep(1 / 8)
        station.terminate()
        station.wait()
        broker.stop()
    offset_s = time.time() - time.monotonic()
    captured = [(m.timestamp, json.loads(m.payload)["captured_at"]) for m in heard.heard if m.topic.endswith("/state")]
    return [
        1000 * (at_s + offset_s - datetime.fromisoformat(date.replace("Z", "+00:00")).timestamp())
        for at_s, date in captured
    ]


def start_s():
    started_s = time.perf_counter()
    with subprocess.Popen([*RUN_CAMERA, "--jsonl", "-"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as station:
        station.stdout.readline()
        spent_s = time.perf_counter() - started_s
        station.terminate()
    return spent_s


def decode_ms():
    video = cv2.VideoCapture(str(DEMO_VIDEO))
    started_s = time.perf_counter()
    count = 0
    while video.read()[0]:
        count += 1
    return 1000 * (time.perf_counter() - started_s) / count


def segment_s(folder, count, size):
    jpegs = [
        cv2.imencode(".jpg", RenderedMeal(size, seed).after(seed).image)[1].tobytes() for seed in range(min(count, 4))
    ]
    photos = folder / f"photos-{count}-{size[0]}"
    photos.mkdir()
    for number in range(count):
        (photos / f"{number}.jpg").write_bytes(jpegs[number % len(jpegs)])
    started_s = time.perf_counter()
    platewatch("segment", photos, "--out", photos / "out")
    return time.perf_counter() - started_s


def main(peer_python):
    ours = bench()
    runtimes = ["engine"] if ours["backend"] == "tensorrt" else ["openvino", "onnx"]
    wanted = [(name, runtime) for name in PEERS for runtime in runtimes if (name, runtime) != ("smp-fpn", "engine")]
    timed = {pair: peer(peer_python, *pair, ours["input_size"]) for pair in with_progress(wanted, "Peers")}
    timed = {pair: result for pair, result in timed.items() if result}
    # Turn about, so that a change in the machine's load falls on all, and cannot make the second peer seem the fastest.
    runs = {pair: [] for pair in sorted(timed, key=lambda pair: timed[pair]["median_ms"])[:2]}
    our_runs_ms = []
    for _ in range(ROUNDS):
        our_runs_ms.append(bench()["median_ms"])
        for pair, results in runs.items():
            results.append(peer(peer_python, *pair, ours["input_size"]))
    for pair, results in runs.items():
        timed[pair] = {key: np.median([result[key] for result in results]) for key in results[0]}
    fastest = min(runs, key=lambda pair: timed[pair]["median_ms"])
    ours_ms, peer_ms, peer_cpu_ms = np.median(our_runs_ms), timed[fastest]["median_ms"], timed[fastest]["cpu_ms"]
    cpu_ms, values = cpu_over_a_meal(True)
    every_cpu_ms, every_values = cpu_over_a_meal(False)

    table = Table(
        "Measure", "Result", title=f"{platform.machine()}, {ours['backend']} {ours['precision']}, {ours['input_size']}"
    )
    for (name, runtime), result in timed.items():
        table.add_row(f"{name} on {runtime}", f"{result['median_ms']:.1f} ms")
    table.add_row(
        f"720p to reading, against {fastest[0]}", f"{ours_ms:.2f} against {peer_ms:.2f} ms: {peer_ms / ours_ms:.2f}x"
    )
    table.add_row("720p to reading, 99th percentile", f"{ours['p99_ms']} ms")
    table.add_row("the same in FP32", f"{bench('--precision', 'fp32')['median_ms']} ms")
    for size in ("640x480", "1920x1080", "3840x2160"):
        table.add_row(f"{size} to reading", f"{bench('--size', size)['median_ms']} ms")
    table.add_row(
        "CPU a frame over a meal", f"{cpu_ms:.2f} against {peer_cpu_ms:.1f} ms: {peer_cpu_ms / cpu_ms:.1f}x less"
    )
    table.add_row(
        "with --every-frame",
        f"{every_cpu_ms:.2f} ms; readings {100 * np.abs(values - every_values).max():.1f} points apart at most",
    )
    table.add_row("decoding 720p MPEG-4, left out above", f"{decode_ms():.2f} ms")
    table.add_row("start to first reading", f"{np.median([start_s() for _ in range(3)]):.2f} s")
    with tempfile.TemporaryDirectory() as temporary:
        delays = latency_ms(Path(temporary))
        table.add_row(
            "capture to subscriber",
            f"{np.median(delays):.1f} ms; 99th percentile {np.percentile(delays, 99):.1f} of {len(delays)}",
        )
        for count, size in ((1, (4032, 3024)), (1000, (1280, 720))):
            table.add_row(
                f"segment, {count} of {size[0]}x{size[1]}", f"{segment_s(Path(temporary), count, size):.1f} s"
            )
    Console(width=120).print(table)


if __name__ == "__main__":
    main(sys.argv[1])
