"""Columns that another column determines: one-to-one codes, a zone's borough, a date's weekday."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from sgm_jax.data.fields import nearest
from sgm_jax.data.forms import RARE, DateForm, LabelForm
from sgm_jax.data.kinds import Form
from sgm_jax.data.marginal import tally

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

    def apply(self, source: np.ndarray, form: Form) -> np.ndarray:
        keys = _key_values(source, form, self.part)
        results = np.array(self.results, float)
        if self.part and self.counts_on:
            return keys + (results[0] - self.keys[0])
        return results[np.where(np.isnan(keys), -1, nearest(np.array(self.keys), keys))]


def find_lookups(
    values: Mapping[int, np.ndarray], forms: Sequence[Form], owners: Sequence[np.ndarray | None]
) -> dict[int, Lookup]:
    """The columns that can be looked up, by index. No source is itself looked up."""
    if len(values) < 2:
        return {}
    indices = np.array(list(values))
    rows = np.random.default_rng(0).permutation(len(values[indices[0]]))[:_SCREENING_ROWS]
    sample = np.nan_to_num(np.column_stack([column[rows] for column in values.values()]), nan=_MISSING)
    lookups: dict[int, Lookup] = {}
    for source, part, keys, common in sorted(
        _sources(values, forms, owners),
        key=lambda found: (found[1] is None, found[1] == "month_and_day", -len(found[3]), forms[found[0]].kind),
    ):
        if source in lookups:
            continue
        usable = np.isin(keys, common) | np.isnan(keys)
        order = np.argsort(keys[rows])
        order = order[usable[rows][order]]
        alike = keys[rows][order[1:]] == keys[rows][order[:-1]]
        candidates = indices[(sample[order[1:][alike]] == sample[order[:-1][alike]]).all(0)]
        for target in set(candidates.tolist()) - {source, *lookups, *(lookup.source for lookup in lookups.values())}:
            if (results := _results(keys, common, usable, values[target], forms[target], owners[target])) is not None:
                changes = np.diff(np.array(results[:-1], float))
                # Seasons follow the date. Each day's weather does too, in one year's data, and must not be stored.
                if part != "month_and_day" or np.count_nonzero(changes) <= 12 < len(changes) / 10:
                    counts_on = forms[target].kind == "number" and np.array_equal(changes, np.diff(common))
                    lookups[target] = Lookup(source, part, tuple(common.tolist()), results, counts_on)
    return lookups


def _sources(
    values: Mapping[int, np.ndarray], forms: Sequence[Form], owners: Sequence[np.ndarray | None]
) -> Iterator[tuple[int, CalendarPart | None, np.ndarray, np.ndarray]]:
    for index, column in values.items():
        form = forms[index]
        for part in get_args(CalendarPart) if isinstance(form, DateForm) else (None,):
            keys = _key_values(column, form, part)
            if isinstance(form, LabelForm):
                common = np.arange(len(form.levels), dtype=float)
            else:
                counted = tally(keys, owners[index])
                common = counted.values[counted.common]
                if len(common) > MAX_NUMBER_KEYS or counted.counts[counted.common].sum() < 0.98 * counted.counts.sum():
                    continue
            if len(common) > 1:
                yield index, part, keys, common


def _results(
    keys: np.ndarray, common: np.ndarray, usable: np.ndarray, target: np.ndarray, form: Form, owners: np.ndarray | None
) -> tuple[float | None, ...] | None:
    slots = np.searchsorted(common, keys[usable])  # NaN sorts last
    filled = np.nan_to_num(target, nan=_MISSING)
    results = np.full(len(common) + 1, _MISSING)
    results[slots] = filled[usable]
    if np.any(results[slots] != filled[usable]) or np.isin(filled, results).mean() < 0.99:
        return None
    counted = tally(target, owners)
    safe = counted.values[counted.common & ((counted.values != RARE) | (form.kind != "category"))]
    if not np.isin(results, [*safe, _MISSING]).all():
        return None
    return tuple(None if result == _MISSING else result for result in results.tolist())


def _key_values(values: np.ndarray, form: Form, part: CalendarPart | None) -> np.ndarray:
    if part is None or not isinstance(form, DateForm):
        return values
    times = form.local_times(values)
    return np.asarray(32 * times.month + times.day if part == "month_and_day" else getattr(times, part), float)
