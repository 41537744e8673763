import json
import shutil

import numpy as np
import pytest
import torch

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.forms import derive_graph
from platewatch.deploy.inference.model_file import read_model
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.folder import read_mask
from platewatch.training.labelling.clusters import Cluster, Spot, read_clusters, write_clusters
from platewatch.training.labelling.teacher import upsample_along_colours
from tests.support.marks import long_training
from tests.support.running import platewatch, refusal
from tests.support.tensorrt_rules import broken_rules


def agreement(labelled, truth):
    pairs = zip(read_labelled_set(labelled).examples, read_labelled_set(truth).examples, strict=True)
    return np.mean([np.mean(read_mask(made.mask) == read_mask(true.mask)) for made, true in pairs])


def test_outline_follows_the_colours_not_the_patches():
    guide = torch.zeros(3, 32, 64)
    guide[2, :, 27:] = 200
    food = (torch.arange(8) >= 3).float().expand(4, 8)  # by patches the outline is at 24
    found = upsample_along_colours(torch.stack([1 - food, food]), guide).argmax(dim=0)
    assert found[16].argmax() in (26, 27)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeffMy clusters\r\n\r\n" + text.replace("\n", "\r\n,,\r\n").replace("name", " Name "),
        lambda text: text.replace("cluster,name,spots", "cluster;name;spots").replace('1,rice,"', '1;rice;"'),
    ],
)
def test_cluster_file_as_a_spreadsheet_saves_it(tmp_path, resave):
    photo, path = tmp_path / "=a, b@c.jpg", tmp_path / "clusters.csv"
    photo.touch()
    clusters = [Cluster([Spot(photo, 5, 99), Spot(photo, 0, 7)], "rice")]
    write_clusters(path, clusters, tmp_path)
    assert ',"=' not in path.read_text()
    path.write_text(resave(path.read_text()))
    assert read_clusters(path, tmp_path) == clusters


def test_spot_in_a_missing_photo_is_named(tmp_path):
    (tmp_path / "clusters.csv").write_text('name,spots\nrice,"gone.jpg@1,2"\n')
    with pytest.raises(UserError, match=r"gone\.jpg"):
        read_clusters(tmp_path / "clusters.csv", tmp_path)


def test_existing_masks_are_never_overwritten(own_set):
    assert "would overwrite" in refusal("label", own_set / "images", "--masks", own_set, "--out", own_set)


@pytest.mark.slow
@long_training
def test_teacher_learns_from_a_few_masks_and_exports(own_set, tmp_path):
    few = shutil.copytree(own_set, tmp_path / "few", ignore=shutil.ignore_patterns("2.*", "3.*"))
    platewatch(
        "label", own_set / "images", "--method", "teacher", "--masks", few, "--export", "--out", tmp_path / "out"
    )
    assert agreement(tmp_path / "out", own_set) > 0.9
    scores = platewatch("evaluate", tmp_path / "out" / "teacher.onnx", own_set, "--json", "--out", tmp_path).stdout
    assert json.loads(scores)["food_iou"] > 0.6
    assert (
        broken_rules(
            derive_graph(read_model(tmp_path / "out" / "teacher.onnx"), (512, 384), Backend.TENSORRT, Precision.FP16)
        )
        == []
    )


@pytest.mark.slow
@long_training
def test_teacher_learns_from_named_clusters(own_set, tmp_path):
    images, out = own_set / "images", tmp_path / "out"
    assert "needs examples" in refusal("label", images, "--out", out)
    platewatch("label", images, "--clusters", 24, "--like", "0.jpg@42,42", "--out", out)
    clusters = read_clusters(out / "clusters.csv", images)
    assert (len(clusters), (out / "clusters-0001.jpg").exists()) == (25, True)

    def name(cluster):
        masks = [read_mask(own_set / "masks" / f"{spot.photo.stem}.png") for spot in cluster.spots]
        votes = [
            m[s.y_percent * 160 // 100, s.x_percent * 192 // 100] for m, s in zip(masks, cluster.spots, strict=True)
        ]
        return ["Worktop", "bowl", "supper"][np.bincount(votes).argmax()]

    write_clusters(out / "clusters.csv", [Cluster(cluster.spots, name(cluster)) for cluster in clusters], images)
    platewatch("label", images, "--classes", own_set / "classes.json", "--out", out)
    assert agreement(out, own_set) > 0.8
