"""Workbooks: which sheet to read, and how to write values that a cell can't hold as they are."""

import datetime as dt
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetMetadata, SheetTypeEnum, SheetVisibleEnum
lazy from xlsxwriter import Workbook

from sgm_jax.data.columns.names import require_width
from sgm_jax.data.files.grids import Grid, require_size
from sgm_jax.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_FIRST_DAY = dt.datetime(1900, 3, 1)
"""Before it, Excel's calendar has a day that never was, and then nothing."""
_NUMBER_FORMATS = {dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.date: "yyyy-mm-dd", dt.timedelta: "[h]:mm:ss"}


def has_sheet(path: Path, sheet: str) -> bool:
    if path.suffix.lower() not in WORKBOOKS or not path.is_file():
        return False
    with _opened(path) as book:
        return sheet in book.sheet_names


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        if is_zipfile(path):
            with ZipFile(path) as archive:
                require_size(path, sum(member.file_size for member in archive.infolist()))
        # From a stream, so that the contents tell the format, and not the extension.
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            yield book
    except (CalamineError, BadZipFile) as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from None


def workbook_grid(path: Path, sheet: str | None) -> Grid:
    """The named sheet, or else the visible one with the most filled cells."""
    with _opened(path) as book:
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        chosen = _fullest(path, book, sheets) if sheet is None else sheet
        if chosen not in [entry.name for entry in sheets]:
            raise InputError(f"{path} has no sheet {sheet!r}; it has {_listed(sheets)}")
        stored = pd.DataFrame([list(map(_value_of, row)) for row in _rows(book, chosen)], dtype=object)
    stored = stored.where(stored.notna(), "")
    stored = stored.loc[:, (stored != "").any()]
    require_width(stored.shape[1])
    stored = stored.set_axis(range(stored.shape[1]), axis=1)
    others = [entry for entry in sheets if entry.name != chosen]
    skipped = (f"sheet(s) {_listed(others)}; {chosen!r} was read, and --sheet picks another",) if others else ()
    widths = np.full(len(stored), stored.shape[1])
    return Grid(stored.astype("str"), np.arange(len(stored)) + 1, widths, stored=stored, skipped=skipped)


def _rows(book: CalamineWorkbook, sheet: str, from_the_corner: bool = True) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=not from_the_corner)


def _value_of(cell: Any) -> Any:
    """A worksheet has one type for all numbers, and one for dates with or without a time."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return dt.datetime.combine(cell, dt.time()) if type(cell) is dt.date else cell


def _fullest(path: Path, book: CalamineWorkbook, sheets: list[SheetMetadata]) -> str:
    def filled(name: str) -> int:
        return sum(len(row) - row.count("") for row in _rows(book, name, from_the_corner=False))

    if len(sheets) == 1 and sheets[0].visible == SheetVisibleEnum.Visible:
        return sheets[0].name
    sizes = {entry.name: filled(entry.name) for entry in sheets if entry.visible == SheetVisibleEnum.Visible}
    if not any(sizes.values()):
        raise InputError(f"every visible sheet of {path} is empty; name one of {_listed(sheets)} with --sheet")
    return max(sizes, key=lambda name: sizes[name])


def _listed(sheets: list[SheetMetadata]) -> str:
    return ", ".join(
        repr(entry.name) + ("" if entry.visible == SheetVisibleEnum.Visible else " (hidden)") for entry in sheets
    )


def write_workbook(frames: Iterable[pd.DataFrame], file: Path) -> None:
    # Put together in memory, so that no copy lies in the temporary folder and a full disk is a plain OSError.
    packed, rows = io.BytesIO(), 0
    book = Workbook(packed, {"in_memory": True, "use_zip64": True})
    sheet = book.add_worksheet("synthetic")
    styles = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _NUMBER_FORMATS.items()}
    for frame in frames:
        if rows + len(frame) > EXCEL_ROWS or frame.shape[1] > EXCEL_COLUMNS:
            limits = f"{EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns"
            raise InputError(f"a worksheet holds {limits}, and there are more; write .csv or .parquet")
        for place, (name, column) in enumerate(frame.items()):
            _write_text(sheet, 0, place, str(name), name)
            present = np.flatnonzero(column.notna())
            for row, cell in zip((rows + 1 + present).tolist(), _as_cells(column.iloc[present]), strict=True):
                if isinstance(cell, str):
                    _write_text(sheet, row, place, cell, name)
                else:
                    sheet.write(row, place, cell, styles.get(type(cell)))
        rows += len(frame)
    book.close()
    file.write_bytes(packed.getvalue())


def _write_text(sheet: Any, row: int, place: int, text: str, name: Any) -> None:
    if len(text) > EXCEL_CHARACTERS:
        raise InputError(
            f"column {name!r} has a cell of {len(text):,} characters, and a worksheet holds {EXCEL_CHARACTERS:,}; "
            "write .csv or .parquet"
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # which xlsxwriter would pass on as its own markup
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, place, text)


class _AllDigits(float):
    """xlsxwriter formats a number to 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _as_cells(column: pd.Series) -> list[Any]:
    """What a worksheet would change is written as text, and if a date is, so are the others in its column."""
    if column.dtype.kind == "f" and str(column.dtype).lower() != "float64":
        column = column.astype("str").astype(float)  # the decimals that single precision stands for
    values = column.tolist()
    cells = list(map(_as_cell, values))
    times = [row for row, value in enumerate(values) if isinstance(value, dt.date | dt.timedelta)]
    if any(isinstance(cells[row], str) for row in times):
        for row in times:
            cells[row] = str(values[row])
    return cells


def _as_cell(value: Any) -> Any:
    match value:
        case str() | bool():
            return value
        case float() if np.isfinite(value):
            return _AllDigits(value)
        case int() if abs(value) < 10**15:
            return value
        case Decimal() if value.is_finite() and Decimal(f"{float(value):.15g}") == value and abs(value) < 10**15:
            return float(value)
        case np.number() | np.bool_():
            return _as_cell(value.item())
        case dt.datetime():
            whole = value.microsecond == 0 and getattr(value, "nanosecond", 0) == 0
            if whole and value.tzinfo is None and value >= _FIRST_DAY and value.year < 10_000:
                return pd.Timestamp(value).to_pydatetime()
        case dt.date() if value >= _FIRST_DAY.date():
            return value
        case dt.timedelta() if value >= dt.timedelta(0) and not value % dt.timedelta(seconds=1):
            return dt.timedelta(seconds=value.total_seconds())
    return str(value)
