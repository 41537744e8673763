"""The project as it is installed: each way, in a new environment, away from the checkout."""

import os
import subprocess
import sys

import pytest

from tests.support.running import CHECKOUT, jetpack_python

pytestmark = pytest.mark.slow


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def new_environment(folder, python, *requirements):
    run(python, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", "--quiet", *requirements)
    return folder / "bin"


@pytest.mark.parametrize("way", ["wheel from the sdist", "git URL"])
def test_installed_demo_runs_without_torch_beside_a_users_own_modules(tmp_path, way):
    if way != "git URL":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT)
    requirement = f"git+{CHECKOUT.as_uri()}" if way == "git URL" else next(tmp_path.glob("*.whl"))
    programs = new_environment(tmp_path / "venv", sys.executable, requirement)
    for name in ("deploy", "calibration", "training"):
        assert not list((tmp_path / "venv").glob(f"lib/*/site-packages/{name}"))
        assert list((tmp_path / "venv").glob(f"lib/*/site-packages/platewatch/{name}/__init__.py"))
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
    tests = ["tests/deploy", "tests/calibration", "tests/platewatch", "--ignore-glob=*/test_real_photos.py"]
    assert " passed" in run(programs / "pytest", "-q", "-m", "not slow", *tests, cwd=CHECKOUT)
