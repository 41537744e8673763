"""The starter model and the demo recording, which is a rendered scene."""

from pathlib import Path

STARTER_MODEL = Path(__file__).with_name("starter.onnx")
DEMO_VIDEO = Path(__file__).with_name("demo.mp4")
