"""An Intel RealSense camera, with its depth aligned to its colour."""

import importlib
import logging
from collections.abc import Generator
from typing import Any

import numpy as np

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.errors import UserError, require_extra
from platewatch.deploy.media.depth import Depth, Intrinsics

WIDTH_PX, HEIGHT_PX, FPS = 640, 480, 30  # of both streams
READ_TIMEOUT_MS = 2500

log = logging.getLogger(__name__)


def realsense_library() -> Any:
    require_extra("realsense", "pyrealsense2")
    try:
        return importlib.import_module("pyrealsense2")
    except ImportError as error:
        raise UserError(f"pyrealsense2 cannot be loaded ({error}). Install libusb-1.0-0.") from None


def realsense_pictures(rs: Any, serial: str) -> Generator[tuple[Bgr, Depth], None, None]:
    """Until it fails. With no serial number, of the first camera that is found."""
    config, to_colour = rs.config(), rs.align(rs.stream.color)
    if serial:
        config.enable_device(serial)
    config.enable_stream(rs.stream.color, WIDTH_PX, HEIGHT_PX, rs.format.bgr8, FPS)
    config.enable_stream(rs.stream.depth, WIDTH_PX, HEIGHT_PX, rs.format.z16, FPS)
    try:
        pipeline = rs.pipeline()
        pipeline.start(config)
        try:
            while True:
                frames = to_colour.process(pipeline.wait_for_frames(READ_TIMEOUT_MS))
                if (colour := frames.get_color_frame()) and (depth := frames.get_depth_frame()):
                    yield _picture(colour, depth)
        finally:
            pipeline.stop()
    except RuntimeError as error:
        log.debug("The RealSense failed: %s", error)


def _picture(colour: Any, depth: Any) -> tuple[Bgr, Depth]:
    """Copies, since the library has only a few buffers. A step of depth is 1 mm on most models, and 0.1 on a D405."""
    lens = colour.profile.as_video_stream_profile().get_intrinsics()
    mm = np.asanyarray(depth.get_data()) * np.float32(1000 * depth.get_units())
    return np.array(colour.get_data()), Depth(mm, Intrinsics(lens.fx, lens.fy, lens.ppx, lens.ppy))
