"""From lines to rows, where a quotation mark may open a quoted cell or be a character like any other.

A CSV parser takes every leading mark for an opening one, and reads on to the next mark however many rows away that is.
So the few lines that don't close their own quotes are settled here first.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

_INSIDE = '(?:[^"]|"")*'
_NUMBER = re.compile(r"\s*[-+]?\.?\d[\d.,:/ -]*")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    """A space stands for any run of spaces."""

    @cached_property
    def _pad(self) -> str:
        return "" if self.delimiter == " " else " *"

    @cached_property
    def whole_row(self) -> str:
        """A pattern for a row in which each cell is properly quoted, or doesn't start with a mark."""
        others = f"[^{self.delimiter}]*"
        cell = f'{self._pad}(?:"{_INSIDE}"{self._pad}|[^ "{self.delimiter}]{others})?'
        return f"{cell}(?:[{self.delimiter}]{cell})*[\r\n]*"

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        doubled, escaped = f"{_INSIDE}+", r'(?:[^"\\]|\\.)*+'
        end = " ++" if self.delimiter == " " else f"[{self.delimiter}]"
        return re.compile(f'(?: *+"(?:({doubled})|({escaped}))"{self._pad}|([^{self.delimiter}]*+)){end}', re.DOTALL)

    def split(self, row: str) -> list[str]:
        """A mark that doesn't enclose a whole cell is kept as a character."""
        found = self._cell.findall((row.strip() if self.delimiter == " " else row) + self.delimiter)
        return [doubled.replace('""', '"') + escaped.replace('\\"', '"') + bare for doubled, escaped, bare in found]

    def ending(self, line: str) -> Literal["closed", "open", "broken"]:
        """How a line that starts outside quotes ends."""
        found = self._line.fullmatch(line.rstrip("\r\n"))
        return "broken" if found is None else "closed" if found["open"] is None else "open"

    @cached_property
    def _line(self) -> re.Pattern[str]:
        cell = f' *+(?:"{_INSIDE}+"{self._pad}|[^ "{self.delimiter}][^{self.delimiter}]*+)?+'
        return re.compile(f'(?:{cell}[{self.delimiter}])*+(?:{cell} *|(?P<open> *"{_INSIDE}+))')


def rows_of(lines: pd.Series, dialect: Dialect, width: int) -> pd.Series:
    """The rows, in the form that any CSV parser agrees on, each under the index of its first line.

    Lines and rows keep their endings, and `width` is the usual number of cells.
    """
    blank = lines.str.isspace() if dialect.delimiter == " " else lines.str.fullmatch(r" *[\r\n]*")
    kept = ~blank.to_numpy()
    unsettled = np.flatnonzero(~lines.str.fullmatch(dialect.whole_row))
    settled: dict[int, str] = {}
    texts, following = lines.tolist() if len(unsettled) else [], 0
    for start in unsettled.tolist():
        if start >= following:
            following = _end_of_row(texts, start, dialect, width)
            kept[start + 1 : following] = False
            cells = dialect.split("".join(texts[start:following]).rstrip("\r\n"))
            settled[start] = dialect.delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"
    if settled:
        lines = pd.Series([settled.get(number, text) for number, text in enumerate(texts)], dtype="str")
    return lines if kept.all() else lines[kept]


def _end_of_row(lines: list[str], start: int, dialect: Dialect, width: int) -> int:
    """Just past the row's last line."""
    stop, ending = start + 1, dialect.ending(lines[start])
    cells_closed = 0
    while ending == "open" and stop < len(lines) and cells_closed <= width:
        cells_closed += '"' in lines[stop].replace('""', "")
        stop, ending = stop + 1, dialect.ending('"' + lines[stop])
    return stop if ending == "closed" and not _are_rows(lines[start:stop], dialect, width) else start + 1


def _are_rows(lines: list[str], dialect: Dialect, width: int) -> bool:
    """Whether each line is a whole row by itself, as those of a cell with line breaks hardly ever are."""
    rows = [dialect.split(line.rstrip("\r\n")) for line in lines if line.strip()]
    if width < 2 or any(len(row) != width for row in rows):
        return False
    numbers = np.array([[bool(_NUMBER.fullmatch(cell)) for cell in row] for row in rows])
    return bool(numbers.all(0).any() or width > 2 or len(rows) > 2)
