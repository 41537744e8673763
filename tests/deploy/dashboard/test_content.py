import pytest

from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.dashboard.content import describe
from platewatch.deploy.dashboard.site import Site
from platewatch.deploy.meal.record import Cover
from platewatch.deploy.records.wording import COVERS
from platewatch.training.drawing.sprite import Canvas
from tests.support.player import eating
from tests.support.scenes import served, with_arm


def page_for(*scenes):
    player, board = eating(), Board("t")
    for shown in scenes:
        player.show(shown)
    board.show(player.outcome)
    return describe(board, Site([board]))


def test_page_names_the_cover():
    assert page_for(with_arm(served()))["words"] == "Cannot see: a hand is over the plate"


def test_every_cover_has_its_words():
    assert set(COVERS) == {cover.value for cover in Cover}


def test_page_says_how_to_get_colour_back():
    page = page_for(Canvas(served().image[..., [1, 1, 1]].copy(), served().labels))
    assert page["words"] == "Cannot see: the picture is without colour"
    assert "night mode" in page["notes"][0]


@pytest.mark.parametrize(
    ("lefts", "note"),
    [([0.2], "Check: much of the food went at once."), ([0.75, 0.6, 0.45, 1.0], "Note: more food was added.")],
)
def test_only_a_doubt_asks_for_a_check(lefts, note):
    assert note in page_for(*map(served, lefts))["notes"]
