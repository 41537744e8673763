"""How a feeding assistant should listen to a station: act only on fresh readings of its own meal.

Usage: python examples/feeding_subscriber.py [STATION] [--host HOST] [--port PORT] [--one-meal]
"""

import argparse
import json
import os
import queue

import paho.mqtt.client as mqtt

SILENCE_S = 2.0
MAX_AGE_MS = 2000


def advice(reading: dict | None, meal_id: str | None) -> str:
    if reading is None:
        return "wait: no word from the station"
    if meal_id is None:
        return "wait: no meal yet"
    if reading["meal_id"] != meal_id:
        return "stop: the meal is over"
    # `remaining` goes on being estimated under a hand, so only `state` says whether it is safe to move.
    if reading["state"] not in ("eating", "empty") or reading["age_ms"] > MAX_AGE_MS:
        return f"wait: no clear view ({reading['reason'] or 'not yet steady'})"
    return "stop: the plate is empty" if reading["state"] == "empty" else f"feed: {reading['remaining']:.0%} left"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("station", nargs="?", default="demo")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--ca", help="use TLS, and trust this CA")
    parser.add_argument("--username", help="the password is read from MQTT_PASSWORD")
    parser.add_argument("--one-meal", action="store_true", help="exit when the meal is over")
    options = parser.parse_args()

    readings: queue.SimpleQueue[dict] = queue.SimpleQueue()
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.username_pw_set(options.username, os.environ.get("MQTT_PASSWORD") if options.username else None)
    if options.ca:
        client.tls_set(options.ca)
    # Subscribing here, not once, renews the subscription after each reconnection.
    client.on_connect = lambda *_: client.subscribe(f"platewatch/{options.station}/state")
    client.on_message = lambda _client, _userdata, message: readings.put(json.loads(message.payload))
    client.reconnect_delay_set(min_delay=1, max_delay=1)
    client.connect_async(options.host, options.port)
    client.loop_start()

    meal_id, said = None, None
    while True:
        try:
            reading = readings.get(timeout=SILENCE_S)
            while not readings.empty():  # a bite takes seconds, so only the newest reading counts
                reading = readings.get()
            meal_id = meal_id or reading["meal_id"]
        except queue.Empty:
            reading = None
        now = advice(reading, meal_id)
        if now != said:
            print(said := now, flush=True)
        if now.startswith("stop") and options.one_meal:
            return
        if reading and reading["meal_id"] != meal_id:
            meal_id = None


if __name__ == "__main__":
    main()
