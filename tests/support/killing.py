"""Killing a station at random moments, with the broker coming and going, and counting what was lost."""

import json
import random
import subprocess
import time
from contextlib import closing

from platewatch.deploy.progress import with_progress
from tests.support.brokers import Mosquitto, Subscriber, wait_until
from tests.support.colour_model import write_colour_model, write_meal
from tests.support.running import RUN_CAMERA, stored


def kill_repeatedly(folder, rounds):
    rng = random.Random(0)
    persistence = ["persistence true", f"persistence_location {folder}/", "max_queued_messages 0"]
    broker = Mosquitto(folder, "allow_anonymous true", *persistence).start()
    flags = [
        "--model",
        write_colour_model(folder / "model.onnx"),
        "--mqtt",
        broker.url,
        "--state-dir",
        folder,
        "--jsonl",
        "-",
    ]
    meals, seen_in_readings = write_meal(folder / "meals.avi", [None, 1, 0.5, 0] * 20, fps=3), set()
    with closing(Subscriber(broker.port, client_id="chart")) as heard:
        try:
            for _ in with_progress(range(rounds), "Killing"):
                if is_down := rng.random() < 0.25:
                    broker.stop()
                command = [*RUN_CAMERA, *flags, "--source", meals]
                with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as station:
                    lines = [station.stdout.readline() for _ in range(rng.randrange(1, 120))]
                    time.sleep(rng.uniform(0, 0.02))
                    station.kill()
                    lines += [line for line in station.stdout if line.endswith("\n")]
                seen_in_readings |= {json.loads(line)["meal_id"] for line in lines} - {None}
                if is_down:
                    broker.start()
            last = [*RUN_CAMERA, *flags, "--source", write_meal(folder / "table.avi", [None], 1)]
            wait_until(
                lambda: subprocess.run(last, capture_output=True, check=True) and not stored(folder, "outbox"), 120
            )
            wait_until(heard.client.is_connected)
            time.sleep(1)
        finally:
            broker.stop()
    events, recorded = heard.on("event"), {meal["meal_id"] for meal in stored(folder)}
    by_id = {event["id"]: event for event in events}
    started, ended = (
        [e["meal_id"] for e in by_id.values() if e["type"] == kind] for kind in ("meal_started", "meal_ended")
    )
    emptied = {meal["meal_id"] for meal in stored(folder) if meal["remaining"] == 0}
    emptied -= {event["meal_id"] for event in events if event["type"] == "plate_empty"}
    return {
        "meals": len(recorded),
        "events": len(by_id),
        "repeats": len(events) - len(by_id),
        "lost": len(seen_in_readings - recorded)
        + len(recorded - set(started))
        + len(recorded - set(ended))
        + len(emptied),
        "repeats that differ": sum(event != by_id[event["id"]] for event in events) + len(started) - len(set(started)),
    }
