"""Checking the column names that a user gives."""

import difflib
from collections.abc import Collection, Iterable
from typing import Any

from sgm_jax.errors import InputError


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
