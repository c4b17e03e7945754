"""Columns that another column determines: one-to-one codes, a zone's borough, a date's weekday."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from sgm_jax.data.codec.fields import nearest
from sgm_jax.data.columns.categories import RARE, CategoryType
from sgm_jax.data.columns.dates import DateType
from sgm_jax.data.columns.inference import ColumnType
from sgm_jax.privacy.owners import MIN_SUPPORT, Owners

CalendarPart = Literal["year", "quarter", "month", "day_of_week", "day", "hour", "minute", "month_and_day"]
MAX_NUMBER_KEYS = 1000
_SCREENING_ROWS = 2000
_MISSING = np.inf
"""Stands in for NaN where cells are compared."""


@dataclass(frozen=True)
class Lookup:
    source: int
    part: CalendarPart | None
    keys: tuple[float, ...]
    results: tuple[float | None, ...]
    """One for each key, and a last one for a missing source."""
    counts_on: bool = False
    """The results are the keys plus a constant, so a year or month that the data lacks has one too."""
    pool: float | None = None
    """The source's pool of rare levels, if it doesn't settle the column. There the column is drawn like any other."""

    def settles(self, source: np.ndarray) -> np.ndarray:
        return source != (np.nan if self.pool is None else self.pool)

    def apply(self, source: np.ndarray, column_type: ColumnType) -> np.ndarray:
        keys = _key_values(source, column_type, self.part)
        results = np.array(self.results, float)
        if self.part and self.counts_on:
            return keys + (results[0] - self.keys[0])
        return results[np.where(np.isnan(keys), -1, nearest(np.array(self.keys), keys))]


class _Source(NamedTuple):
    column: int
    part: CalendarPart | None
    keys: np.ndarray
    """For each row."""
    common: np.ndarray
    pool: float | None


def find_lookups(
    values: Mapping[int, np.ndarray], types: Sequence[ColumnType], owners: Sequence[Owners]
) -> dict[int, Lookup]:
    """The columns that can be looked up, by index. No source is itself looked up."""
    if len(values) < 2:
        return {}
    indices = np.array(list(values))
    rows = np.random.default_rng(0).permutation(len(next(iter(values.values()))))[:_SCREENING_ROWS]
    sample = np.nan_to_num(np.column_stack([column[rows] for column in values.values()]), nan=_MISSING)
    # A sparse column's few filled cells are among its extremes.
    witnesses = np.argsort(sample, 0)[np.linspace(0, len(rows) - 1, 8).astype(int)]

    def precedence(source: _Source) -> tuple[bool, bool, int, str]:
        return source.part is None, source.part == "month_and_day", -len(source.common), types[source.column].kind

    lookups: dict[int, Lookup] = {}
    for source in sorted(_sources(values, types, owners), key=precedence):
        if source.column in lookups:
            continue
        taken = {source.column, *lookups, *(lookup.source for lookup in lookups.values())}
        for target in set(indices[_screened(source, rows, sample, witnesses)].tolist()) - taken:
            if lookup := _lookup(source, values[target], types[target], owners[target]):
                lookups[target] = lookup
    return lookups


def _sources(
    values: Mapping[int, np.ndarray], types: Sequence[ColumnType], owners: Sequence[Owners]
) -> Iterator[_Source]:
    for index, column in values.items():
        column_type = types[index]
        for part in get_args(CalendarPart) if isinstance(column_type, DateType) else (None,):
            keys = _key_values(column, column_type, part)
            # Even a public column must repeat, or it would settle every other by standing for the row.
            counted = replace(owners[index], least=MIN_SUPPORT).tally(keys)
            share, common = counted.counts[counted.common].sum() / counted.counts.sum(), counted.values[counted.common]
            if isinstance(column_type, CategoryType) and share > 0.5 and len(column_type.levels) > 1:
                levels = np.arange(len(column_type.levels), dtype=float)
                yield _Source(index, part, keys, levels, float(levels[-1]) if column_type.pooled else None)
            elif share >= 0.98 and 1 < len(common) <= MAX_NUMBER_KEYS:
                yield _Source(index, part, keys, common, None)


def _screened(source: _Source, rows: np.ndarray, sample: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """The sample's columns that agree wherever the source does. A few `witnesses` of each rule out nearly all."""
    keys = source.keys[rows]
    usable = np.flatnonzero(np.isin(keys, source.common) & (keys != source.pool))
    _, firsts, key = np.unique(keys[usable], return_index=True, return_inverse=True)
    partner, columns = np.arange(len(rows)), np.arange(sample.shape[1])
    partner[usable] = usable[firsts][key]
    columns = columns[(sample[witnesses, columns] == sample[partner[witnesses], columns]).all(0)]
    return columns[(sample[:, columns] == sample[:, columns][partner]).all(0)]


def _lookup(source: _Source, target: np.ndarray, column_type: ColumnType, owners: Owners) -> Lookup | None:
    column, part, keys, common, pool = source
    results = _results(keys, common, target, column_type, owners)
    if results is None and pool is not None and np.mean(keys == pool) < 0.5:
        apart = keys != pool
        results = _results(keys[apart], common[:-1], target[apart], column_type, owners.take(apart))
        if results is None or len(set(results[:-1])) < 2:
            return None
        return Lookup(column, part, tuple(common[:-1].tolist()), results, pool=pool)
    if results is None:
        return None
    changes = np.diff(np.array(results[:-1], float))
    # Seasons follow the date. Each day's weather does too, in one year's data, and must not be stored.
    if part == "month_and_day" and not np.count_nonzero(changes) <= 12 < len(changes) / 10:
        return None
    counts_on = column_type.kind == "number" and np.array_equal(changes, np.diff(common))
    return Lookup(column, part, tuple(common.tolist()), results, counts_on)


def _results(
    keys: np.ndarray, common: np.ndarray, target: np.ndarray, column_type: ColumnType, owners: Owners
) -> tuple[float | None, ...] | None:
    usable = np.isin(keys, common) | np.isnan(keys)
    slots = np.searchsorted(common, keys[usable])  # NaN sorts last
    filled = np.nan_to_num(target, nan=_MISSING)
    results = np.full(len(common) + 1, _MISSING)
    results[slots] = filled[usable]
    if np.any(results[slots] != filled[usable]) or np.isin(filled, results).mean() < 0.99:
        return None
    counted = owners.tally(target)
    safe = counted.values[counted.common & ((counted.values != RARE) | (column_type.kind != "category"))]
    if not np.isin(results, [*safe, _MISSING]).all():
        return None
    return tuple(None if result == _MISSING else result for result in results.tolist())


def _key_values(values: np.ndarray, column_type: ColumnType, part: CalendarPart | None) -> np.ndarray:
    if part is None or not isinstance(column_type, DateType):
        return values
    times = column_type.local_times(values)
    return np.asarray(32 * times.month + times.day if part == "month_and_day" else getattr(times, part), float)
