"""The project as it is installed: each way, in a new environment, away from the checkout."""

import os
import subprocess
import sys

import pytest

from tests.support.running import CHECKOUT, jetpack_python

pytestmark = pytest.mark.slow

# Every part of the device's code once. The rest repeats it in further cases, which do not depend on the versions.
ON_JETPACK = """
    calibration/test_camera.py calibration/test_int8.py::test_from_a_camera
    deploy/cameras/test_sources.py deploy/dashboard/test_server.py deploy/explain deploy/inference deploy/media
    deploy/meal/test_comparison.py deploy/meal/test_measuring.py deploy/meal/test_naming.py
    deploy/meal/test_on_request.py deploy/meal/test_tracker.py deploy/menu/test_entries.py deploy/menu/test_menu.py
    deploy/outputs/test_embedded_broker.py deploy/outputs/test_mqtt.py deploy/perception deploy/records
    deploy/station/test_pipeline.py deploy/station/test_requests.py deploy/station/test_settings.py
    platewatch/test_monitor.py platewatch/test_photo_commands.py::test_segment
""".split()


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def new_environment(folder, python, *requirements):
    run(python, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", "--quiet", *requirements)
    return folder / "bin"


def assert_one_name(site):
    for name in ("deploy", "calibration", "training"):
        assert ((site / name).exists(), (site / "platewatch" / name / "__init__.py").exists()) == (False, True)
    assert (site / "platewatch" / "py.typed").exists()


def test_install_from_a_git_url(tmp_path):
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, f"git+{CHECKOUT.as_uri()}")
    assert_one_name(tmp_path)


def test_wheel_from_the_sdist_runs_without_torch_beside_a_users_own_modules(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT)
    programs = new_environment(tmp_path / "venv", sys.executable, next(tmp_path.glob("*.whl")))
    assert_one_name(next(tmp_path.glob("venv/lib/*/site-packages")))
    for name in ("deploy", "calibration", "training"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own module ran')")
    demo = [programs / "python", "-m", "platewatch", "run", "--no-realtime", "--mqtt", "off"]
    assert "empty, 0% left" in run(*demo, cwd=tmp_path)
    assert "torch" not in run(programs / "pip", "list")


def test_runtime_on_jetpack_6s_python_numpy_and_opencv(tmp_path):
    python = jetpack_python()
    if not python:
        pytest.skip("Python 3.10 is not installed")
    versions = ["numpy<2", "opencv-python-headless==4.8.*", "pytest", "hypothesis", "psutil", "trustme"]
    programs = new_environment(tmp_path / "venv", python, f"{CHECKOUT}[dashboard]", *versions)
    assert " passed" in run(programs / "pytest", "-q", "-m", "not slow", *ON_JETPACK, cwd=CHECKOUT / "tests")
