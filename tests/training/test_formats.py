import base64
import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from pycocotools import mask as rle

from platewatch.deploy.errors import UserError
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import NOT_FOOD, STARTER_CLASSES, STARTER_LABELS, UNLABELLED
from platewatch.training.datasets.folder import read_mask

WIDTH, HEIGHT = 40, 30
RICE, PLATE = [10, 8, 20, 8, 20, 16, 10, 16], [4, 4, 30, 4, 30, 24, 4, 24]
NAMES = np.full((HEIGHT, WIDTH), "background", object)
NAMES[4:24, 4:30], NAMES[8:16, 10:20] = "plate", "rice"
INDICES = ((NAMES != "background") * 1 + (NAMES == "rice")).astype(np.uint8)
COLOURS = np.array([(0, 0, 0), (10, 20, 30), (250, 50, 83)], np.uint8)


def save(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def coco(folder, rice=(RICE,), photo="train/a.JPG"):
    save(folder / photo, COLOURS[INDICES])
    categories = [(0, "meals", "none"), (7, "rice", "meals"), (3, "plate", "meals")]
    content = {
        "categories": [dict(zip(("id", "name", "supercategory"), each, strict=True)) for each in categories],
        "images": [{"id": 5, "file_name": "C:\\old\\place\\A.jpg", "width": WIDTH, "height": HEIGHT}],
        "annotations": [{"image_id": 5, "category_id": c, "segmentation": s} for c, s in ((7, rice), (3, [PLATE]))],
    }
    save(folder / "annotations" / "all.json", content)


def coco_compressed(folder):
    runs = rle.encode(np.asfortranarray(NAMES == "rice", np.uint8))
    coco(folder, runs | {"counts": runs["counts"].decode()})


def coco_runs(folder):
    changes = np.flatnonzero(np.diff((NAMES == "rice").T.ravel())) + 1
    coco(folder, {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *changes, NAMES.size]).tolist()})


def yolo(folder):
    save(folder / "data.yaml", "train: ../gone/images\nnames:\n  0: rice\n  1: plate\n")
    save(folder / "images" / "train" / "a.heic", COLOURS[INDICES])
    lines = [[n, *(np.reshape(points, (-1, 2)) / (WIDTH, HEIGHT)).ravel()] for n, points in enumerate((RICE, PLATE))]
    save(folder / "labels" / "train" / "a.txt", "\r\n\r\n".join(" ".join(map(str, line)) for line in lines))


def labelme(folder, **more):
    shapes = [
        {"label": "rice", "points": np.reshape(RICE, (-1, 2)).tolist()},
        {"label": "plate", "shape_type": "rectangle", "points": [[30, 24], [4, 4]]},
        {"label": "note", "shape_type": "point", "points": [[1, 1]]},
    ]
    save(folder / "a.png", INDICES.astype(np.uint16) * 20000)
    save(folder / "a.json", {"shapes": shapes, "imagePath": "..\\img\\renamed.png"} | more)


def labelme_embedded(folder):
    labelme(folder, imageData=base64.b64encode(cv2.imencode(".jpg", INDICES)[1]).decode())
    (folder / "a.png").unlink()


def cvat(folder, mask=COLOURS[INDICES]):
    save(
        folder / "labelmap.txt",
        "# label:color_rgb:parts:actions\nrice:250,50,83::\nbackground:0,0,0::\nplate:10,20,30::",
    )
    save(folder / "JPEGImages" / "a.jpg", INDICES)
    save(folder / "SegmentationClass" / "a.png", mask)


def voc_palette(folder):
    mask = Image.fromarray(INDICES)
    mask.putpalette(COLOURS.tobytes())
    cvat(folder, mask)


def own_folder(folder, mask=INDICES):
    save(folder / "classes.json", ["background", "plate", "rice"])
    save(folder / "Images" / "a.jpeg", INDICES)
    save(folder / "masks" / "A.PNG", mask)


def names_in(folder, **options):
    labelled = read_labelled_set(folder, **options)
    (example,) = labelled.examples
    return np.array([c.name for c in labelled.classes], object)[read_mask(example.mask)]


@pytest.mark.parametrize(
    "write",
    [
        *(coco, coco_compressed, coco_runs, yolo, labelme, labelme_embedded, cvat, voc_palette, own_folder),
        lambda folder: own_folder(folder, INDICES.astype(np.uint16)),
        lambda folder: own_folder(folder, np.dstack([INDICES] * 3)),
    ],
)
def test_every_format_gives_the_same_mask(tmp_path, write):
    write(folder := tmp_path / "export")
    for stray in (".DS_Store", "__MACOSX/a.jpg", "._a.json", "README.txt"):
        save(folder / stray, "stray")
    assert np.array_equal(names_in(folder), NAMES)
    assert len(read_labelled_set(folder).classes) == 3


@pytest.mark.parametrize("tool_followed_the_tag", [True, False])
def test_exif_rotation(tmp_path, tool_followed_the_tag):
    coco(tmp_path)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(tmp_path / "train/a.JPG", np.rot90(INDICES) if tool_followed_the_tag else INDICES, exif=exif)
    assert np.array_equal(
        names_in(tmp_path / "annotations/all.json"), np.rot90(NAMES, 0 if tool_followed_the_tag else -1)
    )


def test_renaming_merges_and_ignores(tmp_path):
    coco(tmp_path / "export")
    save(tmp_path / "names.csv", "From;To;Role\n\nRICE;starch;\nplate;Teller;Plate\n")
    labelled = read_labelled_set(tmp_path / "export", renaming=tmp_path / "names.csv")
    assert [(c.name, c.role.value) for c in labelled.classes[1:]] == [("starch", "food"), ("Teller", "plate")]
    save(tmp_path / "names.csv", "from,to\nplate,ignore\n*,supper\n")
    mask = read_mask(read_labelled_set(tmp_path / "export", renaming=tmp_path / "names.csv").examples[0].mask)
    assert np.array_equal(mask, np.array([0, UNLABELLED, 1])[INDICES])


def test_foodseg103_comes_in_the_starters_groups(tmp_path):
    save(tmp_path / "category_id.txt", "0\tbackground\n1\tchicken duck\n2\t French beans\n")
    for part in ("train", "test"):
        save(tmp_path / "Images" / "img_dir" / part / "1.jpg", INDICES)
        save(tmp_path / "Images" / "ann_dir" / part / "1.png", INDICES)
    labelled = read_labelled_set(tmp_path)
    assert (labelled.classes, len(labelled.examples)) == (STARTER_CLASSES, 2)
    expected = np.array([NOT_FOOD, STARTER_LABELS["protein"], STARTER_LABELS["vegetables"]])[INDICES]
    assert np.array_equal(read_mask(labelled.examples[0].mask), expected)


def test_all_problems_are_listed_and_can_be_skipped(tmp_path):
    yolo(folder := tmp_path / "export")
    for name, line in {"box": "0 .5 .5 .1 .1", "unknown": "9 0 0 1 0 1 1", "broken": "", "lost": ""}.items():
        save(folder / "labels" / "train" / f"{name}.txt", line)
        if name != "lost":
            save(folder / "images" / "train" / f"{name}.jpg", "no photo" if name == "broken" else INDICES)
    with pytest.raises(UserError, match=r"(?s)lost.*no such photo.*box but no outline.*broken.jpg cannot.*class 9"):
        read_labelled_set(folder)
    assert np.array_equal(names_in(folder, skips_problems=True), NAMES)


def test_unknown_colour(tmp_path):
    cvat(tmp_path, COLOURS[INDICES] + 1)
    with pytest.raises(UserError, match="colour 1,1,1"):
        read_labelled_set(tmp_path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.recursive(
        st.none() | st.integers(-5, 1200) | st.floats() | st.text("01o<a", max_size=6) | st.just([HEIGHT, WIDTH]),
        lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from(["size", "counts"]), inner),
    )
)
def test_any_coco_segmentation_gives_a_mask_or_a_clear_error(tmp_path, segmentation):
    coco(tmp_path / "export", segmentation)
    try:
        assert names_in(tmp_path / "export").shape == NAMES.shape
    except UserError as error:
        assert "all.json" in str(error)


def test_real_exports(data, tmp_path):
    sets = {name: read_labelled_set(data / "formats" / name) for name in ("coco", "labelme", "roboflow-yolo")}
    assert [len(labelled.examples) for labelled in sets.values()] == [6, 3, 9]
    for by_coco, by_labelme in zip(sets["coco"].examples, sets["labelme"].examples, strict=False):
        first, second = (read_mask(example.mask) > 0 for example in (by_coco, by_labelme))
        assert (first & second).sum() / (first | second).sum() > 0.95
    shutil.copytree(data / "formats" / "labelme", tmp_path / "bare", ignore=shutil.ignore_patterns("*.jpg"))
    assert len(read_labelled_set(tmp_path / "bare").examples) == 3


def index_masks(folder, mask=INDICES):
    save(folder / "images" / "train" / "a.jpg", INDICES)
    save(folder / "masks" / "train" / "a.png", mask)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.yaml", "masks_dir: masks\nnames:\n  0: background\n  1: plate\n  2: rice\n"),
        ("kitchen.yml", "names: [background, plate, rice]"),
        ("classes.txt", "background\nplate\nrice\n"),
    ],
)
def test_masks_take_the_classes_that_lie_beside_them(tmp_path, name, content):
    index_masks(tmp_path)
    save(tmp_path / name, content)
    assert np.array_equal(names_in(tmp_path), NAMES)
    save(tmp_path / "classes.json", ["background", "rice", "plate"])
    with pytest.raises(UserError, match="different classes"):
        read_labelled_set(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("masks/classes.json", '["background", "plate", "rice"]'),
        ("_classes.csv", "Pixel Value,Class"),
        ("obj.names", "rice"),
        ("data.yaml", "names: [background, rice]\nlabel_mapping: {2: 1}"),
    ],
)
def test_masks_with_classes_that_are_not_read_never_get_the_starters(tmp_path, name, content):
    index_masks(tmp_path)
    save(tmp_path / name, content)
    with pytest.raises(UserError, match="is not read"):
        read_labelled_set(tmp_path)


@pytest.mark.parametrize("opacity", [255, 128])
def test_erased_part_of_a_mask_is_background(tmp_path, opacity):
    index_masks(tmp_path, np.dstack([*[np.where(INDICES, INDICES, 2)] * 3, (INDICES > 0) * np.uint8(opacity)]))
    save(tmp_path / "classes.json", ["background", "plate", "rice"])
    assert np.array_equal(names_in(tmp_path), NAMES)


@pytest.mark.parametrize(
    "typed", ["white\u00a0rice", "White  Rice", "white\u200b rice", "white_rice", "\uff57hite rice"]
)
def test_renaming_goes_by_how_a_name_looks(tmp_path, typed):
    index_masks(tmp_path / "set")
    save(tmp_path / "set" / "classes.json", ["background", "plate", "white rice"])
    save(tmp_path / "names.csv", f"from,to\n{typed},boiled\u00a0starch\nplate,dish\n")
    classes = read_labelled_set(tmp_path / "set", renaming=tmp_path / "names.csv").classes
    assert [c.name for c in classes] == ["background", "dish", "boiled starch"]


def test_row_that_renames_nothing_is_named(tmp_path, capsys):
    coco(tmp_path / "set")
    save(tmp_path / "names.csv", "from,to\nrise,starch\nplate,dish\n")
    read_labelled_set(tmp_path / "set", renaming=tmp_path / "names.csv")
    assert "(rise), and none for: rice" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["cvat-for-images", "roboflow-png-masks", "rename-from-excel"])
def test_other_tools_exports_of_one_drawing(data, name):
    folder = data / "formats" / "drawn" / name
    is_renamed = (folder / "names.csv").exists()
    labelled = (
        read_labelled_set(folder / "set", renaming=folder / "names.csv") if is_renamed else read_labelled_set(folder)
    )
    shares = {each.name: labelled.pixels[label] / labelled.pixels.sum() for label, each in enumerate(labelled.classes)}
    names = ("féculents", "légumes") if is_renamed else ("rice", "carrot")
    assert [shares[name] for name in names] == pytest.approx([0.08, 0.04], abs=0.002)
    assert len(labelled.examples) == 3
