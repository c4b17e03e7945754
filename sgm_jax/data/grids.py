"""From a text file or a workbook to a grid of cells."""

import csv
import gzip
import io
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import charset_normalizer
import clevercsv
import pandas as pd
from python_calamine import CalamineError

from sgm_jax.data.names import require_width
from sgm_jax.errors import InputError

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_CELL_CHARACTERS = 100_000
_SNIFFED_LINES, _CELLS_AT_ONCE = 60, 2**21


def text_grid(path: Path) -> tuple[pd.DataFrame, str]:
    """Every cell as text, and the delimiter."""
    utf8 = _as_utf8(path)
    lines = utf8[: 20 * MAX_CELL_CHARACTERS].decode(errors="ignore").splitlines(keepends=True)[:_SNIFFED_LINES]
    if not "".join(lines).strip():
        raise InputError(f"{path} is empty")
    try:
        # The later lines, since a title above the table has no say in its delimiter.
        sniffed = "".join(lines[min(5, len(lines) // 3) :])[:MAX_CELL_CHARACTERS]
        dialect = clevercsv.Detector().detect(sniffed, delimiters=[",", ";", "\t", "|"])
        delimiter = (dialect and dialect.delimiter) or ","
        width = max(len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        require_width(width)
        chunks = pd.read_csv(
            io.BytesIO(utf8),
            sep=delimiter,
            names=range(width),
            index_col=False,
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
            # Each cell is a Python object until its chunk is done.
            chunksize=_CELLS_AT_ONCE // max(1, width),
        )
        grid = pd.concat(chunks)
    except (csv.Error, clevercsv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a table: {' '.join(str(error).split())}") from None
    return grid, delimiter


def excel_grid(path: Path) -> pd.DataFrame:
    """The sheet with the most cells, with the cells' own types."""
    try:
        if is_zipfile(path):
            with ZipFile(path) as archive:
                _require_size(path, sum(member.file_size for member in archive.infolist()))
        sheets = pd.read_excel(path, None, engine="calamine", header=None, dtype=object, na_filter=False)
        return max(sheets.values(), key=lambda sheet: sheet.size)
    except (CalamineError, BadZipFile) as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from None


def _as_utf8(path: Path) -> bytes:
    raw = _unpacked(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    decoded = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "cp1252", "utf_16"], threshold=1.0).best()
    if decoded is None or "\0" in (text := str(decoded).removeprefix("\ufeff")):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    return text.encode()


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            # Measured without being kept, so that a refusal costs no memory.
            _require_size(path, file.seek(MAX_UNPACKED_BYTES + 1))
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None


def _require_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")
