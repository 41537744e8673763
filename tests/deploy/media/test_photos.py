import re

import numpy as np
import pytest
from PIL import Image

from platewatch.deploy.media.photos import list_photos, photos_under, read_photo
from platewatch.deploy.media.pictures import enlarge

UPRIGHT = np.zeros((48, 64, 3), np.uint8)
UPRIGHT[:24, :32] = 200


def turned_with_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(UPRIGHT)).save(path, exif=exif)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.JPG", turned_with_exif),
        ("a.avif", Image.fromarray(UPRIGHT).save),
        ("a.jfif", turned_with_exif),
        ("a.heic", Image.fromarray(UPRIGHT).save),
        ("grey.png", Image.fromarray(UPRIGHT[..., 0]).save),
        ("deep.png", Image.fromarray(UPRIGHT[..., 0].astype(np.uint16) * 257).save),
        ("palette.png", Image.fromarray(UPRIGHT).quantize(4).save),
        ("cmyk.jpg", Image.fromarray(UPRIGHT).convert("CMYK").save),
    ],
)
def test_photo_reads_the_same_however_it_was_saved(tmp_path, name, save):
    save(tmp_path / name)
    assert np.abs(read_photo(tmp_path / name).astype(int) - UPRIGHT).mean() < 3


def test_enlarging_keeps_a_small_piece_and_invents_no_class():
    class_map = np.full((20, 20), 1, np.uint8)
    class_map[8:10, 8:10] = 9
    large = enlarge(class_map, (400, 400))
    assert set(np.unique(large)) == {1, 9}
    assert (large == 9).mean() == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_not_seen(tmp_path, mode):
    image = Image.fromarray(np.dstack([np.full_like(UPRIGHT, 200), 255 * (UPRIGHT[..., 0] > 0).astype(np.uint8)]))
    (image.quantize(2) if mode == "P" else image.convert(mode)).save(tmp_path / "a.png")
    assert np.array_equal(read_photo(tmp_path / "a.png"), UPRIGHT)


@pytest.mark.parametrize(
    "stems",
    [
        "0 0.05 0.25 0.5 0.75 1 1.25 1.5 10.0",
        "t=0,25s t=0,5s t=2s",
        "0.25 0.50 1.00",
        "1700000000.125 1700000000.5",
        "clip1.8 clip1.9 clip1.10 clip1.11 clip2.1",
        "2026.1.9 2026.1.12 2026.2.1",
        "frame2 frame10",
    ],
)
def test_counting_order(tmp_path, stems):
    for stem in stems.split():
        (tmp_path / f"{stem}.jpg").touch()
    assert [photo.stem for photo in list_photos(tmp_path)] == stems.split()


def test_no_picture_is_passed_over_without_a_word(tmp_path, capsys):
    (tmp_path / "monday").mkdir()
    (tmp_path / "monday" / "up").symlink_to(tmp_path)
    for name in ("a.jfif", "b.avif", "c.DNG", "notes.txt", "monday/d.jpg"):
        (tmp_path / name).touch()
    assert [photo.stem for photo in list_photos(tmp_path)] == ["a", "b"]
    assert re.findall(r"c\.DNG|monday|notes", capsys.readouterr().err) == ["c.DNG", "monday"]
    assert [photo.stem for photo in photos_under(tmp_path)] == ["a", "b", "d"]
