"""The starter model, the recogniser, and the demo recording, which is a rendered scene."""

from pathlib import Path

STARTER_MODEL = Path(__file__).with_name("starter.onnx")
RECOGNISER = Path(__file__).with_name("recogniser.onnx")
DEMO_VIDEO = Path(__file__).with_name("demo.mp4")
