"""A dining room's load, on an idle machine: python -m benchmarks.site cameras|dashboard|report|requests..."""

import base64
import json
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta, timezone
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.speed import FPS, meal_at_30_fps
from platewatch.deploy.outputs.embedded_broker import is_listening
from platewatch.training.drawing.meal import RenderedMeal
from tests.support.brokers import Mosquitto, Subscriber, free_port, wait_until
from tests.support.journals import course, write_journal
from tests.support.running import DATA, RUN_CAMERA

MEASURED_S = 20
KEY_EVERY = 7  # frames


def as_mjpeg(images, _fps):
    jpegs = (cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes() for image in images)
    parts = [b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(j), j) for j in jpegs]
    return b"multipart/x-mixed-replace; boundary=f", parts


def as_h264(images, fps):
    """At 2 Mbit/s, as a surveillance camera sends it. It needs the program ffmpeg."""
    source = f"-v error -f rawvideo -pix_fmt bgr24 -s 1280x720 -r {fps} -i -"
    result = (
        f"-pix_fmt yuv420p -preset veryfast -tune zerolatency -b:v 2M -x264-params aud=1:keyint={KEY_EVERY} -f h264 -"
    )
    frames = b"".join(image.tobytes() for image in images)
    stream = subprocess.run(["ffmpeg", *f"{source} {result}".split()], input=frames, capture_output=True, check=True)
    frame_start = b"\0\0\0\1\x09"
    return b"video/h264", [frame_start + part for part in stream.stdout.split(frame_start)[1:]]


@contextmanager
def streamed_meal(fps, encode=as_mjpeg):
    """Each client gets the same meal, from a place of its own. The frames are encoded beforehand."""
    content_type, parts = encode(islice(meal_at_30_fps(), 0, 900, FPS // fps), fps)
    starts = iter(range(0, 10**6, KEY_EVERY))

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            first, started_s = next(starts), time.monotonic()
            with suppress(ConnectionError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: %s\r\n\r\n" % content_type)
                for count in range(10**6):
                    self.wfile.write(parts[(first + count) % len(parts)])
                    time.sleep(max(0, started_s + (count + 1) / fps - time.monotonic()))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}/"
        server.shutdown()


@contextmanager
def device(folder, *flags):
    broker = Mosquitto(folder, "allow_anonymous true", "set_tcp_nodelay true").start()
    with (folder / "readings").open("w") as readings:
        command = [
            *RUN_CAMERA,
            "--mqtt",
            broker.url,
            "--state-dir",
            folder / str(broker.port),
            "--jsonl",
            "-",
            *map(str, flags),
        ]
        with subprocess.Popen(command, stdout=readings, stderr=subprocess.DEVNULL) as process:
            try:
                yield psutil.Process(process.pid), broker
            finally:
                process.terminate()
    broker.stop()


def watch(process, folder, each_half_second=lambda: None):
    """Cores used, and frames a second by station."""
    offset = (folder / "readings").stat().st_size
    before_s = sum(process.cpu_times()[:2])
    started_s = time.monotonic()
    for step in range(2 * MEASURED_S):
        each_half_second()
        time.sleep(max(0, started_s + (step + 1) / 2 - time.monotonic()))
    lines = (folder / "readings").read_bytes()[offset:].splitlines()[1:-1]
    counts = Counter(r["station"] for r in map(json.loads, lines) if r["state"] != "camera_fault")
    return (sum(process.cpu_times()[:2]) - before_s) / MEASURED_S, [count / MEASURED_S for count in counts.values()]


def cameras(folder):
    for encode in (as_mjpeg, as_h264):
        print(encode.__name__)
        cameras_of_one_kind(folder, encode)


def cameras_of_one_kind(folder, encode):
    with streamed_meal(5, encode) as url:
        for count in (16, 32):
            with device(folder, *(f"--camera=t{n}={url}" for n in range(count))) as (process, _):
                wait_until(lambda n=count: f'"t{n - 1}"' in (folder / "readings").read_text(), 60)
                time.sleep(8)
                cores, rates = watch(process, folder)
                print(
                    f"{count} cameras: {len(rates)} running, the slowest at {min(rates):.2f} fps,",
                    f"{cores:.2f} cores, {process.memory_info().rss >> 20} MB",
                )


def dashboard(folder):
    """The page's own requests, without a browser, which would take the cores from the station."""
    port = free_port()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def page():
        for path in ("tables", "view.jpg?table=t"):
            opener.open(f"http://127.0.0.1:{port}/{path}").read()

    with streamed_meal(30) as url:
        for name, flags, viewer in (
            ("none", [], None),
            ("no viewer", ["--dashboard", port], None),
            ("one viewer", ["--dashboard", port], page),
        ):
            with device(folder, "--source", url, "--station", "t", *flags) as (process, _):
                wait_until(
                    lambda flags=flags: (folder / "readings").stat().st_size and (not flags or is_listening(port))
                )
                time.sleep(3)
                cores, rates = watch(process, folder, viewer or (lambda: None))
                print(f"dashboard, {name}: {cores:.3f} cores, {rates[0]:.1f} fps")


def report(folder):
    first = datetime(2026, 1, 1, tzinfo=timezone.utc)
    courses = []
    uptime = []
    foods = {
        name: {"remaining": 0.25, "area_px": 100, "served_px": 400} for name in ("protein", "vegetables", "grains")
    }
    for number, (station, day, hour) in enumerate(np.ndindex(50, 365, 3)):
        start = first + timedelta(days=day, hours=7 + 5 * hour, minutes=number % 30)
        uptime += [(f"t{station}", start.timestamp(), start.timestamp() + 4 * 3600, "watching")]
        for later in range(0 if number % 20 == 0 else 1 + (hour == 1)):
            own = {
                "station": f"t{station}",
                "sitting_id": f"{number:036}",
                "flags": ["sudden_drop"] * (number % 11 == 0),
            }
            courses.append(course(start + timedelta(minutes=25 * later), 20, number % 100 / 100, foods=foods, **own))
    write_journal(folder, courses, uptime)
    for form in ("csv", "json", "html"):
        flags = ["--state-dir", folder, "--format", form, "--meal-times", "breakfast 7-9, lunch 12-14, supper 17-19"]
        times_s = []
        for _ in range(3):
            started_s = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "platewatch", "report", *flags], stdout=subprocess.DEVNULL, check=True
            )
            times_s.append(time.perf_counter() - started_s)
        print(f"report of {len(courses)} courses as {form}: {np.median(times_s):.2f} s")


def requests(folder):
    """From sending `measure` to hearing its reply, through Mosquitto."""
    wrist = cv2.imread(str(DATA / "eval" / "emprise" / "images" / "frame-01.webp"))
    meal = RenderedMeal(seed=5)
    cases = {
        "720p JPEG with pieces": [wrist],
        "720p JPEG of an emptied plate": [meal.after(bites).image for bites in (0, meal.bites)],
        "30 fps camera": [None],
    }
    with streamed_meal(30) as url:
        for name, images in cases.items():
            sent = [
                {} if image is None else {"image": base64.b64encode(cv2.imencode(".jpg", image)[1]).decode()}
                for image in images
            ]
            flags = ["--source", "none" if sent[0] else url, "--trigger", "request", "--station", "t"]
            with (
                device(folder, *flags) as (_, broker),
                closing(Subscriber(broker.port, topic="platewatch/t/reply")) as heard,
            ):
                heard.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                time.sleep(4)
                heard.ask("t", id="start", command="start_meal")
                heard.ask("t", id="baseline", command="measure", **sent[0])
                times_ms = []
                for number in range(100):
                    started_s, _ = time.monotonic(), heard.heard.clear()
                    state = heard.ask("t", id=number, command="measure", **sent[-1])["reading"]["state"]
                    times_ms.append(1000 * (heard.heard[0].timestamp - started_s))
                    time.sleep(0.05 + number % 7 / 200)
                print(
                    f"{name}, {state}: median {np.median(times_ms):.0f} ms,",
                    f"99th percentile {np.percentile(times_ms, 99):.0f} ms",
                )


if __name__ == "__main__":
    for part in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as temporary:
            globals()[part](Path(temporary))
