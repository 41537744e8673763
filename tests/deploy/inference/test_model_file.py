import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import ResizeRule, read_model
from platewatch.training.datasets.class_list import STARTER_CLASSES
from tests.support.colour_model import write_colour_model


@given(st.integers(1, 8000), st.integers(1, 8000))
def test_any_frame_gets_an_input_near_the_budget_and_of_its_own_aspect(width, height):
    columns, rows = ResizeRule(width=512, height=384).input_size((width, height))
    assert (columns % 32, rows % 32) == (0, 0)
    assert 0.75 < columns * rows / (512 * 384) < 1.3
    if 1 / 8 <= width / height <= 8:
        assert columns / rows == pytest.approx(width / height, rel=0.04)


def test_starter_model_is_small_and_names_no_machine():
    model = read_model(STARTER_MODEL)
    assert model.info.classes == STARTER_CLASSES
    assert STARTER_MODEL.stat().st_size < 10_000_000
    assert b"site-packages" not in STARTER_MODEL.read_bytes()


def test_unused_outputs_are_pruned():
    model = read_model(STARTER_MODEL)
    assert [output.name for output in model.proto.graph.output] == ["classes", "confidence", "contour", "bite", "mass"]
    assert "Softmax" not in {node.op_type for node in model.graph_for((64, 64)).graph.node}


@pytest.mark.parametrize(
    ("metadata", "cause"), [({"format_version": 2}, "Upgrade"), ({"classes": []}, "damaged metadata")]
)
def test_bad_metadata(tmp_path, metadata, cause):
    with pytest.raises(UserError, match=cause):
        read_model(write_colour_model(tmp_path / "model.onnx", **metadata))


def test_plain_onnx_file_is_refused(tmp_path, colour_model):
    plain = onnx.load(colour_model)
    del plain.metadata_props[:]
    onnx.save(plain, tmp_path / "plain.onnx")
    with pytest.raises(UserError, match="no platewatch metadata"):
        read_model(tmp_path / "plain.onnx")
