"""Reading a table from a file as people really save it."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.cells import Mark, decimal_marks, file_mark, is_blank, looks_numeric, parse_numbers, parse_others
from sgm_jax.data.dates import LOOKS_LIKE_A_DATE
from sgm_jax.data.grids import MAX_CELL_CHARACTERS, excel_grid, text_grid
from sgm_jax.data.markers import Markers, markers_for
from sgm_jax.data.writing import FORMULA
from sgm_jax.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TOP_ROWS = 200
_THREADS = 2
"""Arrow works on columns side by side. Each thread holds a column's copies, so more would cost memory."""


def read(
    path: str | os.PathLike[str],
    *,
    date_format: str | None = None,
    decimal: Mark | None = None,
    missing: Markers = None,
) -> pd.DataFrame:
    """Reads delimited text (gzipped too), a workbook's fullest sheet, or Parquet.

    `date_format` and `decimal` settle what the file leaves ambiguous. Cells that hold a `missing` marker are kept as
    written. `.attrs["skipped"]` says what was left out.
    """
    file = Path(path)
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    if file.suffix.lower() in (".parquet", ".pq"):
        try:
            return pd.read_parquet(file)
        except ValueError as error:
            raise InputError(f"{file} is not a Parquet file that can be read: {error}") from None
    cells, delimiter, skipped = _columns_of(file)
    # A marker that is a number reads as one anyway.
    words = {name: [word for word in map(str, markers_for(missing, name)) if not _is_number(word)] for name in cells}

    def unmarked(name: str) -> pd.Series:
        return cells[name].mask(cells[name].isin(words[name]), "") if words[name] else cells[name]

    def parsed(name: str) -> pd.Series:
        text = unmarked(name)
        if marks[name] and not (is_blank(text.head(1)).all() and is_blank(text).all() and (text != "").any()):
            column = parse_numbers(text, marks[name], usual, delimiter)
        else:
            column = parse_others(_unguarded(text), date_format)
        text = cells.pop(name)  # which frees it
        if words[name] and (marked := text.isin(words[name])).any():
            column = (column if column.dtype == "str" else column.astype(object)).mask(marked, text)
        return column

    with ThreadPoolExecutor(_THREADS) as pool:
        marks = dict(zip(words, pool.map(lambda name: decimal_marks(unmarked(name)), words), strict=True))
        usual = decimal or file_mark(marks.values(), delimiter)
        frame = pd.DataFrame(dict(zip(words, pool.map(parsed, words), strict=True)), copy=False)
    frame.attrs["skipped"] = skipped
    return frame


def _columns_of(file: Path) -> tuple[dict[str, pd.Series], str, list[str]]:
    """The table's columns as text, its delimiter, and what was skipped."""
    grid, delimiter = (excel_grid(file), ",") if file.suffix.lower() in WORKBOOKS else text_grid(file)
    for place in grid:
        grid[place] = _tidy(grid[place])
    table, skipped = _table_in(grid, file)
    return dict(table.reset_index(drop=True).items()), delimiter, skipped


def _table_in(grid: pd.DataFrame, file: Path) -> tuple[pd.DataFrame, list[str]]:
    """The table without the titles, notes and empty rows and columns around it, and a list of what they were."""
    filled = (grid != "").to_numpy()
    if not filled.any():
        raise InputError(f"{file} is empty")
    if (longest := max(cells.str.len().max() for _, cells in grid.items())) > MAX_CELL_CHARACTERS:
        raise InputError(f"{file} has a cell of {longest:,} characters, and the limit is {MAX_CELL_CHARACTERS:,}")
    rows, counts = np.flatnonzero(filled.any(1)), filled.sum(1)
    usual = np.median(counts[rows[:_TOP_ROWS]])
    first = int(np.argmax(counts[rows] > usual / 2 if usual > 2 else counts[rows] >= usual))
    last = len(rows) - _notes_below(grid.iloc[rows[first:][-_TOP_ROWS:]])
    columns = filled[rows[first:last]].any(0)
    kept = rows[first:last]
    # A slice copies nothing.
    table = grid.loc[:, columns].iloc[kept if np.any(np.diff(kept) > 1) else slice(kept[0], kept[-1] + 1)]
    counted = {
        "row(s) above the header": first,
        "row(s) of notes or totals below the table": len(rows) - last,
        "empty row(s)": len(grid) - len(rows),
        "empty column(s)": int((~columns).sum()),
    }
    names = [""] * table.shape[1]
    if _has_header(table.head(_TOP_ROWS)):
        header, table = table.iloc[0].astype("str"), table.iloc[1:]
        alike = table[table.iloc[:, 0] == header.iloc[0]]
        repeats = alike.index[(alike == header).all(axis=1) & (table.shape[1] > 1)]
        counted["repeat(s) of the header"] = len(repeats)
        names, table = _unguarded(header).tolist(), table.drop(repeats) if len(repeats) else table
        if table.empty:
            raise InputError(f"{file} has a header and no rows")
        counted["row of units"] = int(_is_units(table.head(_TOP_ROWS)))
        table = table.iloc[counted["row of units"] :]
    table.columns = [name or f"column_{place}" for place, name in enumerate(names, 1)]
    if table.columns.has_duplicates:
        raise InputError(
            f"two columns of {file} are named {table.columns[table.columns.duplicated()][0]!r}; rename one"
        )
    return table, [f"{count:,} {what}" for what, count in counted.items() if count]


def _typed_columns(body: pd.DataFrame) -> list[Any]:
    """Those that hold numbers or dates."""
    filled = {place: cells[~is_blank(cells)] for place, cells in body.items()}
    return [place for place, cells in filled.items() if len(cells) and _is_typed(cells).mean() > 0.8]


def _is_typed(text: pd.Series) -> pd.Series:
    dated = text.str.contains(LOOKS_LIKE_A_DATE) & (text.str.count(r"\d") >= 3) & ~text.str.contains(r"[A-Za-z]{10}|_")
    return looks_numeric(text) | text.str.fullmatch(r"(?i)\d+|true|false") | dated


def _has_header(top: pd.DataFrame) -> bool:
    first, body = top.iloc[0].astype("str"), top.iloc[1:]
    typed = first[_typed_columns(body)]
    if typed.empty:
        return bool(np.mean([cell in body[place].to_numpy() for place, cell in first.items()]) < 0.5)
    if not (_is_typed(typed) | is_blank(typed)).all():
        return True
    # Years or positions as names count up by one, as a row of data hardly ever does.
    numbers = pd.to_numeric(typed[typed != ""], errors="coerce")
    return bool(len(numbers) > 2 and (numbers.diff().iloc[1:] == 1).all())


def _notes_below(bottom: pd.DataFrame) -> int:
    """How many last rows are a total, or a lone remark where a full row should be."""
    count, width = 0, (bottom != "").sum(axis=1).median()
    for _, row in bottom.iloc[:0:-1].head(10).iterrows():
        cells = row[row != ""]
        new = (bottom[cells.index[0]] == cells.iloc[0]).sum() == 1
        total = cells.iloc[0].lower().rstrip(":") in ("total", "totals", "grand total", "sum")
        if not (
            new
            and (
                total
                or (len(cells) == 1 and width > 2 and " " in cells.iloc[0] and not _is_typed(cells.astype("str")).any())
            )
        ):
            break
        count += 1
    return count


def _tidy(cells: pd.Series) -> pd.Series:
    """Text that looks the same is made the same."""
    text = cells.astype("str").fillna("")
    return (text if text.str.isascii().all() else text.str.normalize("NFC").str.replace("\u00a0", " ")).str.strip()


def _is_units(top: pd.DataFrame) -> bool:
    """Whether the first row has only words or dashes in the columns that are otherwise numbers."""
    cells = top.iloc[0][_typed_columns(top.iloc[1:])].astype("str") if len(top) > 2 else pd.Series([], dtype="str")
    elsewhere = top.iloc[0].drop(cells.index).astype("str")
    worded = (~is_blank(cells)).sum() > 1 or is_blank(elsewhere).all()
    return bool(len(cells) > 1 and worded and not _is_typed(cells).any())


def _unguarded(text: pd.Series) -> pd.Series:
    return text.str.replace(f"^'({FORMULA})", r"\1", regex=True)


def _is_number(text: str) -> bool:
    return bool(looks_numeric(pd.Series([text])).iloc[0])
