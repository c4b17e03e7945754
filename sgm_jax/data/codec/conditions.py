"""Cells that the user supplies: the `given` of a sample, and the filled cells around those to impute."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool
from pandas.api.types import is_integer_dtype

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.rules import HALF_STEP
from sgm_jax.data.codec.stages import ObservedColumns
from sgm_jax.data.columns.categories import RARE, CategoryType
from sgm_jax.data.columns.names import require_columns
from sgm_jax.errors import InputError

type Given = Mapping[Any, Any] | pd.DataFrame


def given_frame(given: Given, count: int | None) -> pd.DataFrame:
    """At most one row for each of `count` samples. Fewer rows than that are for use in turn."""
    try:
        scalars = not isinstance(given, pd.DataFrame) and all(np.ndim(value) == 0 for value in given.values())
        frame = pd.DataFrame([given] if scalars else given)
    except (ValueError, AttributeError) as error:
        raise InputError(f"given must be a DataFrame, or map columns to values: {error}") from None
    if count is not None and not 0 < len(frame) <= max(count, 1):
        raise InputError(f"given has {len(frame)} rows, for {count} samples")
    return frame.reset_index(drop=True)


def observe_given(codec: Codec, given: pd.DataFrame) -> ObservedColumns:
    """Refuses what the model knows nothing about."""
    require_columns([column.name for column in codec.columns], given.columns)
    free = np.full(len(given), np.nan)
    observed = ObservedColumns([_checked(column, given) if column.name in given else free for column in codec.columns])
    for rule in codec.rules:
        step = max((extent.step for index in rule.columns if (extent := codec.columns[index].extent)), default=0)
        if (broken := rule.broken(observed, HALF_STEP * step + 1e-9)).any():
            raise InputError(f"row {broken.argmax() + 1} of given breaks the rule {rule.text!r}")
    for implication in codec.implications:
        all_given = ~np.isnan(np.array([observed[index] for index in implication.columns])).any(0)
        if (broken := implication.broken(observed) & all_given).any():
            raise InputError(f"row {broken.argmax() + 1} of given breaks the rule {implication.text!r}")
    return observed


def observe_filled(codec: Codec, frame: pd.DataFrame) -> ObservedColumns:
    """The cells that aren't missing. A level that the model doesn't have counts as a rare one, or else as missing."""
    observed = ObservedColumns(codec.encode(frame))
    for cells, column in zip(observed, codec.columns, strict=True):
        if isinstance(column.type, CategoryType):
            cells[cells == RARE] = len(column.type.levels) - 1 if column.type.pooled else np.nan
    return observed


def forbidden_tokens(codec: Codec, observed: ObservedColumns) -> dict[int, Bool[np.ndarray, "row token"]]:
    """For each field that an observed column is looked up from, the tokens that would give another value."""
    forbidden: dict[int, np.ndarray] = {}
    for column, wanted in zip(codec.columns, observed, strict=True):
        lookup = column.lookup
        if lookup is None or lookup.part or np.isnan(wanted).all():
            continue
        source = codec.columns[lookup.source]
        if source.computed or source.by_weeks or not source.fields or source.fields[0].marginal:
            continue
        levels = source.fields[0].token_values()
        gives_another = (lookup.apply(levels, source.type) != wanted[:, None]) & lookup.settles(levels)
        place = codec.field_columns.index(lookup.source)
        forbidden[place] = forbidden.get(place, False) | (gives_another & ~np.isnan(wanted[:, None]))
    return forbidden


def fill(frame: pd.DataFrame, columns: Sequence[Column], drawn: pd.DataFrame) -> pd.DataFrame:
    """A copy of the frame in which only the missing cells have changed. `drawn` is indexed by row number."""
    filled = frame.reset_index(drop=True)
    for column in columns:
        gaps = np.flatnonzero(column.cells(frame).isna())
        new = drawn[column.name].loc[gaps].dropna()
        if new.empty:
            continue
        filled[column.name] = _with_cells(filled[column.name], new.astype(object).infer_objects())
    return filled.set_axis(frame.index)


def _with_cells(column: pd.Series, new: pd.Series) -> pd.Series:
    """In the column's dtype, if that can hold them."""
    if isinstance(column.dtype, pd.SparseDtype):
        dense = _with_cells(column.sparse.to_dense(), new)
        return dense.astype(column.dtype) if dense.dtype == column.dtype.subtype else dense
    cells = column.copy()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories(pd.Index(new.unique()).difference(cells.cat.categories))
    try:
        cells.loc[new.index] = new
    except TypeError, ValueError:
        # Such as text for an all-empty column, which pandas takes for floats.
        return cells.astype(object).mask(cells.index.isin(new.index), new).infer_objects()
    return cells


def _checked(column: Column, given: pd.DataFrame) -> np.ndarray:
    column_type, cells = column.type, given[column.name]
    values = column.encode(given)
    if isinstance(column_type, CategoryType) and (values == RARE).any():
        known = ", ".join(map(repr, column_type.levels[:20]))
        raise InputError(
            f"column {column.name!r} has no category {str(cells[values == RARE].iloc[0])!r}; it has {known}"
        )
    if extent := column.extent:
        reach = (extent.high - extent.low) / 2
        if (far := (values < extent.low - reach) | (values > extent.high + reach)).any():
            low, high = column_type.decode(
                extent.conform(np.array([extent.low, extent.high])), np.random.default_rng(0)
            )
            raise InputError(
                f"column {column.name!r}: {cells[far].iloc[0]} is far outside the learned range, {low} to {high}"
            )
        if (
            column_type.kind == "number"
            and is_integer_dtype(column_type.dtype)
            and (fractional := values % 1 > 0).any()
        ):
            raise InputError(f"column {column.name!r} holds whole numbers, and {cells[fractional].iloc[0]} is not one")
    return values
