"""From a text file to a grid: its encoding, its delimiter and its cells."""

import csv
import gzip
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

import chardet
import pandas as pd

from sgm_jax.data.columns.names import require_width
from sgm_jax.data.files import grids
from sgm_jax.data.files.grids import MAX_CELL_CHARACTERS, TOP_ROWS, Grid, require_size
from sgm_jax.data.files.quoting import Dialect, rows_of
from sgm_jax.data.files.splitting import Split, lines_of
from sgm_jax.data.text.date_formats import is_date
from sgm_jax.data.text.parsing import Mark, is_blank, looks_numeric
from sgm_jax.errors import InputError

_NO_CONTROLS = bytes.maketrans(bytes(range(1, 32)), b" " * 31)
"""chardet takes text with a few control characters for a binary file."""
_DELIMITERS = "\t;,|"
"""Of two that fit as well, the first is taken: cells hold commas far more often than tabs or semicolons."""


def text_grid(path: Path, encoding: str | None, decimal: Mark | None, likely_encoding: str | None = None) -> Grid:
    lines = lines_of(_as_utf8(path, encoding, likely_encoding))
    sample = [line.rstrip("\r\n") for line in lines.head(10 * TOP_ROWS) if line.strip()]
    if not sample:
        raise InputError(f"{path} is empty")
    delimiter, width = _delimiter_of(path, _outside_quotes(sample[:TOP_ROWS]), decimal)
    require_width(width)
    rows = rows_of(lines, Dialect(delimiter), width)
    try:
        split, numbers = Split(rows, delimiter, width), rows.index.to_numpy() + 1
    except csv.Error as error:
        raise InputError(f"{path} has a cell over the limit of {MAX_CELL_CHARACTERS:,} characters ({error})") from None
    require_width(widest := max(width, int(split.widths[:TOP_ROWS].max())))
    if (row := split.first_overflow(widest)) is not None:
        raise too_many_cells(path, numbers[row], split.widths[row], widest)
    written = pd.DataFrame({place: split.column(place) for place in range(widest)}, copy=False)
    return Grid(written, numbers, split.widths, delimiter)


def too_many_cells(path: Path, line: int, count: int, usual: int) -> InputError:
    return InputError(
        f"line {line:,} of {path} has {count:,} cells, where {usual:,} were expected; "
        "put quotation marks around a cell that holds the delimiter, or name every column"
    )


def _outside_quotes(lines: list[str]) -> list[str]:
    """The rows with each quoted cell, and so its delimiters and line breaks, reduced to a letter."""
    text = pd.Series(["\n".join(lines)], dtype="str")
    quoted = r'(?m)(^|[\t;,| ])"(?:[^"]|"")*"([\t;,| ]|$)'
    # Twice, because neighbours share the delimiter between them.
    for _ in range(2):
        text = text.str.replace(quoted, r"\1q\2", regex=True)
    return list(text[0].split("\n"))


def _delimiter_of(path: Path, lines: list[str], decimal: Mark | None) -> tuple[str, int]:
    """The one that cuts the most lines into the same number of cells, and that number."""
    fits = {mark: _fit([line.count(mark) + 1 for line in lines]) for mark in _DELIMITERS}
    best = max(fits, key=lambda mark: fits[mark][0])
    share, width = fits[best]
    spaced_share, spaced_width = _fit([len(line.split()) for line in lines])
    if spaced_share >= max(share, 0.8) and _is_spaced(path, lines, spaced_width, best if share >= 0.5 else None):
        return " ", spaced_width
    body = pd.Series(lines[1:], dtype="str")
    if best == "," and "," not in lines[0] and (looks_numeric(body) | is_blank(body)).all():
        if decimal is None:
            raise InputError(
                f"{path} could have one column or several, as in {next(line for line in lines if best in line)!r}; "
                "if it has one, say which mark is the decimal one with --decimal . or --decimal ,"
            )
        return _unused_delimiter(lines), 1
    return (best, width) if share > 0.5 or best in lines[0] else (_unused_delimiter(lines), 1)


def _unused_delimiter(lines: list[str]) -> str:
    """For a file of one column."""
    return next((mark for mark in ",\t|" if not any(mark in line for line in lines)), "\x1f")


def _fit(widths: list[int]) -> tuple[float, int]:
    """The share of the lines that have the usual number of cells, and that number."""
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0, 1
    usual, alike = counts.most_common(1)[0]
    above = widths.index(usual) if alike > 2 else 0
    # A ragged row counts for half, and a title for little.
    ragged = sum(width not in (1, usual) for width in widths[above:])
    return (alike + ragged / 2) / (len(widths) - 0.8 * above), usual


def _is_spaced(path: Path, lines: list[str], width: int, rival: str | None) -> bool:
    """Whether spaces part the columns, and not just the words of a name, an address or a date."""
    body = [line for line in lines[1:] if len(line.split()) == width]
    if not body or is_date(body[0].strip()) or (rival and rival != ","):
        return False
    cells = pd.Series([cell for line in body for cell in line.split()], dtype="str")
    if rival and cells.str.contains("^,|,$").any():
        return False
    numbers = (looks_numeric(cells) | cells.str.isdigit() | is_blank(cells)).to_numpy().reshape(-1, width).mean(0) > 0.8
    headed = len(lines[0].split()) == width
    if looks_numeric(pd.Series(body, dtype="str").str.strip()).all():  # such as 1 200 000
        return headed and (width > 2 or ".csv" not in path.name.lower())
    if headed and not rival and not path.name.lower().endswith((".csv", ".tsv", ".csv.gz", ".tsv.gz")):
        return bool(numbers.any() or width > 2)
    # R quotes its text, and leaves the header one cell short.
    plain = numbers | (cells == "q").to_numpy().reshape(-1, width).all(0)
    return bool(plain.mean() > 0.5 or (headed and not rival and width > 2 and numbers.any()))


def _as_utf8(path: Path, encoding: str | None, likely: str | None) -> bytes:
    raw = _unpacked(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    known = ["utf-8", "utf-8-sig", likely or "cp1252", "utf-16"]
    detect = partial(chardet.detect, include_encodings=known, max_bytes=len(raw) + 1)
    try:
        name = encoding or detect(raw.translate(_NO_CONTROLS))["encoding"]
        if name and "\0" not in (text := raw.decode(name)):
            return text.removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding; some are utf-8, latin-1, cp1251 and shift_jis") from None
    except ValueError:
        pass
    raise InputError(
        f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}, or holds a NUL character; "
        "name its encoding with --encoding"
    )


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            # Measured without being kept, so that a refusal costs no memory.
            require_size(path, file.seek(grids.MAX_UNPACKED_BYTES + 1))
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None
