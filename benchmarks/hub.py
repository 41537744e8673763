"""A hub's pages, with a year of made-up meals and readings from every table: python -m benchmarks.hub [TABLES]"""

import itertools
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import closing, contextmanager
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from platewatch.deploy.outputs.embedded_broker import is_listening
from platewatch.deploy.records.journal_file import writing_to
from platewatch.deploy.records.seat_plan import SEATS, Seat
from tests.support.brokers import Mosquitto, Subscriber, free_port, wait_until
from tests.support.journals import course, write_journal
from tests.support.player import eating

MEAL_TIMES, HOURS = "breakfast 7-9, lunch 12-14, supper 17-19", (7, 12, 17)
DISHES = "porridge,baked salmon,mashed potato,garden peas,beef stew,steamed broccoli,rice pudding".split(",")
PAGES = ["", "tables?table=table-1", "to-do", "residents", "residents?resident=Resident+1", "meals", "kitchen"]


def made_up_meals(tables, days):
    """One meal in 25 is missed, one in 11 needs a check, and lunch has two courses."""
    rng, now = np.random.default_rng(0), datetime.now(timezone.utc)
    appetites, midnight = rng.beta(6, 1.5, tables), datetime.combine(date.today(), datetime.min.time()).astimezone()
    for day, hour, table in itertools.product(range(days - 1, -1, -1), HOURS, range(tables)):
        start = midnight + timedelta(days=-day, hours=hour, minutes=int(rng.integers(40)))
        for later in range((1 + (hour == 12)) * (rng.random() > 0.04 and start + timedelta(hours=1) < now)):
            left = round(float(np.clip(rng.normal(1 - appetites[table], 0.12), 0, 1)), 3)
            food = {"remaining": left, "area_px": 100, "served_px": 400}
            amounts = {"eaten_kcal": 200 * (1 - left), "eaten_protein_g": 9 * (1 - left)}
            yield course(
                start + timedelta(minutes=25 * later),
                remaining=left,
                station=f"table-{table + 1}",
                subject=f"Resident {table + 1}",
                foods=dict.fromkeys(("protein", "vegetables", "grains"), food),
                items={DISHES[(day + hour + n) % len(DISHES)]: food | amounts for n in range(3)},
                flags=["sudden_drop"] * (rng.random() < 0.09),
            )


@contextmanager
def busy_hub(folder, tables, days):
    """Each table sends two readings a second. None is a real station, so none answers the hub."""
    names, hours_s = [f"table-{n + 1}" for n in range(tables)], time.time() - 3600 * np.arange(24 * days, 0, -2)
    spans = ((name, at_s, at_s + 7200, "watching") for name in names for at_s in hours_s.tolist())
    write_journal(folder, made_up_meals(tables, days), spans)
    with writing_to(folder) as database:
        seats = [(name, SEATS.dump_json([Seat(f"Resident {n + 1}")]).decode()) for n, name in enumerate(names)]
        database.executemany("INSERT INTO seats VALUES (?, 0, ?)", seats)
    (folder / "seats.csv").write_text("\n".join(["resident,table", *(f"Resident {n[6:]},{n}" for n in names)]))
    broker, port, stop = Mosquitto(folder).start(), free_port(), threading.Event()
    reading = eating(0.85, 0.7).outcome.reading.model_copy(update={"source": "live"})
    readings = {n: reading.model_copy(update={"station": n, "subject": f"Resident {n[6:]}"}) for n in names}
    flags = ["--mqtt", broker.url, "--state-dir", folder, "--dashboard", port, "--meal-times", MEAL_TIMES]
    command = [sys.executable, "-m", "platewatch", "hub", *map(str, [*flags, "--seat-plan", folder / "seats.csv"])]
    with closing(Subscriber(broker.port, topic="none")) as devices, subprocess.Popen(command) as hub:

        def send_readings():
            while not stop.wait(0.5):
                for name in names[:-1]:
                    devices.client.publish(f"platewatch/{name}/state", readings[name].model_dump_json())

        for name in names:
            devices.client.publish(f"platewatch/{name}/availability", "online", qos=1, retain=True)
        threading.Thread(target=send_readings).start()
        try:
            wait_until(lambda: is_listening(port), 60)
            time.sleep(4)
            yield f"http://127.0.0.1:{port}/"
        finally:
            stop.set()
            hub.terminate()
    broker.stop()


if __name__ == "__main__":
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with tempfile.TemporaryDirectory() as folder, busy_hub(Path(folder), int([*sys.argv, 200][1]), 365) as url:
        for page in PAGES:
            times_s = []
            for _ in range(5):
                started_s = time.perf_counter()
                opener.open(url + page).read()
                times_s.append(time.perf_counter() - started_s)
            print(f"/{page}: median {np.median(times_s):.2f} s, longest {max(times_s):.2f} s", flush=True)
