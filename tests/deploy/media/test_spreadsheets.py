import csv
import io
from datetime import datetime

import openpyxl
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
        (b"PK\x03\x04 cut short", "Excel workbook"),
        (b"image,tag\na,1,5", "line 2 has more"),
    ],
)
def test_bad_table(tmp_path, content, cause):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_table(tmp_path / "table.csv", COLUMNS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_in_any_usual_encoding(tmp_path, encoding):
    (tmp_path / "table.csv").write_bytes("Menu, week 1\r\nimage;tag\r\na;l\u00e9gumes \u20ac\r\n".encode(encoding))
    assert [row["tag"] for row in read_table(tmp_path / "table.csv", COLUMNS)] == ["l\u00e9gumes \u20ac"]


def test_workbook_with_a_title_numbers_dates_and_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes for the cook"])
    sheet = workbook.create_sheet("Week 1")
    for row in (["Menu, week 1"], ["Tag", "Photo"], [datetime(2027, 1, 5), 7.0], [None, 0.125]):
        sheet.append(row)
    sheet.merge_cells("A3:A4")
    workbook.save(path := tmp_path / "table.xlsx")
    assert [row.cells for row in read_table(path, COLUMNS)] == [
        {"tag": "2027-01-05", "image": n} for n in ("7", "0.1250")
    ]
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with pytest.raises(UserError, match="several sheets"):
        read_table(path, COLUMNS)
