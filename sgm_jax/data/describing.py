"""What each column of a frame is, before anything is counted or learned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.codec import Column, Values
from sgm_jax.data.kinds import KINDS, Kind, infer_form
from sgm_jax.data.markers import Markers, as_written, by_column, markers_for, without_markers
from sgm_jax.data.names import require_columns, require_width
from sgm_jax.errors import InputError

MIN_ROWS = 10


@dataclass(frozen=True)
class Hints:
    """What the user says about the columns."""

    kinds: Mapping[Any, Kind] = field(default_factory=dict)
    missing: Markers = None
    date_format: str | None = None
    rules: Sequence[str] = ()
    owner: Sequence[Any] = ()
    """The columns or index levels that say whose each row is. With none, that is guessed."""
    public: Sequence[Any] = ()
    """The columns that are nobody's secret."""


def describe_columns(frame: pd.DataFrame, hints: Hints) -> tuple[list[Column], Values]:
    """Each column's form and values. A category still has all of its levels, however rare."""
    check_frame(frame)
    require_columns(frame.columns, [*hints.kinds, *hints.public, *(by_column(hints.missing).keys() - {None})])
    if unknown := set(hints.kinds.values()) - set(KINDS):
        raise InputError(f"{unknown.pop()!r} is not a kind; the kinds are {', '.join(KINDS)}")
    columns, values = [], []
    for name in frame.columns.tolist():
        markers = as_written(frame[name], markers_for(hints.missing, name))
        cells = without_markers(frame[name], markers)
        form = infer_form(cells, hints.kinds.get(name), hints.date_format, public=name in hints.public)
        form = replace(form, dtype=str(frame[name].dtype))
        values.append(form.values(cells))
        marked = bool(cells.count() < frame[name].count())
        columns.append(Column(name, form, float(np.isnan(values[-1]).mean()), markers=markers, marked=marked))
    return columns, values


def check_frame(frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a pandas DataFrame, not {type(frame).__name__}; sgm_jax.read opens a file")
    if frame.empty:
        raise InputError(f"the table is empty: it has {len(frame)} rows and {frame.shape[1]} columns")
    require_width(frame.shape[1])
    if len(frame) < MIN_ROWS:
        raise InputError(f"{MIN_ROWS} rows are the fewest that can be learned without copying; there are {len(frame)}")
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}; rename one")
    for name in frame.columns.tolist():
        if not isinstance(name, str | int):
            raise InputError(f"column {name!r} needs a name that is text or a whole number")
