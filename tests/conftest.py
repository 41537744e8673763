import os
import subprocess
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from tests.support.brokers import MOSQUITTO, Mosquitto, Subscriber
from tests.support.colour_model import flat_frame, write_colour_model, write_meal
from tests.support.running import DATA, RUN_CAMERA
from tests.support.stream import StreamCamera

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

LONGEST = ("test_packaging.py", "test_networks.py", "test_training.py", "test_real_photos.py", "test_run.py")


def pytest_configure(config):
    """Libraries start a thread for each core, and spin. Two workers that share cores are ten times slower."""
    if (worker := getattr(config, "workerinput", None)) and hasattr(os, "sched_setaffinity"):
        cores, number = sorted(os.sched_getaffinity(0)), int(worker["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number % len(cores) :: worker["workercount"]])


def pytest_collection_modifyitems(items):
    """The longest go first, so that no worker is left alone with them."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(autouse=True)
def _own_folders(request, tmp_path, monkeypatch):
    """No test reads the developer's settings, or writes to their journal or caches."""
    for name in [name for name in os.environ if name.startswith("PLATEWATCH_") and name != "PLATEWATCH_DATA"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PLATEWATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    if "colour_model" in request.fixturenames:  # naming flat colours would double the time of each station
        monkeypatch.setenv("PLATEWATCH_RECOGNISER", "off")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the real photos are not in {DATA}; set PLATEWATCH_DATA")
    return DATA


@pytest.fixture(scope="session")
def colour_model(tmp_path_factory):
    return write_colour_model(tmp_path_factory.mktemp("model") / "colours.onnx")


@pytest.fixture(scope="session")
def flat_meal(tmp_path_factory):
    return write_meal(tmp_path_factory.mktemp("video") / "meal.avi")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_mosquitto(tmp_path, cleanup):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")

    def make(*config, **options):
        broker = Mosquitto(tmp_path, *config, **options)
        cleanup.callback(broker.stop)
        return broker

    return make


@pytest.fixture
def mosquitto(new_mosquitto):
    return new_mosquitto().start()


@pytest.fixture
def subscribe(cleanup):
    return lambda *arguments, **options: cleanup.enter_context(closing(Subscriber(*arguments, **options)))


@pytest.fixture
def camera(cleanup):
    return cleanup.enter_context(closing(StreamCamera(flat_frame(None))))


@pytest.fixture
def start_station(colour_model, tmp_path, cleanup):
    """The station `t`, with its journal in tmp_path and its log in tmp_path/log."""

    def start(source, mqtt, *arguments, **options):
        flags = ["--source", source, "--mqtt", mqtt, "--model", colour_model, "--station", "t", "--state-dir", tmp_path]
        log = cleanup.enter_context((tmp_path / "log").open("a"))
        process = subprocess.Popen([*RUN_CAMERA, *map(str, [*flags, *arguments])], stderr=log, cwd=tmp_path, **options)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        return process

    return start
