from platewatch.deploy.outputs.embedded_broker import embedded_broker, is_listening
from tests.support.brokers import free_port, wait_until


def test_listens_on_loopback_only_and_stops():
    port = free_port()
    with embedded_broker(port):
        assert (is_listening(port), is_listening(port, "127.0.0.2")) == (True, False)
    assert not is_listening(port)


def test_new_client_gets_only_what_it_subscribed_to_and_only_once(subscribe):
    port = free_port()
    with embedded_broker(port):
        first = subscribe(port)
        first.client.subscribe("other/#")
        for topic in ("other/topic", "platewatch/t/availability"):
            first.client.publish(topic, "online", qos=1, retain=True).wait_for_publish()
        wait_until(lambda: len(first.heard) == 2)
        late = subscribe(port)
        first.client.publish("platewatch/t/last", "")
        wait_until(lambda: late.heard and late.heard[-1].topic.endswith("last"))
    assert [message.topic for message in late.heard] == ["platewatch/t/availability", "platewatch/t/last"]
