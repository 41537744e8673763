"""The message by which Home Assistant finds a station."""

import hashlib
import json
import re

from platewatch.deploy.meal.record import State
from platewatch.deploy.outputs.stamping import Stamper

STATUS_TOPIC = "homeassistant/status"
STALE_AFTER_S = 5


def _percent_sensor(name: str, field: str) -> dict[str, object]:
    """Home Assistant shows a value of None as unknown."""
    return {
        "name": name,
        "unit_of_measurement": "%",
        "state_class": "measurement",
        "value_template": f"{{{{ none if value_json.{field} is none else (100 * value_json.{field}) | round(1) }}}}",
    }


SENSORS: dict[str, dict[str, object]] = {
    "remaining": _percent_sensor("Food remaining", "remaining"),
    "remaining_low": _percent_sensor("Food remaining at least", "remaining_low"),
    "remaining_high": _percent_sensor("Food remaining at most", "remaining_high"),
    "state": {
        "name": "State",
        "device_class": "enum",
        "options": [state.value for state in State],
        "value_template": "{{ value_json.state }}",
    },
    "flags": {"name": "Flags", "value_template": "{{ value_json.flags | join(', ') or 'nothing' }}"},
}


def discovery_message(stamper: Stamper) -> tuple[str, str]:
    """Its topic and payload. The station's name is in no template, so it stays text."""
    plain = re.sub(r"[^a-z0-9]+", "_", stamper.station.lower()).strip("_")
    device_id = f"platewatch_{plain}_{hashlib.sha256(stamper.station.encode()).hexdigest()[:6]}"
    shared = {"platform": "sensor", "expire_after": STALE_AFTER_S}
    name = stamper.station if stamper.source == "live" else f"{stamper.station} ({stamper.source})"
    payload = {
        "device": {"identifiers": [device_id], "name": name, "model": "platewatch"},
        "origin": {"name": "platewatch"},
        "availability_topic": f"platewatch/{stamper.station}/availability",
        "state_topic": f"platewatch/{stamper.station}/state",
        "components": {key: shared | {"unique_id": f"{device_id}_{key}", **sensor} for key, sensor in SENSORS.items()},
    }
    return f"homeassistant/device/{device_id}/config", json.dumps(payload)
