import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import trustme

from platewatch.deploy.outputs.embedded_broker import is_listening
from tests.support.brokers import MOSQUITTO, free_port, wait_until
from tests.support.colour_model import write_meal
from tests.support.running import CHECKOUT, platewatch, refusal, stored

PASSWORD = "s3cret:with/@odd#marks"


@pytest.fixture
def run(flat_meal, colour_model, tmp_path):
    return ["run", "--source", flat_meal, "--model", colour_model, "--state-dir", tmp_path]


@pytest.fixture
def password_config(tmp_path):
    if not shutil.which("mosquitto_passwd"):
        pytest.skip("Mosquitto is not installed")
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "kitchen", PASSWORD], check=True)
    return ["allow_anonymous false", f"password_file {tmp_path / 'users'}"]


@pytest.fixture
def tls_config(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, hosts in (("server", ["127.0.0.1", "127.0.0.2"]), ("client", ["station"])):
        authority.issue_cert(*hosts).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    return [f"cafile {tmp_path}/ca.pem", f"certfile {tmp_path}/server.pem", f"keyfile {tmp_path}/server.pem"]


@pytest.mark.parametrize("way", ["environment", "file"])
def test_password(new_mosquitto, password_config, run, tmp_path, monkeypatch, way):
    broker = new_mosquitto(*password_config).start()
    (tmp_path / "password").write_bytes(PASSWORD.encode() + b"\r\n")
    name, value = ("PASSWORD", PASSWORD) if way == "environment" else ("PASSWORD_FILE", tmp_path / "password")
    monkeypatch.setenv(f"PLATEWATCH_MQTT_{name}", str(value))
    result = platewatch(*run, "--mqtt", f"mqtt://kitchen@127.0.0.1:{broker.port}")
    assert (len(stored(tmp_path)), stored(tmp_path, "outbox")) == (1, [])
    assert PASSWORD not in result.stderr


def test_refused_login_stops_a_replay(new_mosquitto, password_config, run):
    broker = new_mosquitto(*password_config).start()
    message = refusal(*run, "--mqtt", f"mqtt://kitchen:hunter2@127.0.0.1:{broker.port}")
    assert "refused the login" in message
    assert "hunter2" not in message


def test_refused_login_does_not_stop_a_camera(new_mosquitto, password_config, camera, start_station, tmp_path):
    process = start_station(camera.url, new_mosquitto(*password_config).start().url, "--jsonl", tmp_path / "out")
    wait_until(lambda: "refused the login" in (tmp_path / "log").read_text() and (tmp_path / "out").read_text())
    assert process.poll() is None


def test_certificate_is_verified(new_mosquitto, tls_config, run, tmp_path, monkeypatch):
    port = new_mosquitto("allow_anonymous true", *tls_config).start().port
    assert "not trusted" in refusal(*run, "--mqtt", f"mqtts://127.0.0.1:{port}")
    assert "not trusted" in refusal(*run, "--mqtt", f"mqtts://localhost:{port}", "--mqtt-ca", tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))  # the system's trust store
    platewatch(*run, "--mqtt", f"mqtts://127.0.0.1:{port}")
    assert (len(stored(tmp_path)), stored(tmp_path, "outbox")) == (1, [])


@pytest.mark.parametrize("has_certificate", [True, False])
def test_client_certificate(new_mosquitto, tls_config, run, tmp_path, has_certificate):
    port = new_mosquitto("allow_anonymous true", "require_certificate true", *tls_config).start().port
    certificate = ["--mqtt-cert", tmp_path / "client.pem"] if has_certificate else []
    result = platewatch(*run, "--mqtt", f"mqtts://127.0.0.1:{port}", "--mqtt-ca", tmp_path / "ca.pem", *certificate)
    assert len(stored(tmp_path, "outbox")) == (0 if has_certificate else 3)
    assert ("certificate" in result.stderr) != has_certificate


def test_example_subscriber_on_another_address(
    new_mosquitto, password_config, tls_config, start_station, tmp_path, monkeypatch, cleanup
):
    """The set-up of docs/mqtt.md: a broker on an address of its own, with TLS and a login."""
    broker = new_mosquitto(*tls_config, *password_config, host="127.0.0.2").start()
    for name in ("MQTT_PASSWORD", "PLATEWATCH_MQTT_PASSWORD"):
        monkeypatch.setenv(name, PASSWORD)
    login = ["--host", broker.host, "--port", str(broker.port), "--ca", tmp_path / "ca.pem", "--username", "kitchen"]
    example = [sys.executable, CHECKOUT / "examples" / "feeding_subscriber.py", "t", "--one-meal", *login]
    robot = subprocess.Popen(example, stdout=subprocess.PIPE, text=True)
    cleanup.callback(robot.kill)
    assert robot.stdout.readline() == "wait: no word from the station\n"
    short = write_meal(tmp_path / "short.avi", [1, 0], 3)
    start_station(short, f"mqtts://kitchen@{broker.host}:{broker.port}", "--mqtt-ca", tmp_path / "ca.pem", "--realtime")
    said = robot.communicate(timeout=30)[0].splitlines()
    assert ("feed: 100% left" in said, said[-1]) == (True, "stop: the plate is empty")


@pytest.mark.slow
def test_the_manuals_broker_as_written(run, cleanup, password_config):
    """In a folder and on ports of its own, with certificates as plain as those of `man mosquitto-tls`."""
    if os.geteuid() or not shutil.which("openssl"):
        pytest.skip("needs root, for the broker to give up its rights, and openssl")
    folder, local, remote = Path(cleanup.enter_context(tempfile.TemporaryDirectory())), free_port(), free_port()
    folder.chmod(0o755)
    manual = (CHECKOUT / "docs" / "mqtt.md").read_text().replace("/etc/mosquitto", str(folder))
    config, commands = re.search(r"```\n(per_listener.*?)```.*?```sh\n(.*?)```", manual, re.S).groups()
    (folder / "conf").write_text(config.replace("1883", str(local)).replace("8883", f"{remote} 127.0.0.2"))
    certificates = """mkdir certs; cd certs
        openssl req -new -x509 -nodes -subj /CN=ca -extensions v3_ca -keyout ca.key -out ca.pem
        openssl req -new -nodes -subj /CN=broker -keyout server.key -out server.csr
        openssl x509 -req -in server.csr -CA ca.pem -CAkey ca.key -CAcreateserial -out server.pem \\
            -extfile <(echo subjectAltName=IP:127.0.0.2)"""
    subprocess.run(["bash", "-ec", certificates], cwd=folder, check=True)
    for user in ("kitchen", "table-1"):
        script = 'sudo() { "$@"; }; systemctl() { :; }\n' + commands.replace("kitchen", user)
        subprocess.run(["bash", "-ec", script], input=b"secret\nsecret\n", check=True)
    broker = subprocess.Popen([MOSQUITTO, "-c", folder / "conf"])
    cleanup.callback(broker.wait)
    cleanup.callback(broker.terminate)
    wait_until(lambda: is_listening(local))
    trusting = ["--mqtt-ca", folder / "certs" / "ca.pem"]
    for flags in ([f"mqtt://127.0.0.1:{local}"], [f"mqtts://kitchen:secret@127.0.0.2:{remote}", *trusting]):
        assert "out of reach" not in platewatch(*run, "--mqtt", *flags).stderr
    assert "refused the login" in refusal(*run, "--mqtt", f"mqtts://127.0.0.2:{remote}", *trusting)
