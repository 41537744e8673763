import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from platewatch.deploy.clock import Clock
from platewatch.deploy.outputs.commands import Inbox
from platewatch.deploy.outputs.messages import BY_TOPIC, json_schema
from platewatch.deploy.outputs.stamping import Stamper
from tests.support.running import CHECKOUT

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.sampled_from(["measure", "end_meal"]), st.lists
)
near_commands = st.dictionaries(st.sampled_from(["id", "command", "subject", "meal_id", "other"]), values)


@pytest.mark.parametrize("topic", BY_TOPIC)
def test_published_schema_is_current(topic):
    published = json.loads((CHECKOUT / "docs" / "schemas" / f"{topic}.json").read_text())
    assert published == json_schema(topic), "run `make schemas`"


@given(st.binary(max_size=60) | near_commands.map(lambda command: json.dumps(command).encode()))
def test_any_payload_is_either_queued_or_refused(payload):
    replies = []
    inbox = Inbox(Stamper("t", "live", Clock(is_live=True)))
    inbox.receive(payload, replies.append)
    assert len(replies) + len(inbox.take(float("inf"))) == 1
    assert all(not json.loads(reply.model_dump_json())["ok"] for reply in replies)
