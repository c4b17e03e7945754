"""Relations between cells, found by code length: a formula is kept if the cells that it gives would cost more alone.

A date may have a *base*, another date that it is modelled as an offset from. A number or a date may have a few
*references*: formulas that each give some of its cells exactly, with a token to say which. One that gives them all
makes the column a computed one.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sgm_jax.data.codec.candidates import Target, candidates_for_date, candidates_for_number
from sgm_jax.data.codec.code_length import cell_costs
from sgm_jax.data.codec.field_fitting import FEW_VALUES
from sgm_jax.data.codec.fields import equal
from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.marginal import grid_step
from sgm_jax.data.columns.dates import DAY
from sgm_jax.privacy.owners import MIN_SUPPORT, Owners

FREE_NATS = 2.0
"""A cell that costs less, such as one of many zeros, is as well off with a token of its own."""
SMALLEST_BASE_GAIN = 0.25
"""In nats a cell."""
FEWEST_CELLS, SMALLEST_SHARE = 10, 0.01
_SURE_SHARE = 0.97
_SCREENED_ROWS, _JUDGED_ROWS = 400, 5000
_COMPARISONS, _FEWEST_SOURCES, _MOST_DATES = 60_000, 6, 16
"""A column is tried against pairs of its nearest others, as many as keeps the number of triples to about this."""


@dataclass
class Relations:
    formulas: dict[int, Formula]
    """Each column's base, or the exact formula that computes it."""
    sources: dict[int, set[int]]
    """All the columns that each is worked out from, its lookup's too."""
    references: dict[int, list[Formula]] = field(default_factory=dict)

    def would_loop(self, index: int, formula: Formula) -> bool:
        reached, waiting = set(), list(formula.columns)
        while waiting:
            if (source := waiting.pop()) not in reached:
                reached.add(source)
                waiting += self.sources.get(source, ())
        return index in reached

    def depend(self, index: int, formula: Formula) -> None:
        self.sources.setdefault(index, set()).update(formula.columns)


class Searched(NamedTuple):
    numbers: Mapping[int, np.ndarray]
    dates: Mapping[int, np.ndarray]
    owners: Sequence[Owners]
    """For each column."""
    computable: Callable[[int, Iterable[int]], bool]
    """Whether a column may be worked out from these."""


class _Match(NamedTuple):
    column: int
    formula: Formula
    rows: np.ndarray
    """A mask over the judged rows: where it gives the cell."""
    by_chance: np.ndarray
    """For each of them, a generous estimate of how much of that is chance."""


def find_relations(searched: Searched, known: Relations, most_references: int) -> Relations:
    """Adds to those that are `known`. With no references allowed, it finds only what holds in every row."""
    every = {**searched.numbers, **searched.dates}
    if len(every) < 2:
        return known
    rows = np.random.default_rng(0).permutation(len(next(iter(every.values()))))[:_JUDGED_ROWS]
    sample = {index: cells[rows] for index, cells in every.items()}
    steps = {index: grid_step(pd.unique(cells[~np.isnan(cells)])) for index, cells in every.items()}
    _add_bases(searched, known, sample, steps)

    savings = {}
    for index, cells in sample.items():
        base = known.formulas.get(index, Formula())
        if not base.exact and searched.computable(index, ()):
            savings[index] = _savings(base.remainder(cells, sample), steps[index])
    matches = [
        _match(index, formula, sample, steps[index])
        for index, saving in savings.items()
        for formula in _candidates(searched, index, sample, saving > 0, steps[index])
        if searched.computable(index, formula.columns)
    ]
    _add_references(searched, known, matches, savings, most_references)
    return known


def _add_bases(
    searched: Searched, found: Relations, sample: Mapping[int, np.ndarray], steps: Mapping[int, float]
) -> None:
    gains = []
    for index, cells in searched.dates.items():
        alone = cell_costs(sample[index], steps[index]).sum()
        for other in _nearest(index, searched.dates, _MOST_DATES):
            if np.any(np.isnan(searched.dates[other]) & ~np.isnan(cells)) or not searched.computable(index, [other]):
                continue
            for base in _bases(other, steps[index], steps[other]):
                offsets = base.remainder(sample[index], sample)
                step = min(steps[index], DAY if base.whole_days else steps[other])
                gain = alone - cell_costs(offsets, step).sum()
                if gain > SMALLEST_BASE_GAIN * np.count_nonzero(~np.isnan(offsets)):
                    gains.append((other < index, gain, index, base))
    # Either of two dates gains about as much by the other, and tables list the natural base first.
    for *_, index, base in sorted(gains, key=lambda entry: entry[:2], reverse=True):
        if index not in found.formulas and not found.would_loop(index, base):
            offsets = base.remainder(searched.dates[index], searched.dates)
            found.formulas[index] = replace(base, exact=bool(np.nanmin(offsets) == np.nanmax(offsets)))
            found.depend(index, base)


def _bases(other: int, step: float, other_step: float) -> list[Formula]:
    """From its day, a time keeps its own pattern over the day. From its time, a date would fall off its grid."""
    base = Formula(((other, 1.0),))
    if other_step >= DAY:
        return [base]
    from_its_day = replace(base, whole_days=True)
    return [from_its_day] if step >= DAY else [base, from_its_day]


def _savings(values: np.ndarray, step: float) -> np.ndarray:
    return np.maximum(cell_costs(values, step) - FREE_NATS, 0)


def _nearest(index: int, columns: Iterable[int], count: int) -> list[int]:
    return sorted(sorted((other for other in columns if other != index), key=lambda other: abs(other - index))[:count])


def _candidates(
    searched: Searched, index: int, sample: Mapping[int, np.ndarray], dear: np.ndarray, step: float
) -> list[Formula]:
    rows = np.flatnonzero(dear)[:_SCREENED_ROWS]
    if len(rows) < FEWEST_CELLS:
        return []
    target = Target(sample[index][rows], step)
    dates = {other: sample[other][rows] for other in _nearest(index, searched.dates, _MOST_DATES)}
    if index in searched.dates:
        return list(dict.fromkeys(candidates_for_date(target, dates)))
    count = max(_FEWEST_SOURCES, math.isqrt(_COMPARISONS // len(searched.numbers)))
    numbers = {other: sample[other][rows] for other in _nearest(index, searched.numbers, count)}
    return list(dict.fromkeys(candidates_for_number(target, numbers, dates)))


def _match(index: int, formula: Formula, sample: Mapping[int, np.ndarray], step: float) -> _Match:
    """Chance is judged by near misses, which a mere correlation gives as many of, and with terms from other rows."""
    cells, results = sample[index], np.asarray(formula.apply(sample))
    misses = np.abs(cells - results) / (step or 1)
    near_misses = (step > 0) & (misses > 1.5) & (misses < 3.5)
    mixed_up = [
        equal(cells, np.asarray(formula.apply({**sample, term: np.roll(sample[term], 1)}))) for term in formula.columns
    ]
    return _Match(index, formula, equal(cells, results), 2 * np.sum(mixed_up, 0) + near_misses / 2)


def _add_references(
    searched: Searched, found: Relations, matches: list[_Match], savings: dict[int, np.ndarray], most: int
) -> None:
    """Greedily. A match's gain only falls as others explain its cells, so it is worked out again only when it leads."""
    every = {**searched.numbers, **searched.dates}
    fewest = {index: max(FEWEST_CELLS, SMALLEST_SHARE * np.count_nonzero(saving)) for index, saving in savings.items()}

    def gain(match: _Match) -> float:
        saving, beyond_chance = savings[match.column], match.rows - match.by_chance
        if beyond_chance[saving > 0].sum() < fewest[match.column]:
            return 0.0
        return float(saving @ beyond_chance) * _preference(match.column, match.formula)

    queue = [(-gain(match), place) for place, match in enumerate(matches)]
    heapq.heapify(queue)
    while queue and queue[0][0] < 0:
        last_gain, place = heapq.heappop(queue)
        index, formula, rows, _ = matches[place]
        if (now := gain(matches[place])) < -last_gain:
            heapq.heappush(queue, (-now, place))
            continue
        if found.would_loop(index, formula):
            continue
        cells, results = every[index], np.asarray(formula.apply(every))
        given = equal(cells, results)
        # A formula's constants must not be one owner's.
        if (
            not searched.owners[index].enough(np.where(given, cells, np.nan))
            or len(pd.unique(cells[given])) < MIN_SUPPORT
        ):
            continue
        # A half can be rounded either way.
        nearly_given = np.abs(cells - results) <= 1.01 * formula.step
        if np.all(given | nearly_given | np.isnan(cells)) and given.sum() >= _SURE_SHARE * nearly_given.sum():
            found.formulas[index] = replace(formula, exact=True)
            found.references.pop(index, None)
        elif len(found.references.get(index, ())) < most and len(pd.unique(cells)) > FEW_VALUES:
            found.references.setdefault(index, []).append(formula)
        else:
            continue
        found.depend(index, formula)
        savings[index] = np.where(rows, 0, savings[index])


def _preference(index: int, formula: Formula) -> float:
    """One fact can be solved for any of its columns. A total keeps its parts positive, and usually comes after them."""
    is_total = len(formula.terms) > 1 and all(weight > 0 for _, weight in formula.terms)
    comes_last = index > max(formula.columns)
    is_simple = len(formula.terms) == 1 and formula.operation == "sum" and not formula.constant
    return 1 + is_total + comes_last + 0.3 * is_simple
