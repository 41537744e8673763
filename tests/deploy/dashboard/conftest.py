import pytest

from platewatch.deploy.outputs.embedded_broker import is_listening
from tests.support.brokers import free_port, wait_until


@pytest.fixture
def serve(start_station, camera):
    pytest.importorskip("starlette")

    def start(*flags, option="--dashboard", port=None, **options):
        port = port or free_port()
        process = start_station(camera.url, "off", option, port, *flags, **options)
        wait_until(lambda: is_listening(port), 60)
        return f"http://127.0.0.1:{port}/", process

    return start
