from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from platewatch.deploy.errors import UserError
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.settings import load_settings, secret_from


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


@pytest.mark.parametrize("key", ["record", "jsonl", "calibration", "mask", "mqtt_ca", "mqtt_cert", "mqtt_key"])
def test_off_is_not_a_path(tmp_path, monkeypatch, key):
    monkeypatch.setenv(f"PLATEWATCH_{key.upper()}", "somewhere")
    for word in ("off", " OFF", "none", "false", "no", "", False, Path("off")):
        assert getattr(load_settings({key: word}), key) is None
    with pytest.raises(UserError, match="name a file or folder"):
        load_settings({key: "on"})


def test_one_station_can_switch_a_shared_setting_off():
    settings = load_settings({"mask": "fork.png", "stations": {"a": {"mask": "off"}, "b": {}}})
    assert [station.mask for station in settings.of_each_station()] == [None, Path("fork.png")]


def test_journal_is_not_kept_in_a_folder_named_off():
    with pytest.raises(UserError, match="cannot be switched"):
        load_settings({"state_dir": "off"})


@pytest.mark.parametrize("content", ["", "\n", " \t\r\n", "\ufeff", "\u00a0\u200b"])
def test_blank_password_is_refused(tmp_path, content):
    (tmp_path / "password").write_text(content)
    with pytest.raises(UserError, match="is empty"):
        secret_from(SecretStr("hunter2"), tmp_path / "password")
    with pytest.raises(UserError, match="is empty"):
        secret_from(SecretStr(content), None)
    with pytest.raises(UserError, match="is empty"):
        broker_address(load_settings({"mqtt": "mqtt://a@localhost", "mqtt_password_file": tmp_path / "password"}))


def test_empty_dashboard_password_in_the_environment_is_refused(monkeypatch):
    monkeypatch.setenv("PLATEWATCH_DASHBOARD_PASSWORD", "")
    with pytest.raises(UserError, match="is empty"):
        secret_from(load_settings({}).dashboard_password, None)


@pytest.mark.parametrize("key", ["record", "jsonl", "state_dir", "model", "mask"])
def test_url_is_not_a_path(key):
    with pytest.raises(UserError, match="not a URL") as refusal:
        load_settings({key: "rtsp://admin:hunter2@127.0.0.1/live"})
    assert "hunter2" not in str(refusal.value)
