"""Opening USB, CSI, network and depth cameras."""

import re
import sys
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass

import cv2

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.cameras.addresses import parse_address
from platewatch.deploy.cameras.realsense import realsense_library, realsense_pictures
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.depth import Depth

WIDTH_PX, HEIGHT_PX, CSI_FPS = 1280, 720, 30
OPEN_TIMEOUT_MS, READ_TIMEOUT_MS = 8000, 2500  # FFmpeg's own are 30 s
BACKLOG_READ_WITHIN_S = 0.25
STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")

Pictures = Generator[tuple[Bgr, Depth | None], None, None]


@dataclass(frozen=True)
class Device:
    name: str  # safe to show
    advice: str
    pictures: Callable[[], Pictures]  # opens it, and reads until it fails


def device_named(source: str) -> Device | None:
    """None if the source is not a live one."""
    if source.isdecimal() or source.startswith(("/dev/video", "/dev/v4l/")):
        advice = "Check the cable, that no other program has it, and that this user is in the `video` group."
        return Device(f"camera {source}", advice, lambda: read_until_failure(_open_usb(source)))
    if realsense := re.fullmatch(r"realsense(?:://(\w*))?", source.strip(), re.I):
        library = realsense_library()
        advice = "Check the cable, the serial number, and that no other program has it."
        return Device(realsense[0], advice, lambda: realsense_pictures(library, realsense[1] or ""))
    if "://" not in source:
        return None
    address = parse_address(source)
    if address.scheme == "csi" and address.url.removeprefix("csi://").rstrip("/").isdecimal():
        if not has_gstreamer():
            raise UserError(
                "A CSI camera needs OpenCV with GStreamer, which the PyPI wheels lack. On a Jetson, uninstall "
                "opencv-python and opencv-python-headless so that the system's OpenCV is used."
            )
        advice = (
            "A new CSI camera must first be chosen in `sudo /opt/nvidia/jetson-io/jetson-io.py`, with a reboot. "
            "If it has been, check the ribbon cable, and run `sudo systemctl restart nvargus-daemon`."
        )
        return Device(
            address.name,
            advice,
            lambda: read_until_failure(cv2.VideoCapture(csi_pipeline(int(address.host)), cv2.CAP_GSTREAMER)),
        )
    if address.scheme not in STREAM_SCHEMES or not address.host:
        raise UserError(
            f"The source URL is not a camera's. Use csi://NUMBER, or a host with {', '.join(STREAM_SCHEMES)}."
        )
    return Device(
        address.name, "Check its address, path and login.", lambda: read_until_failure(_open_stream(address.url))
    )


def has_gstreamer() -> bool:
    return bool(re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()))


def csi_pipeline(sensor: int) -> str:
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! "
        f"video/x-raw(memory:NVMM),width={WIDTH_PX},height={HEIGHT_PX},framerate={CSI_FPS}/1 ! "
        "nvvidconv ! video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR ! "
        "appsink max-buffers=1 drop=true sync=false"
    )


def read_until_failure(capture: cv2.VideoCapture) -> Pictures:
    try:
        while (read := capture.read())[0]:
            yield read[1], None
    finally:
        capture.release()


def _open_usb(source: str) -> cv2.VideoCapture:
    api = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
    capture = cv2.VideoCapture(int(source), api) if source.isdecimal() else cv2.VideoCapture(source, api)
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # uncompressed 720p is often held to 10 fps
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, WIDTH_PX)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, HEIGHT_PX)
    return capture


def _open_stream(address: str) -> cv2.VideoCapture:
    options = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: OPEN_TIMEOUT_MS,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: READ_TIMEOUT_MS,
    }
    if hasattr(cv2, "CAP_PROP_N_THREADS"):  # Ubuntu 24.04's own OpenCV is too old for it
        options[cv2.CAP_PROP_N_THREADS] = 1  # each further thread of the decoder holds one frame back
    capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, [number for option in options.items() for number in option])
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    # Frames that came while it opened would pass for new ones.
    until_s = time.monotonic() + BACKLOG_READ_WITHIN_S
    while time.monotonic() < until_s and capture.grab():
        pass
    return capture
