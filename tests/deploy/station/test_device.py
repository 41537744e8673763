"""Setting a device up: the installer with the system's commands stood in for, the service, and the doctor."""

import configparser
import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from platewatch.deploy.station.settings import load_settings, tomllib
from tests.support.brokers import free_port
from tests.support.running import CHECKOUT, platewatch

JETSON = CHECKOUT / "deploy" / "jetson"
NOTES_ITS_CALL = '#!/bin/sh\necho "${0##*/} $*" >>"$DESTDIR/calls"\n'
SYSTEM_PYTHON = """
case "$1" in
-m) mkdir -p "$4/bin"; for name in pip python platewatch; do cp "$DESTDIR/bin/nvcc" "$4/bin/$name"; done ;;
-) exec python3 - ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    (tmp_path / "bin").mkdir()
    scripts = dict.fromkeys(["apt-get", "nvcc", "useradd", "usermod", "chown", "systemctl", "systemd-run"], "")
    for name, body in (scripts | {"uname": "echo 5.15.148-tegra", "id": "echo 0", "python": SYSTEM_PYTHON}).items():
        (tmp_path / "bin" / name).write_text(NOTES_ITS_CALL + body)
        (tmp_path / "bin" / name).chmod(0o755)
    changes = {
        "DESTDIR": tmp_path,
        "SYSTEM_PYTHON": tmp_path / "bin" / "python",
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
    }
    return lambda *flags: subprocess.run(
        [JETSON / "install.sh", *flags], env=os.environ | changes, capture_output=True, text=True
    )


def test_install_writes_explicit_settings_and_never_overwrites_them(install, tmp_path):
    source, config = 'rtsp://admin:a"b\\$(c)@127.0.0.1/1', tmp_path / "etc" / "platewatch" / "station.toml"
    assert "name its camera" in install().stderr
    assert install("--source", source, "--station", "bed 4").returncode == 0
    settings = load_settings({}, config)
    assert (settings.source, settings.station, settings.backend.value) == (source, "bed 4", "tensorrt")
    assert (settings.mqtt.get_secret_value(), config.stat().st_mode & 0o007) == ("mqtt://127.0.0.1:1883", 0)
    calls = (tmp_path / "calls").read_text()
    assert all(
        call in calls
        for call in ("--system-site-packages", "g++ mosquitto", "[jetson,dashboard]", "systemctl enable platewatch")
    )
    doctor = next(call for call in calls.splitlines() if call.startswith("systemd-run"))
    assert all(
        part in doctor for part in ("User=platewatch", "ProtectHome=yes", "CACHE=/var/cache", "platewatch doctor")
    )
    assert "Watchdog" not in doctor
    assert "never overwritten" in install("--source", "0").stderr
    assert (install().returncode, load_settings({}, config).source) == (0, source)


def test_a_jetson_keeps_its_own_opencv_numpy_and_tensorrt():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    requirements = map(Requirement, project["dependencies"] + project["optional-dependencies"]["jetson"])
    wanted = [r for r in requirements if not r.marker or r.marker.evaluate({"platform_release": "5.15.148-tegra"})]
    assert not any("opencv" in r.name or "tensorrt" in r.name for r in wanted)
    assert not all("2.0" in r.specifier for r in wanted if r.name == "numpy")


def test_service_unit(tmp_path):
    unit = configparser.ConfigParser()
    unit.read(JETSON / "platewatch.service")
    assert (unit["Service"]["Type"], "WatchdogSec" in unit["Service"]) == ("notify", True)
    if shutil.which("systemd-analyze"):
        text = (JETSON / "platewatch.service").read_text().replace("/opt/platewatch/bin/platewatch", "/bin/true")
        (tmp_path / "platewatch.service").write_text(text)
        checked = subprocess.run(
            ["systemd-analyze", "verify", tmp_path / "platewatch.service"], capture_output=True, text=True
        )
        assert "platewatch.service" not in checked.stderr


def test_loop_feeds_the_watchdog(camera, start_station):
    name = f"platewatch-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + name)
        systemd.settimeout(20)
        start_station(camera.url, "off", env=os.environ | {"NOTIFY_SOCKET": "@" + name})
        assert [systemd.recv(99).split() for _ in range(2)] == [[b"READY=1", b"WATCHDOG=1"]] * 2


def verdicts(*flags):
    result = platewatch("doctor", "--json", "--backend", "onnxruntime", *flags, check=False)
    return result.returncode, {finding["check"]: finding for finding in json.loads(result.stdout)}


def test_doctor_passes_a_working_station(camera, mosquitto):
    code, found = verdicts("--source", camera.url, "--mqtt", mosquitto.url)
    assert (code, {found[check]["verdict"] for check in ("camera", "engine", "broker")}) == (0, {"ok"})
    assert "320x240" in found["camera"]["text"]


def test_doctor_names_every_fault_at_once(tmp_path, monkeypatch):
    (tmp_path / "nvpmodel").write_text("#!/bin/sh\nprintf 'NV Power Mode: 15W\\n0\\n'")
    (tmp_path / "nvpmodel").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    code, found = verdicts(
        "--source", "/dev/video99", "--mqtt", f"mqtt://127.0.0.1:{free_port()}", "--model", "gone.onnx"
    )
    assert (code, {check for check in found if found[check]["verdict"] == "failed"}) == (
        1,
        {"camera", "engine", "broker"},
    )
    assert ("15W" in found["power mode"]["text"], "`video` group" in found["camera"]["text"]) == (True, True)


def test_onnx_runtime_that_aborts_takes_nothing_with_it(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    subprocess.run([sys.executable, "-c", "import platewatch.deploy.station.device"], check=True)
    _, found = verdicts("--mqtt", "off")
    assert "every core online" in found["ONNX Runtime"]["text"]
    assert found["power mode"]["verdict"] == "ok"


def test_installer_never_repeats_a_url(install, tmp_path):
    url = "rtsp://admin:hunter2@127.0.0.1/1"
    for flags in ([url], [url, "x"], [f"--camera={url}"], ["--station", "--source", url]):
        result = install(*flags)
        assert result.returncode == 1
        assert "hunter2" not in result.stdout + result.stderr
    assert install(f"--source={url}").returncode == 0
    assert load_settings({}, tmp_path / "etc" / "platewatch" / "station.toml").source == url
