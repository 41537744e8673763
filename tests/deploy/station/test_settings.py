import pytest
from hypothesis import given
from hypothesis import strategies as st

from platewatch.deploy.errors import UserError
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.settings import load_settings


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "station.toml"
    config.write_text('station = "file"\nfps = 5\nmin_bite = 0.01\n')
    monkeypatch.setenv("PLATEWATCH_STATION", "environment")
    monkeypatch.setenv("PLATEWATCH_FPS", "7")
    settings = load_settings({"station": "flag", "fps": None}, config)
    assert (settings.station, settings.fps, settings.min_bite) == ("flag", 7, 0.01)


def test_file_as_people_type_it(tmp_path):
    config = tmp_path / "station.toml"
    config.write_bytes(
        b'\xef\xbb\xbfSource = 0\r\n\r\nstate-dir = "~/meals"\r\nbackend = "TensorRT"\r\nstation = 12\r\n'
    )
    settings = load_settings({}, config)
    assert (settings.source, settings.backend.value, settings.station) == ("0", "tensorrt", "12")
    assert settings.state_dir.is_absolute()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('staton = "a"', "Did you mean 'station'"),
        ("[camera]\nsource = 0", "unknown key 'camera'"),
        ("", "sets nothing"),
        ("station = ", "not valid TOML"),
        ("fps = -1", "fps"),
        ("fps = nan", "fps"),
        ('station = "a/#"', "none of / + #"),
        ('state-dir = "a"\nstate_dir = "b"', "twice"),
        ('mqtt_password = ["hunter2"]', "mqtt_password"),
    ],
)
def test_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "station.toml").write_text(text)
    with pytest.raises(UserError) as refusal:
        load_settings({}, tmp_path / "station.toml")
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (None, ("mqtt://127.0.0.1:1883", None, None)),
        ("MQTTS://Broker.example", ("mqtts://broker.example:8883", None, None)),
        ("mqtt://a%40b:p%2Fq@[::1]:1884/", ("mqtt://[::1]:1884", "a@b", "p/q")),
    ],
)
def test_broker_url(url, expected):
    address = broker_address(load_settings({"mqtt": url}))
    assert (str(address), address.username, address.password) == expected


def test_certificate_without_tls_is_refused():
    with pytest.raises(UserError, match="not encrypted"):
        broker_address(load_settings({"mqtt": "mqtt://localhost", "mqtt_ca": "ca.pem"}))


@given(st.sampled_from(["mqtt://", "http://", ""]), st.text("ab:/@[]#?.%09 ", max_size=12))
def test_any_url_gives_an_address_or_an_error_without_the_password(scheme, rest):
    try:
        shown = repr(broker_address(load_settings({"mqtt": f"{scheme}user:hunter2@host{rest}"})))
    except UserError as error:
        shown = str(error)
    assert "hunter2" not in shown
