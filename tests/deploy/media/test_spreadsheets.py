import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from platewatch.deploy.errors import UserError
from platewatch.deploy.media.spreadsheets import read_table

COLUMNS = {"image": ["photo"], "tag": []}
CELL = st.text("ab é,;\"'=\n", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELL, CELL), max_size=4), st.sampled_from(",;\t"), st.booleans())
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, rows, separator, is_untidy):
    text = io.StringIO()
    above = [["Menu, week 1"], [], ["TAGS", " Photo ", "note"]] if is_untidy else [["tag", "image"]]
    csv.writer(text, delimiter=separator).writerows([*above, *rows, ["", ""]])
    (tmp_path / "table.csv").write_bytes(text.getvalue().encode("utf-8-sig" if is_untidy else "utf-8"))
    assert [(row["tag"], row["image"]) for row in read_table(tmp_path / "table.csv", COLUMNS)] == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b\n", "header row"),
        (b"image,tag 1,tag 2\n", "several columns"),
        (b"image,tag,Tag\n", "several columns"),
        ("image,tag\n\u00e9,b".encode("utf-16"), "UTF-8"),
        (b"image,tag\na,1,5", "line 2 has more"),
    ],
)
def test_bad_table(tmp_path, content, cause):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_table(tmp_path / "table.csv", COLUMNS)
