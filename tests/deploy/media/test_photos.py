import numpy as np
import pytest
from PIL import Image

from platewatch.deploy.media.photos import read_photo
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
