"""Everything that runs on the device. Needs no PyTorch."""

import os

# These are read once, when the library loads, so they are set before any module here imports one.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# FFmpeg and OpenCV would print camera URLs, passwords included; our own errors name the cause.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
# Otherwise streams are opened one at a time, and a camera that hangs holds up all the others.
os.environ.setdefault("OPENCV_FFMPEG_IS_THREAD_SAFE", "1")
# The first is OpenCV's own default. The second stops FFmpeg from watching seconds of a stream to learn its frame rate.
os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_flags;prefer_tcp|fpsprobesize;0")
