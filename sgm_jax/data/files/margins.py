"""Finding the table in a grid: its header, its rows and its columns, without the titles and notes around it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sgm_jax.data.files.delimited import too_many_cells
from sgm_jax.data.files.grids import TOP_ROWS, Grid
from sgm_jax.data.files.headers import Block, has_header, is_units
from sgm_jax.data.text.headings import topic_of
from sgm_jax.errors import InputError

_TOTALS = ("total", "totals", "grand total", "sum")
_REMARK = r"(?i)^[*#(©]|:|\d|^(?:source|note|end|page|generated|exported|printed|confidential)"
_MOST_NOTES = 10


@dataclass(frozen=True)
class TableRegion:
    rows: np.ndarray
    names: dict[int, str]
    """For each of the grid's columns that is in the table. Empty where it has none."""
    skipped: list[str]


def find_table(grid: Grid, text: pd.DataFrame, file: Path, header: bool | None) -> TableRegion:
    """`text` is the grid's, tidied."""
    filled = (text != "").to_numpy()
    if not filled.any():
        raise InputError(f"{file} is empty")
    rows = np.flatnonzero(filled.any(1))
    first, headed = _start(grid, text, rows[:TOP_ROWS], file, header)
    notes = _notes_below(_cells(text, rows[first:][-TOP_ROWS:]), grid.lines[rows[first:][-TOP_ROWS:]])
    counted = {
        "row(s) above the header": first,
        "row(s) of notes or totals below the table": notes,
        "empty row(s)": len(text) - len(rows),
    }
    rows = rows[first : len(rows) - notes]
    used = filled[rows].any(0)
    counted["empty column(s)"] = int((~used).sum())
    head, body = (int(rows[0]), rows[1:]) if headed else (None, rows)
    if text.shape[1] == 1 and grid.stored is None:
        # A line that isn't blank, such as "", is a missing cell.
        body = np.arange(rows[0] + headed, len(text))
        counted["empty row(s)"] = int(rows[0]) - first
    names = [""] * text.shape[1]
    if head is not None:
        names, repeats = text.iloc[head].tolist(), _repeats(text, head, body)
        counted["repeat(s) of the header"], body = len(repeats), np.delete(body, repeats)
        if len(body) == 0:
            raise InputError(f"{file} has a header and no rows")
        if _has_row_names(grid, text, head, body):
            names, used[0] = ["", *names[:-1]], True
        else:
            _require_no_overflow(grid, filled, body, grid.widths[head], file)
        counted["row of units"] = int(is_units(_cells(text, body[:TOP_ROWS])))
        body = body[counted["row of units"] :]
    elif (usual := _usual(grid.widths[body])) and (grid.widths[body] > usual).mean() < 0.2:
        _require_no_overflow(grid, filled, body, usual, file)
    _require_no_shift(grid, text, body, file)
    skipped = [f"{count:,} {what}" for what, count in counted.items() if count]
    return TableRegion(body, {int(place): names[place] for place in np.flatnonzero(used)}, skipped)


def _cells(text: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    return np.asarray(text.iloc[rows].to_numpy(object))


def _usual(widths: np.ndarray) -> int:
    return int(np.bincount(widths).argmax())


def _start(grid: Grid, text: pd.DataFrame, rows: np.ndarray, file: Path, header: bool | None) -> tuple[int, bool]:
    """Which of the rows is the table's first, and whether that is a header."""
    top = _cells(text, rows)
    block, full_width = Block(top), grid.widths[rows] == _usual(grid.widths[rows])
    first = _first_full_row(top, full_width)
    typed = block.typed_columns(slice(first + 1, None))
    first = _below_a_wide_title(block, first, typed)
    if all(re.fullmatch(r"column_\d+", cell) for cell in top[first]):  # as `write` gives a table that had none
        headed: bool | None = True
    else:
        headed = has_header(top[first:, (top[first:] != "").any(0)]) if header is None else header
    if headed is None:
        raise InputError(
            f"line {grid.lines[rows[first]]:,} of {file} could be a header or a row of data; "
            "say which with --header yes or --header no"
        )
    # pandas leaves an index's column unnamed, which makes a narrow table's header look like a title.
    unnamed_index = first > 0 and top[first - 1, 0] == "" and (top[first - 1, 1:] != "").all()
    if unnamed_index and header is not False and block.typed[first, typed].any():
        return first - 1, True
    # With no header, a row with many missing cells may come first.
    while first and not headed and full_width[first - 1] and _fits(block, first - 1, typed):
        first -= 1
    return first, headed


def _first_full_row(top: np.ndarray, full_width: np.ndarray) -> int:
    counts = (top != "").sum(1)
    usual = np.median(counts)
    full = counts > usual / 2 if usual > 2 else counts >= usual
    comments = np.array([cell.startswith("#") for cell in top[:, 0]]) & ~full_width
    return int(np.argmax(full & ~comments))


def _below_a_wide_title(block: Block, first: int, typed: np.ndarray) -> int:
    """A title may have several cells, but leaves gaps where the row of names below it has none."""
    cells = block.cells[first:, 1:]
    named = (cells[:5] != "") | (cells == "").all(0)
    below = first + int(named.all(1).argmax())
    are_names = typed.any() and block.words[below, typed].all() and not block.stands_for_a_number(below).any()
    return below if are_names else first


def _fits(block: Block, row: int, typed: np.ndarray) -> bool:
    if block.words[row, typed].any():
        return False
    words = block.words[row] & ~typed
    lengths = np.array([[len(cell.split()) for cell in cells] for cells in block.cells[row:, words]])
    remark = any(re.search(_REMARK, cell) for cell in block.cells[row, words])
    wordy = (lengths[0] > lengths[1:].max(0, initial=0)).any()
    return bool(block.typed[row, typed].any() or block.recurs(row).any() or not (remark or wordy))


def _notes_below(bottom: np.ndarray, lines: np.ndarray) -> int:
    """How many last rows are a total, or a lone remark where a full row should be."""
    count = 0
    while count < min(_MOST_NOTES, len(bottom) - 1):
        row = len(bottom) - 1 - count
        apart = np.diff(lines[max(0, row - 3) : row + 1]).max() > 1 and np.median(np.diff(lines)) == 1
        if not _is_note(bottom[: row + 1], bool(apart)):
            break
        count += 1
    return count


def _is_note(rows: np.ndarray, apart: bool) -> bool:
    """Whether the last of them is."""
    places = np.flatnonzero(rows[-1] != "")
    label, above = rows[-1, places[0]], rows[:-1, places[0]].tolist()
    if label in above:
        return False
    if label.lower().rstrip(":") in _TOTALS:
        # A company called Total has other words in its row, and numbers like the rest.
        block = Block(rows)
        return bool(block.words[-1].sum() == 1 or (block.numbers[-1] > np.fmax.reduce(block.numbers[:-1])).any())
    if len(places) > 1 or np.median((rows != "").sum(1)) <= 2:
        return False
    column = Block(rows[:, places])
    if not column.words[-1, 0] or column.typed_columns(slice(-1))[0] or not re.search(r"\w", label):
        return bool(column.words[-1, 0])
    if " " not in label:
        return False
    # A person of whom only the name is known looks like the names above.
    lengths = [len(cell.split()) for cell in above]
    like_others = lengths.count(len(label.split())) > len(above) / 10
    return apart or not like_others or bool(re.search(_REMARK, label))


def _repeats(text: pd.DataFrame, head: int, body: np.ndarray) -> np.ndarray:
    """Where in the body the header comes again, as in files that were joined."""
    names = text.iloc[head].to_numpy(object)
    if (names != "").sum() < 2 or not Block(names[None]).words.any():  # such a row could be data too
        return np.array([], int)
    place = int(np.argmax(names != ""))
    alike = np.flatnonzero((text[place] == names[place]).to_numpy()[body])
    return np.asarray(alike[(_cells(text, body[alike]) == names).all(1)])


def _has_row_names(grid: Grid, text: pd.DataFrame, head: int, body: np.ndarray) -> bool:
    """R's write.table gives each row a name of its own, and the header no cell above those."""
    width = grid.widths[head]
    if not (grid.widths[body] == width + 1).all() or (text[width].iloc[body] == "").all():
        return False
    names = text[0].iloc[body]
    if names.str.fullmatch(r"[-+]?[\d.,]+").all():  # row numbers, or else data under a header that lacks a name
        return bool(names.is_unique and names.str.fullmatch(r"[1-9]\d{0,8}").all())
    # A first name such as `country` or `patient` could as well be theirs, and the missing one another's.
    return bool(names.is_unique and topic_of(text[0].iloc[head]) in ("unknown", "quantity"))


def _require_no_overflow(grid: Grid, filled: np.ndarray, body: np.ndarray, width: int, file: Path) -> None:
    if (over := filled[body, width:].any(1)).any():
        row = body[over.argmax()]
        raise too_many_cells(file, grid.lines[row], grid.widths[row], width)


def _require_no_shift(grid: Grid, text: pd.DataFrame, body: np.ndarray, file: Path) -> None:
    """A row may lack its last, empty cells or have spare ones, so long as the rest are of their columns' types."""
    usual = _usual(grid.widths[body])
    regular, odd = body[grid.widths[body] == usual][:TOP_ROWS], body[grid.widths[body] != usual][:TOP_ROWS]
    if len(odd) == 0:
        return
    others, block = Block(_cells(text, regular)), Block(_cells(text, odd))
    numbers, words = others.typed.any(0) & ~others.words.any(0), others.words.any(0) & ~others.typed.any(0)
    misplaced = ((block.words & numbers) | (block.typed & words)).any(1)
    # A writer that leaves out empty last cells does so in every row.
    if len(odd) < len(body) / 20 and (text[min(usual, text.shape[1]) - 1].iloc[regular] == "").any():
        misplaced |= (grid.widths[odd] < usual) & (others.cells[:, usual - 1] != "").any()
    if misplaced.any() and (len(odd) < len(body) / 5 or misplaced.mean() > 0.5) and len(regular) > 2:
        row = odd[misplaced.argmax()]
        raise InputError(
            f"line {grid.lines[row]:,} of {file} has {grid.widths[row]:,} cells, where the others have {usual:,}, so "
            "they may be in the wrong columns; look for a missing or spare delimiter, quotation mark or line break"
        )
