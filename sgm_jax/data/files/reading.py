"""Reading a table from a file as people really save it."""

import datetime as dt
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.columns.markers import Markers, markers_for
from sgm_jax.data.files.delimited import text_grid
from sgm_jax.data.files.grids import Grid, require_cell_length, tidy
from sgm_jax.data.files.margins import find_table
from sgm_jax.data.files.parquet import read_parquet
from sgm_jax.data.files.workbooks import WORKBOOKS, workbook_grid
from sgm_jax.data.files.writing import unguarded
from sgm_jax.data.text.parsing import (
    BLANKS,
    Mark,
    decimal_marks,
    file_mark,
    is_blank,
    looks_numeric,
    parse_numbers,
    parse_others,
)
from sgm_jax.errors import InputError
from sgm_jax.runtime.settings import Checked

PARQUET = (".parquet", ".pq")
_THREADS = 2
"""Arrow works on columns side by side. Each thread holds a column's copies, so more would cost memory."""


@dataclass(frozen=True)
class Reading(Checked):
    """What the user says about a file."""

    date_format: str | None = None
    decimal: Mark | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Table:
    """A file's values, and how it wrote them."""

    frame: pd.DataFrame
    written: Mapping[str, pd.Series] = field(default_factory=dict)
    """Each column's cells as they stand: text or, in a workbook, objects. Parquet has only values."""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    """The decimal mark of each column of numbers that were text."""
    date_formats: Mapping[str, str] = field(default_factory=dict)
    delimiter: str = ","
    encoding: str | None = None
    """If the user named it."""


def read(
    path: str | os.PathLike[str],
    *,
    date_format: str | None = None,
    decimal: Mark | None = None,
    missing: Markers = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """Reads delimited text (gzipped too), a workbook's fullest visible sheet, or Parquet.

    `date_format`, `decimal`, `encoding`, `sheet` and `header` settle what the file leaves ambiguous. Cells that hold a
    `missing` marker are kept as written. `.attrs["skipped"]` says what was left out.
    """
    return read_table(Path(path), Reading(date_format, decimal, encoding, sheet, header), missing).frame


def read_table(file: Path, reading: Reading, missing: Markers = None, like: Table | None = None) -> Table:
    """What neither the user nor the file settles is taken to be as in `like`."""
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    if reading.sheet is not None and file.suffix.lower() not in WORKBOOKS:
        raise InputError(f"{file} is not a workbook, so it has no sheet {reading.sheet!r}")
    if file.suffix.lower() in PARQUET:
        frame = read_parquet(file)
        frame.attrs["skipped"] = []
        return Table(frame)
    if file.suffix.lower() in WORKBOOKS:
        grid = workbook_grid(file, reading.sheet)
    else:
        grid = text_grid(file, reading.encoding, reading.decimal, like.encoding if like else None)
    columns, skipped = _columns_in(grid, file, reading.header, missing)
    with ThreadPoolExecutor(_THREADS) as pool:
        marks = dict(zip(columns, pool.map(lambda column: decimal_marks(column.text), columns.values()), strict=True))
        usual = reading.decimal or file_mark(marks.values(), grid.delimiter)

        def parsed(name: str) -> tuple[pd.Series, Mark | None, str | None]:
            mark = usual or (like.marks.get(name) if like and like.delimiter != "," else None)
            date_format = reading.date_format or (like.date_formats.get(name) if like else None)
            return _parsed(columns[name], marks[name], mark, date_format, grid)

        results = dict(zip(columns, pool.map(parsed, columns), strict=True))
    frame = pd.DataFrame({name: values for name, (values, _, _) in results.items()}, copy=False)
    frame.attrs["skipped"] = skipped
    return Table(
        frame,
        {name: column.written for name, column in columns.items()},
        {name: mark for name, (_, mark, _) in results.items() if mark},
        {name: form for name, (_, _, form) in results.items() if form},
        grid.delimiter,
        reading.encoding,
    )


@dataclass(frozen=True)
class _Column:
    written: pd.Series
    tidied: pd.Series
    marked: np.ndarray
    """Which cells hold a missing marker."""
    numbers: np.ndarray
    """Which cells a workbook stores as numbers, so that no spelling comes into it."""

    @property
    def text(self) -> pd.Series:
        """The cells that are left to be made sense of."""
        settled = self.marked | self.numbers
        return self.tidied.mask(settled, "") if settled.any() else self.tidied


def _columns_in(grid: Grid, file: Path, header: bool | None, missing: Markers) -> tuple[dict[str, _Column], list[str]]:
    text = pd.DataFrame({place: tidy(cells) for place, cells in grid.written.items()}, copy=False)
    require_cell_length(file, max((cells.str.len().max() for _, cells in text.items()), default=0))
    region = find_table(grid, text, file, header)
    # A slice copies nothing.
    rows: Any = region.rows if np.any(np.diff(region.rows) > 1) else slice(region.rows[0], region.rows[-1] + 1)
    names = pd.Series(list(region.names.values()), dtype="str")
    names = unguarded(names) if grid.stored is None else names
    columns: dict[str, _Column] = {}
    for number, (place, name) in enumerate(zip(region.names, names, strict=True), 1):
        name = name or f"column_{number}"
        if name in columns:
            raise InputError(f"two columns of {file} are named {name!r}; rename one")
        written = (grid.written if grid.stored is None else grid.stored)[place].iloc[rows].reset_index(drop=True)
        tidied = text[place].iloc[rows].reset_index(drop=True).rename(name)
        # A marker that is a number reads as one anyway.
        words = [word for word in map(str, markers_for(missing, name)) if not looks_numeric(pd.Series([word]))[0]]
        marked = tidied.isin(words).to_numpy() if words else np.zeros(len(tidied), bool)
        columns[name] = _Column(written, tidied, marked, _stored_numbers(written))
    return columns, [*region.skipped, *grid.skipped]


def _stored_numbers(written: pd.Series) -> np.ndarray:
    if written.dtype != object:
        return np.zeros(len(written), bool)
    numbers = np.array([type(cell) in (int, float) for cell in written.tolist()])
    # Long whole numbers that aren't round are codes, as they are in a text file.
    codes = [type(cell) is int and 10**15 <= cell < 2**53 and cell % 10**4 > 0 for cell in written[numbers].head(100)]
    return numbers & (sum(codes) <= 0.9 * len(codes))


def _parsed(
    column: _Column, marks: set[Mark], usual: Mark | None, date_format: str | None, grid: Grid
) -> tuple[pd.Series, Mark | None, str | None]:
    """The values, with their decimal mark or their dates' format."""
    text, mark, found = column.text, None, None
    only_blanks = text.iloc[0].lower() in BLANKS and is_blank(text).all() and (text != "").any()
    if marks and (column.numbers.any() or not only_blanks):
        values = parse_numbers(text, marks, usual, grid.delimiter)
        mark = next(iter(marks)) if len(marks) == 1 else usual or "."
        if column.numbers.any():
            values = _with_stored_numbers(values, column)
    elif grid.stored is not None and _are_durations(column.written[text != ""]):
        values = pd.to_timedelta(column.written.mask(text == ""))
    else:
        text = column.tidied.mask(column.marked, "")
        values, found = parse_others(unguarded(text) if grid.stored is None else text, date_format)
    if column.marked.any():
        values = (values if values.dtype == "str" else values.astype(object)).mask(column.marked, column.tidied)
    return values, mark, found


def _with_stored_numbers(spelt: pd.Series, column: _Column) -> pd.Series:
    values = spelt.to_numpy(float, na_value=np.nan, copy=True)
    values[column.numbers] = column.written[column.numbers]
    present = values[~np.isnan(values)]
    if (np.abs(present) >= 2**53).any() or (present % 1).any():
        return pd.Series(values)
    return pd.Series(values).astype("Int64" if len(present) < len(values) else "int64")


def _are_durations(cells: pd.Series) -> bool:
    return len(cells) > 0 and all(isinstance(cell, dt.timedelta) for cell in cells)
