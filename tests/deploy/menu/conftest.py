import pytest

from platewatch.deploy.assets import RECOGNISER
from platewatch.deploy.menu import words
from platewatch.deploy.perception.recogniser import Recogniser


@pytest.fixture(scope="module")
def recogniser():
    return Recogniser(RECOGNISER)


@pytest.fixture
def without_encoder(monkeypatch):
    monkeypatch.setattr(words, "ENCODER_LIBRARIES", ("a_library_that_is_not_installed",))
