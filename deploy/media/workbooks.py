"""Excel's workbooks, as the lines that it would save as CSV."""

import csv
import io
import warnings
import zipfile
from datetime import datetime, time
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.worksheet.worksheet import Worksheet

from platewatch.deploy.errors import UserError

MAX_UNPACKED_BYTES, MAX_CELLS = 64 << 20, 2_000_000


def sheets_as_csv(path: Path) -> dict[str, str]:
    """By name. Hidden sheets are left out."""
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file, warnings.catch_warnings():
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise UserError(f"{path} holds over {MAX_UNPACKED_BYTES >> 20} MB. Save the one sheet as CSV.")
            warnings.simplefilter("ignore")  # of styles and extensions, which do not matter here
            workbook = openpyxl.load_workbook(file, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError, OSError):
        raise UserError(f"{path} cannot be read as an Excel workbook. Save it as .xlsx or CSV.") from None
    return {sheet.title: _as_csv(sheet, path) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}


def _as_csv(sheet: Worksheet, path: Path) -> str:
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise UserError(f"The sheet {sheet.title!r} of {path} spans over {MAX_CELLS} cells. Save it as CSV.")
    rows = [list(map(_as_text, row)) for row in sheet.iter_rows(values_only=True)]
    for merged in sheet.merged_cells.ranges:  # a date beside several rows holds for each
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def _as_text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, float):  # four decimals cannot be taken for a mark between thousands
        return str(int(value)) if value.is_integer() else f"{value:.4f}"
    return "" if value is None else str(value)
