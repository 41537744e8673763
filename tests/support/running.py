"""Running the commands as a user does."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
DATA = Path(os.environ.get("PLATEWATCH_DATA", CHECKOUT.parent / "shared" / "data"))
RUN_CAMERA = [sys.executable, str(CHECKOUT / "deploy" / "run_camera.py")]


def jetpack_python():
    """Python 3.10, or None."""
    pyenv = sorted((Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser() / "versions").glob("3.10*/bin/python"))
    return pyenv[-1] if pyenv else shutil.which("python3.10")


def platewatch(*arguments, check=True, timeout=550, **options):
    command = [sys.executable, "-m", "platewatch", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert not check or result.returncode == 0, result.stderr
    return result


def refusal(*arguments):
    """The one message of a command that must fail."""
    result = platewatch(*arguments, check=False)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert result.stderr.startswith("Error: "), result.stderr
    return result.stderr


def replay(source, *arguments):
    result = platewatch("run", "--source", source, "--mqtt", "off", "--jsonl", "-", *arguments)
    return [json.loads(line) for line in result.stdout.splitlines()]


def stored(folder, table="meals", name="journal.sqlite3"):
    with closing(sqlite3.connect(folder / name)) as database:
        return [json.loads(message) for (message,) in database.execute(f"SELECT message FROM {table} ORDER BY rowid")]
