"""The worst error in area on a plate, on views rendered with known geometry: python -m benchmarks.geometry"""

import tempfile
from pathlib import Path

import cv2

from platewatch.calibration.camera import by_board, by_plate
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import console
from tests.support.colour_model import write_colour_model
from tests.support.geometry import Camera, area_error, table, with_plate, write_board_views

PLACES_MM = [(0, 0), (80, 0), (-80, 0), (0, 80), (0, -80)]
LENSES = {"as assumed": (70, 0), "64 degrees, barrel": (64, -0.12), "80 degrees, barrel": (80, -0.1)}

if __name__ == "__main__":
    console.quiet = True
    for name, (field_of_view_deg, k1) in LENSES.items():
        for tilt_deg in (0, 15, 30, 45):
            camera = Camera(tilt_deg, field_of_view_deg=field_of_view_deg, k1=k1)
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                cv2.imwrite(str(folder / "plate.jpg"), camera.view(with_plate(table())))
                viewer = Viewer(Segmenter(write_colour_model(folder / "stand-in.onnx")))
                board = by_board([str(write_board_views(folder / "views", camera))], 30, folder / "camera.json")
                plate = by_plate([str(folder / "plate.jpg")], viewer, 260, 70, folder / "camera.json")
            worst = [max(abs(area_error(each, camera, place)) for place in PLACES_MM) for each in (board, plate)]
            print(f"{name}, tilt {tilt_deg}: board {worst[0]:.1%}, plate {worst[1]:.1%}")
