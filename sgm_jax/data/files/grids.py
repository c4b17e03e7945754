"""A file's cells in rows and columns, before anything is made of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sgm_jax.errors import InputError

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_CELL_CHARACTERS = 100_000
TOP_ROWS = 200
"""How many rows are looked at to tell how a file is laid out."""


@dataclass(frozen=True)
class Grid:
    written: pd.DataFrame
    """Each cell's text. Rows and columns are numbered from 0."""
    lines: np.ndarray
    """The line that each row starts on, from 1."""
    widths: np.ndarray
    """How many cells each row has, empty ones included."""
    delimiter: str = ","
    stored: pd.DataFrame | None = None
    """In a workbook, the cells with their own types."""
    skipped: tuple[str, ...] = ()


def tidy(text: pd.Series) -> pd.Series:
    """Text that looks the same is made the same."""
    if not text.str.isascii().all():
        text = text.str.normalize("NFC").str.replace("\u00a0", " ")
    stripped = text.str.strip()
    return text if stripped.equals(text) else stripped  # one copy where one will do


def require_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")


def require_cell_length(path: Path, length: int) -> None:
    if length > MAX_CELL_CHARACTERS:
        raise InputError(f"{path} has a cell of {length:,} characters, and the limit is {MAX_CELL_CHARACTERS:,}")
