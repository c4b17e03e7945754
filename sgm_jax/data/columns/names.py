"""Checking the column names that a user gives."""

import difflib
from collections.abc import Collection, Iterable
from typing import Any

from sgm_jax.errors import InputError

MAX_COLUMNS = 2000
Scalar = bool | int | float | str
"""What a column's name, a level or a marker can be."""


def require_columns(columns: Collection[Any], names: Iterable[Any]) -> None:
    for name in names:
        if name not in columns:
            known = {str(column).lower(): column for column in columns}
            near = difflib.get_close_matches(str(name).lower(), known, 1)
            hint = (
                f"did you mean {known[near[0]]!r}?" if near else f"there are {', '.join(map(str, list(columns)[:30]))}"
            )
            raise InputError(f"there is no column {name!r}; {hint}")


def unused_name(wanted: str, taken: Collection[Any]) -> str:
    while wanted in taken:
        wanted += "_"
    return wanted


def require_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
