"""Checks of the device, each with the fix for what it finds."""

import importlib.metadata
import platform
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from itertools import chain, islice

import cv2
import numpy as np
from paho.mqtt.client import MQTTv5

from platewatch.deploy.arrays import Size, size_of
from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.assets.demo import demo_frames
from platewatch.deploy.cameras.devices import has_gstreamer
from platewatch.deploy.cameras.sources import NO_CAMERA, open_source
from platewatch.deploy.clock import Clock
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend
from platewatch.deploy.inference.onnx_runtime import probe_onnxruntime
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.inference.tensorrt.libraries import NotInstalled, open_gpu
from platewatch.deploy.outputs.connection import ConnectionFailed, connected
from platewatch.deploy.outputs.embedded_broker import is_listening
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.placement import read_placement
from platewatch.deploy.station.settings import Settings

FRAMES_TRIED = 5


class Verdict(str, Enum):
    OK = "ok"
    NOTE = "note"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    text: str


Result = tuple[Verdict, str]


def is_jetson() -> bool:
    return "tegra" in platform.release()


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._frame = next(demo_frames())  # until the camera has given one of its own size
        self._can_run_models = True

    def examine(self, is_first: bool = True) -> Iterator[Finding]:
        """What holds for the whole device is checked with its first station only."""
        checks: dict[str, Callable[[], Result]] = {
            "versions": self._versions,
            "ONNX Runtime": self._onnx_runtime,
            "GStreamer": self._gstreamer,
            "camera": self._camera,
            "TensorRT": self._tensorrt,
            "engine": self._engine,
            "power mode": self._power_mode,
            "broker": self._broker,
            "clock": self._clock,
        }
        for name, check in checks.items():
            if not is_first and name not in ("camera", "engine", "broker"):
                continue
            try:
                yield Finding(name, *check())
            except UserError as error:
                yield Finding(name, Verdict.FAILED, str(error))

    def _versions(self) -> Result:
        return Verdict.OK, (
            f"platewatch {importlib.metadata.version('platewatch')}, Python {platform.python_version()}, "
            f"numpy {np.__version__}, OpenCV {cv2.__version__}"
        )

    def _onnx_runtime(self) -> Result:
        self._can_run_models = False
        version = probe_onnxruntime()
        self._can_run_models = True
        return Verdict.OK, version

    def _gstreamer(self) -> Result:
        if has_gstreamer():
            return Verdict.OK, "OpenCV has GStreamer."
        if not is_jetson():
            return Verdict.OK, "OpenCV has none, and only a Jetson's CSI camera needs it."
        return Verdict.NOTE, (
            "This OpenCV has none, so CSI cameras cannot be opened. Run `pip uninstall opencv-python "
            "opencv-python-headless` to uncover the system's."
        )

    def _camera(self) -> Result:
        if self._settings.source is None:
            return Verdict.NOTE, "No source is set, so the demo would play. Give --source or --config."
        if self._settings.source == NO_CAMERA:
            return Verdict.OK, "There is none: images come with requests."
        with open_source(self._settings.source, self._settings.fps, realtime=False) as source:
            self._frame = source.first_image
            frames = list(islice(source.frames, FRAMES_TRIED))
        read_placement(self._settings).require_fit(self._frame)
        if any(frame.fault for frame in frames):
            return Verdict.FAILED, f"The source {source.name} stopped after its first frame. Check its cable and power."
        return Verdict.OK, f"{source.name} gives frames of {self._frame.shape[1]}x{self._frame.shape[0]}."

    def _tensorrt(self) -> Result:
        if self._settings.backend is Backend.ONNXRUNTIME:
            return Verdict.OK, "It is not asked for."
        try:
            return Verdict.OK, open_gpu().identity
        except NotInstalled:
            if is_jetson() or self._settings.backend is Backend.TENSORRT:
                raise
            return (
                Verdict.NOTE,
                "It is not installed, so the CPU is used. With an NVIDIA GPU, run `pip install '.[gpu]'`.",
            )

    def _engine(self) -> Result:
        settings = self._settings
        with closing(Segmenter(settings.model, settings.backend, settings.precision)) as segmenter:
            image = segmenter.resize(self._frame)
            size: Size = size_of(image)
            engine = segmenter.engine_file(size)
            if not (engine or self._can_run_models):
                return Verdict.FAILED, "Without TensorRT, the model needs ONNX Runtime."
            if engine and not engine.exists():
                frame_size = f"{self._frame.shape[1]}x{self._frame.shape[0]}"
                own = {"--size": frame_size, "--precision": segmenter.precision.value}
                own |= {} if settings.model == STARTER_MODEL else {"--model": str(settings.model)}
                command = shlex.join(["platewatch", "engine", *chain(*own.items())])
                return (
                    Verdict.NOTE,
                    f"None is built, so the first start takes minutes. Run `{command}`, in the same way as this.",
                )
            segmenter.class_map(image)
            start_s = time.perf_counter()
            segmenter.class_map(image)
            spent_ms = 1000 * (time.perf_counter() - start_s)
            return Verdict.OK, f"{segmenter.description} takes {spent_ms:.1f} ms at {size[0]}x{size[1]}."

    def _power_mode(self) -> Result:
        program = shutil.which("nvpmodel") or shutil.which("/usr/sbin/nvpmodel")
        if program is None:
            return Verdict.OK, "Only a Jetson has one."
        answer = subprocess.run([program, "-q"], capture_output=True, text=True, check=False).stdout
        mode = next((line.partition(":")[2].strip() for line in answer.splitlines() if "Power Mode" in line), "unknown")
        if "MAXN" in mode:
            return Verdict.OK, mode
        return (
            Verdict.NOTE,
            f"It is {mode}. For full speed, find MAXN in /etc/nvpmodel.conf and run `sudo nvpmodel -m ID`.",
        )

    def _broker(self) -> Result:
        address = broker_address(self._settings)
        if address is None:
            return Verdict.OK, "MQTT is off."
        if self._settings.mqtt is None and not is_listening(address.port):
            return (
                Verdict.NOTE,
                f"None answers on {address}, so a trial one would be started. For real use, install Mosquitto.",
            )
        try:
            with connected(address, client_id="") as client:
                if client.protocol != MQTTv5:
                    return Verdict.NOTE, (
                        f"{address} has only MQTT 3.1.1, which reports neither denied events nor retained commands. "
                        "For real use, install Mosquitto."
                    )
                return Verdict.OK, f"{address} accepts the connection."
        except ConnectionFailed as error:
            return Verdict.FAILED, str(error)

    def _clock(self) -> Result:
        if Clock(is_live=True).is_set:
            return Verdict.OK, "The date is plausible."
        return (
            Verdict.NOTE,
            "The date is not set, so certificates cannot be checked. Run `sudo timedatectl set-ntp true`.",
        )
