"""Values that stand for a missing cell, such as -200."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.columns.dtypes import plain
from sgm_jax.data.columns.names import Scalar

Markers = Scalar | Sequence[Scalar] | Mapping[Any, Scalar | Sequence[Scalar]] | None
"""For every column, or by column. The key None stands for every column."""


def by_column(markers: Markers) -> dict[Any, Any]:
    return dict(markers) if isinstance(markers, Mapping) else {} if markers is None else {None: markers}


def markers_for(markers: Markers, name: Any) -> list[Scalar]:
    stated = by_column(markers)
    return [marker for key in (name, None) for marker in np.array(stated.get(key, []), object).ravel()]


def as_written(column: pd.Series, markers: Sequence[Scalar]) -> tuple[Scalar, ...]:
    """The markers as this column would hold them, be that as numbers or as text. The most used is first."""
    column = plain(column) if markers else column
    if column.dtype.kind in "bmM":
        return ()
    spellings: list[Scalar] = []
    for marker in markers:
        with suppress(ValueError):
            spellings.append(float(marker))
        if column.dtype.kind == "O":
            spellings.append(str(marker))
    return tuple(sorted(dict.fromkeys(spellings), key=lambda spelling: -column.isin([spelling]).sum()))


def without_markers(column: pd.Series, markers: Sequence[Scalar]) -> pd.Series:
    if not markers:
        return column
    cells = column if isinstance(column.dtype, pd.CategoricalDtype) else plain(column)
    marked = cells.isin(markers)
    return cells.mask(marked) if marked.any() else column
