"""What the broker denies a station that it has let in."""

import logging

from paho.mqtt.reasoncodes import ReasonCode

from platewatch.deploy.outputs.broker_address import BrokerAddress

log = logging.getLogger(__name__)


class Denials:
    """A topic counts as denied until the broker takes it again. It is logged once, however many topics follow."""

    def __init__(self, address: BrokerAddress) -> None:
        self.problem: str | None = None
        self._address = address
        self._reasons: dict[str, ReasonCode] = {}

    def __contains__(self, topic: str) -> bool:
        return topic in self._reasons

    def note(self, topic: str, failure: ReasonCode | None) -> None:
        earlier = self.problem
        if failure is None:
            self._reasons.pop(topic, None)
        else:
            self._reasons[topic] = failure
        self.problem = next((self._describe(*denial) for denial in self._reasons.items()), None)
        if self.problem and not earlier:
            log.warning("%s Trying again; events that it denies wait in the outbox.", self.problem)
        elif earlier and not self.problem:
            log.warning("The broker %s allows the station's topics again.", self._address)

    def _describe(self, topic: str, reason: ReasonCode) -> str:
        # The user name is left out, because some brokers take a secret token there.
        return (
            f"The broker {self._address} denies the topic {topic} ({reason}). Check its access list, and that "
            "--station is spelt as the list or the user name has it, capitals included."
        )
