"""Cutting text into lines, and rows into columns, with as few copies as can be."""

import csv

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

_BYTES_AT_ONCE = 2**22
_ROWS = pa.list_(pa.large_string())


def lines_of(utf8: bytes) -> pd.Series:
    """With their endings, be they Unix's, Windows' or the old Mac's."""
    codes = np.frombuffer(utf8, np.uint8)
    feeds, returns = np.flatnonzero(codes == ord("\n")), np.flatnonzero(codes[:-1] == ord("\r"))
    lone_returns = returns[codes[returns + 1] != ord("\n")]
    offsets = np.sort(np.r_[0, feeds[feeds < len(utf8) - 1] + 1, lone_returns + 1, len(utf8)], kind="stable")
    lines = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets.astype("i8")), pa.py_buffer(utf8))
    return pd.Series(lines, dtype="str")


class Split:
    """The cells of some rows. Arrow's parser takes those of the usual width, and the others are split apart."""

    def __init__(self, rows: pd.Series, delimiter: str, width: int) -> None:
        # Arrow knows nothing of runs of spaces, or of spaces before a quotation mark.
        padded = delimiter == " " or bool(rows.str.contains(f'(?:^|[{delimiter}]) +"').any())
        self._usual: list[pa.ChunkedArray] = []
        self._odd = np.arange(len(rows))
        if not padded:
            self._usual, self._odd = _usual_columns(rows, delimiter, width)
        self._odd_rows = _cells_of(rows if padded else rows.iloc[self._odd], delimiter, padded)
        self._odd_cells = pc.list_flatten(self._odd_rows)
        self.widths = np.full(len(rows), width)
        self.widths[self._odd] = pc.list_value_length(self._odd_rows)

    def column(self, place: int) -> pd.Series:
        """Empty in the rows that are too short for it."""
        widths, count = self.widths[self._odd], len(self.widths)
        if place < len(self._usual) and len(widths) == 0:
            return pd.Series(self._usual[place], dtype="str")
        usual = self._usual[place].chunks if place < len(self._usual) else []
        odd = self._odd_cells.take(pa.array(np.cumsum(widths) - widths + place, mask=widths <= place))
        is_odd = np.zeros(count, bool)
        is_odd[self._odd] = True
        sources = np.where(is_odd, is_odd.cumsum() - 1, len(odd) + (~is_odd).cumsum() - 1)
        cells = pa.chunked_array([*odd.chunks, *usual], pa.large_string())
        return pd.Series(cells.take(pa.array(sources, mask=sources >= len(cells))).fill_null(""), dtype="str")

    def first_overflow(self, width: int) -> int | None:
        """The first row that has a filled cell beyond this many, which is at least the usual width."""
        for row in np.flatnonzero(self.widths > width):
            odd = np.searchsorted(self._odd, row)
            if any(cell.strip() for cell in self._odd_rows[odd].as_py()[width:]):
                return int(row)
        return None


def _usual_columns(rows: pd.Series, delimiter: str, width: int) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The columns of the rows that have this many cells, and which the other rows are."""
    text, others = pa.chunked_array(rows), []
    text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    _, offsets, data = text.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[text.offset, text.offset + len(text)]]

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        others.append(row.number - 1)
        return "skip"

    names, block = list(map(str, range(width))), max(4 * _BYTES_AT_ONCE, 8 * int(rows.str.len().max()))
    table = arrow_csv.read_csv(
        pa.BufferReader(data.slice(start, stop - start)),
        # Rows are numbered only in a single thread.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=min(block, 2**31 - 1)),
        arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    return table.columns, np.array(others, int)


def _cells_of(rows: pd.Series, delimiter: str, padded: bool) -> pa.ChunkedArray:
    rows = rows.str.strip() if delimiter == " " else rows.str.rstrip("\r\n")
    if not rows.str.contains('"', regex=False).any():
        text = pa.chunked_array(rows, pa.large_string())
        return pc.ascii_split_whitespace(text) if delimiter == " " else pc.split_pattern(text, delimiter)
    # In pieces, since the csv module makes a Python object of each cell.
    step = max(1, len(rows) * _BYTES_AT_ONCE // int(rows.str.len().sum()))
    pieces = (rows.iloc[start : start + step].tolist() for start in range(0, len(rows), step))
    parsed = (list(csv.reader(piece, delimiter=delimiter, skipinitialspace=padded)) for piece in pieces)
    return pa.chunked_array([pa.array(cells, _ROWS) for cells in parsed], _ROWS)
