from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from platewatch.deploy.errors import UserError
from platewatch.deploy.menu.entries import read_entries

GROUPS = ["protein", "vegetables", "drink"]
TUESDAY = date(2027, 1, 5)


def entries_of(text, folder):
    (folder / "menu.csv").write_text(text, encoding="utf-8")
    return read_entries(folder / "menu.csv", GROUPS)


@pytest.mark.parametrize(
    "text",
    [
        "item,group,grams,kcal,protein_g\nFish  pie,protein,180,250.5,12",
        "Week 1\n\nDish;Food group;Portion (g);Calories;Protein (g)\n\nFish\u00a0pie;PROTEINS;180 g;250,5;12g\n;;;;",
    ],
)
def test_as_people_write_it(text, tmp_path):
    (entry,) = entries_of(text, tmp_path)
    assert (entry.name, entry.group) == ("Fish pie", "protein")
    assert entry.amounts == {"grams": 180, "kcal": 250.5, "protein_g": 12}


def test_title_that_starts_like_a_heading_is_no_header(tmp_path):
    assert [entry.name for entry in entries_of("Food for Tuesday, 5 January\nitem\nsoup", tmp_path)] == ["soup"]


@pytest.mark.parametrize("day", ["", "2027-01-05", "5.1.2027", "05.01.27", "Tue", "TUESDAY", "2027-01-05 00:00:00"])
def test_days(day, tmp_path):
    (entry,) = entries_of(f"item,date\nsoup,{day}", tmp_path)
    assert entry.is_served(TUESDAY, None)
    assert entry.is_served(date(2027, 1, 6), None) == (not day)


@pytest.mark.parametrize("days", [("5/1/2027", "13/1/2027"), ("1/5/2027", "1/13/2027")])
def test_one_plain_date_settles_the_order_of_the_others(days, tmp_path):
    assert entries_of("item,date\nsoup,{}\npie,{}".format(*days), tmp_path)[0].is_served(TUESDAY, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item\n", "0 items"),
        ("soup\npie", "header row"),
        ("item,kcal\n,100", "line 2 needs an `item`"),
        ("item,group\nsoup,starter", "protein, vegetables"),
        ("item,date\nsoup,5/1/2027", "either of two"),
        ("item,date\nsoup,2027-02-30", "YYYY-MM-DD"),
        ("item;kcal\nsoup;1,250", "plain number"),
        ("item,grams\nsoup,0.2 kg", "plain number"),
        ("item,grams\nsoup,-5", "plain number"),
        ("item,Energy (kJ)\nsoup,800", "not plainly `kcal`"),
        ("item,kcal per 100 g\nsoup,80", "not plainly `kcal`"),
    ],
)
def test_what_is_unclear_is_refused(text, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        entries_of(text, tmp_path)


@given(st.lists(st.text("0123456789,./- gk", max_size=12), min_size=3, max_size=3))
def test_any_cells_give_an_entry_or_a_message(tmp_path_factory, cells):
    try:
        (entry,) = entries_of("item;date;grams;kcal\nsoup;" + ";".join(cells), tmp_path_factory.getbasetemp())
    except UserError as error:
        assert "line 2" in str(error)
    else:
        assert all(amount is None or 0 <= amount <= 5000 for amount in entry.amounts.values())
