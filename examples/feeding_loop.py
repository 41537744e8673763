"""A feeding robot's loop: ask where the next bite is, take it, and stop when the plate is empty.

Start the station with `--trigger request`, put your arm's motion into `take_bite`, and run:
python examples/feeding_loop.py STATION [--host HOST] [--port PORT]
"""

import argparse
import json
import queue
import socket
import threading
import time
import uuid
from collections.abc import Callable

import paho.mqtt.client as mqtt

ANSWER_WITHIN_S = 2.0
LOOK_AGAIN_AFTER_S, MAX_LOOKS_WITHOUT_A_BITE = 0.3, 20


class Station:
    def __init__(self, name: str, host: str = "127.0.0.1", port: int = 1883) -> None:
        self._prefix = f"platewatch/{name}/"
        self._replies = queue.SimpleQueue()
        ready = threading.Event()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda *_: self.client.subscribe(self._prefix + "reply", qos=1)
        self.client.on_subscribe = lambda *_: ready.set()
        self.client.on_message = lambda _client, _userdata, message: self._replies.put(json.loads(message.payload))
        self.client.connect(host, port)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a request may wait 40 ms
        self.client.loop_start()
        ready.wait(ANSWER_WITHIN_S)

    def ask(self, command: str, **more: str | int) -> dict:
        """A late reply to an earlier request is passed over: it tells where the food was then."""
        request_id = str(uuid.uuid4())
        until_s = time.monotonic() + ANSWER_WITHIN_S
        self.client.publish(self._prefix + "command", json.dumps({"id": request_id, "command": command, **more}), qos=1)
        try:
            while (reply := self._replies.get(timeout=max(0, until_s - time.monotonic())))["id"] != request_id:
                pass
        except queue.Empty:
            raise SystemExit("stop: no word from the station") from None
        if not reply["ok"]:
            raise SystemExit(f"stop: {reply['error']}")
        return reply


def feed(station: Station, take_bite: Callable[[dict], bool | None]) -> str:
    """Why it stopped. Unless the plate is empty the meal stays open, for whoever comes to help."""
    station.ask("start_meal")
    meal_id, looks = None, 0
    while looks < MAX_LOOKS_WITHOUT_A_BITE:
        reply = station.ask("measure")
        reading, looks = reply["reading"], looks + 1
        meal_id = meal_id or reading["meal_id"]
        if reading["meal_id"] != meal_id:
            return "stop: someone has ended the meal"
        if reading["state"] == "empty":
            station.ask("end_meal", meal_id=meal_id)
            return "stop: the plate is empty"
        if reading["state"] == "eating" and reply["pieces"]:
            piece = max(reply["pieces"], key=lambda piece: piece["confidence"])
            if take_bite(piece) is False:
                station.ask("bite_failed", piece_id=piece["id"])
            looks = 0
        else:
            time.sleep(LOOK_AGAIN_AFTER_S)
    why = "food is left, but none can be picked" if reply["nothing_to_pick"] else reading["reason"] or "no meal in view"
    return f"stop, and call for help: {why}"


def take_bite(piece: dict) -> bool:
    """Whether the food came up."""
    asked = f"{piece['name']} at {piece['target_px']}: {piece['action']}. Press Enter when it is gone, or type no. "
    return not input(asked).strip()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("station")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    options = parser.parse_args()
    print(feed(Station(options.station, options.host, options.port), take_bite))
