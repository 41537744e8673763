"""Views of a table, rendered through a lens and from a pose that are known exactly."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from platewatch.calibration.board import SQUARE_MM, SQUARES, charuco, guessed_lens
from tests.support.colour_model import COLOURS_BGR

PX_PER_MM, TABLE_MM = 2, 1000


def at(x_mm, y_mm):
    """In the table's picture, whose middle is the origin."""
    return round((x_mm + TABLE_MM / 2) * PX_PER_MM), round((y_mm + TABLE_MM / 2) * PX_PER_MM)


def table(has_marks=True):
    picture = np.full((TABLE_MM * PX_PER_MM,) * 2 + (3,), COLOURS_BGR["table"], np.uint8)
    for x, y in np.random.default_rng(0).uniform(-420, 420, (260 * has_marks, 2)):
        cv2.rectangle(picture, at(x, y), at(x + 14, y + 9), (20, 25, 40), cv2.FILLED)
    return picture


def with_board(picture):
    width, height = (round(count * SQUARE_MM * PX_PER_MM) for count in SQUARES)
    left, top = at(-SQUARES[0] * SQUARE_MM / 2, -SQUARES[1] * SQUARE_MM / 2)
    picture[top - 30 : top + height + 30, left - 30 : left + width + 30] = 240
    picture[top : top + height, left : left + width] = charuco().generateImage((width, height))[..., None] * 0.85 + 20
    return picture


def with_plate(picture, foods=((0, 0, 50),), centre=(0, 0), plate_mm=260):
    """Each food is a disc: x, y and radius in mm from the plate's centre."""
    cv2.circle(picture, at(*centre), plate_mm * PX_PER_MM // 2, COLOURS_BGR["dish"], cv2.FILLED)
    for x, y, radius_mm in foods:
        cv2.circle(
            picture, at(centre[0] + x, centre[1] + y), round(radius_mm * PX_PER_MM), COLOURS_BGR["porridge"], cv2.FILLED
        )
    return picture


@dataclass(frozen=True)
class Camera:
    tilt_deg: float = 0
    turn_deg: float = 0
    looks_at: tuple = (0, 0)
    distance_mm: float = 520
    size: tuple = (960, 720)
    field_of_view_deg: float = 64
    k1: float = -0.12

    @cached_property
    def _pose(self):
        rotation = (
            cv2.Rodrigues(np.radians([-self.tilt_deg, 0, 0]))[0] @ cv2.Rodrigues(np.radians([0, 0, self.turn_deg]))[0]
        )
        return rotation, np.array([0, 0, self.distance_mm]) - rotation @ [*self.looks_at, 0]

    def pixels(self, points_mm):
        points = np.c_[points_mm, np.zeros(len(points_mm))]
        lens = guessed_lens(self.size, self.field_of_view_deg), np.array([self.k1, 0, 0, 0], float)
        return cv2.projectPoints(points, cv2.Rodrigues(self._pose[0])[0], self._pose[1], *lens)[0][:, 0]

    def view(self, picture):
        lens = guessed_lens(self.size, self.field_of_view_deg)
        seen = (
            np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in self.size))) - lens[:2, 2]
        ) / lens[0, 0]
        squares = wanted = (seen**2).sum(axis=2, keepdims=True)
        for _ in range(8):
            squares = wanted / (1 + self.k1 * squares) ** 2
        rays = seen / (1 + self.k1 * squares)
        on_table = cv2.perspectiveTransform(rays, np.linalg.inv(np.c_[self._pose[0][:, :2], self._pose[1]]))
        source = ((on_table + TABLE_MM / 2) * PX_PER_MM - 0.5).astype(np.float32)
        return cv2.remap(cv2.blur(picture, (3, 3)), source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def write_board_views(folder, camera):
    """The first lies on the table. For the others, moving the camera is the same as moving the board."""
    folder.mkdir()
    poses = [
        (25, 10, (90, 50)),
        (-25, 40, (-90, 40)),
        (30, 90, (60, -90)),
        (-20, -60, (-70, -70)),
        (10, 180, (110, -60)),
    ]
    others = [
        Camera(*pose, size=camera.size, field_of_view_deg=camera.field_of_view_deg, k1=camera.k1) for pose in poses
    ]
    board = with_board(table())
    for number, each in enumerate([camera, *others]):
        cv2.imwrite(str(folder / f"{number}.jpg"), each.view(board))
    return folder


def area_error(calibration, camera, centre_mm, radius_mm=40):
    turns = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    outline = camera.pixels(centre_mm + radius_mm * np.c_[np.cos(turns), np.sin(turns)])
    return cv2.contourArea(calibration.to_mm(outline, camera.size).astype(np.float32)) / (np.pi * radius_mm**2) - 1
