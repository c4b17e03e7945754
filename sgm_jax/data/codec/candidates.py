"""The formulas that might give some of a column's cells, found on a few rows. `relations` judges them on more."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sgm_jax.data.codec.formulas import YEAR, Formula
from sgm_jax.data.codec.marginal import Extent
from sgm_jax.data.columns.dates import DAY

FEWEST_MATCHES = 4
MOST_KEPT = 24
"""Of each sort, for one column."""
_TIME_UNITS = DAY, 3600.0, 60.0, 1.0
_POWERS = 1.0, -1.0, -2.0
_PRODUCT_ROWS, _PRODUCT_TOLERANCE = 48, 0.02


class Target(NamedTuple):
    cells: np.ndarray
    """NaN where they are missing, or so common that a match would say nothing."""
    step: float

    def matches(self, results: np.ndarray) -> np.ndarray:
        """For results with the rows on their last axis."""
        return np.count_nonzero(np.abs(results - self.cells) <= self.step / 2 + 1e-9 * np.abs(self.cells), axis=-1)


def candidates_for_number(
    target: Target, numbers: Mapping[int, np.ndarray], dates: Mapping[int, np.ndarray]
) -> Iterator[Formula]:
    if numbers:
        yield from _shifts(
            target,
            {Formula(((index, sign),)): sign * cells for index, cells in numbers.items() for sign in (1.0, -1.0)},
        )
        yield from _sums(target, numbers)
        yield from _products(target, numbers)
    if dates:
        yield from _shifts(
            target, {formula: np.asarray(formula.apply(dates)) for formula in _durations(dates, target.step)}
        )
        yield from _ages(target, dates)


def candidates_for_date(target: Target, dates: Mapping[int, np.ndarray]) -> Iterator[Formula]:
    formulas = [
        Formula(((index, 1.0),), whole_days=whole) for index in dates for whole in _with_and_without_time(dates[index])
    ]
    if formulas:
        yield from _shifts(target, {formula: np.asarray(formula.apply(dates)) for formula in formulas})


def _with_and_without_time(*dates: np.ndarray) -> tuple[bool, ...]:
    """Values of `Formula.whole_days` that differ on these."""
    return (False, True) if any(np.any(cells % DAY > 0) for cells in dates) else (False,)


def _best(counts: np.ndarray) -> list[tuple[int, ...]]:
    """The places of the highest."""
    places = np.argsort(-counts, axis=None, kind="stable")[:MOST_KEPT]
    places = places[counts.ravel()[places] >= FEWEST_MATCHES]
    return list(zip(*(axis.tolist() for axis in np.unravel_index(places, counts.shape)), strict=True))


def _shifts(target: Target, results: Mapping[Formula, np.ndarray]) -> Iterator[Formula]:
    """Each formula as it is, and with the constant that it most often misses by."""
    formulas, table = list(results), np.array(list(results.values()))
    misses = np.sort(Extent(0, 0, target.step).snap(target.cells[None] - table), 1)
    run = misses[:, FEWEST_MATCHES - 1 :] == misses[:, : 1 - FEWEST_MATCHES]
    constants = np.zeros(len(formulas))
    for place in np.flatnonzero(run.any(1)):
        values, counts = np.unique(misses[place, FEWEST_MATCHES - 1 :][run[place]], return_counts=True)
        constants[place] = values[counts.argmax()]
    for shifts in (np.zeros(len(formulas)), constants):
        for (best,) in _best(target.matches(table + shifts[:, None])):
            yield replace(formulas[best], constant=float(shifts[best]), step=target.step)


def _sums(target: Target, numbers: Mapping[int, np.ndarray]) -> Iterator[Formula]:
    """A term that is zero adds nothing to a plain copy of the other, so such rows don't count."""
    indices, table = list(numbers), np.array(list(numbers.values()))
    table = np.where(table == 0, np.nan, table)
    added = np.triu(target.matches(table[:, None] + table[None]), 1)
    subtracted = target.matches(table[:, None] - table[None]) * ~np.eye(len(table), dtype=bool)
    for sign, counts in ((1.0, added), (-1.0, subtracted)):
        for first, second in _best(counts):
            yield Formula(((indices[first], 1.0), (indices[second], sign)), step=target.step)


def _products(target: Target, numbers: Mapping[int, np.ndarray]) -> Iterator[Formula]:
    """Of one column or two, times any constant. They must hold in half of the rows or more."""
    rows = np.flatnonzero(~np.isnan(target.cells) & (target.cells != 0))[:_PRODUCT_ROWS]
    if len(rows) < 2 * FEWEST_MATCHES:
        return
    indices, wanted = list(numbers), target.cells[rows]
    table = np.array([cells[rows] for cells in numbers.values()])
    tolerance = np.maximum(_PRODUCT_TOLERANCE * np.abs(wanted), target.step)
    for power in (0.0, *_POWERS):
        with np.errstate(all="ignore"):
            products = table[:, None] * (table[None] ** power if power else np.ones_like(table[None, :1]))
            scales = np.median(np.nan_to_num(wanted / products), -1, keepdims=True)
            counts = np.count_nonzero(np.abs(scales * products - wanted) <= tolerance, axis=-1)
        for first, second in _best(counts * (counts >= len(rows) / 2)):
            terms = ((indices[first], 1.0), (indices[second], power)) if power else ((indices[first], 1.0),)
            if len(dict(terms)) == len(terms):
                yield _with_round_scale(target, Formula(terms, "product", step=target.step), numbers)


def _with_round_scale(target: Target, formula: Formula, numbers: Mapping[int, np.ndarray]) -> Formula:
    """The one with fewest digits among those that match best, as 100 is for a percentage."""
    products = np.asarray(formula.unrounded(numbers))
    with np.errstate(all="ignore"):
        ratios = target.cells / products
    usable = np.isfinite(ratios)
    if not usable.any():
        return formula
    # Rounding disturbs the largest cells least.
    scale = np.median(ratios[usable & (np.abs(target.cells) >= np.median(np.abs(target.cells[usable])))])
    scales = np.array([float(f"{scale:.{digits}g}") for digits in range(1, 12)])
    return replace(formula, scale=float(scales[target.matches(scales[:, None] * products[None]).argmax()]))


def _durations(dates: Mapping[int, np.ndarray], step: float) -> Iterator[Formula]:
    """From one date to another, and in days to or from a fixed one, which `_shifts` finds."""
    for index, sign in itertools.product(dates, (1.0, -1.0)):
        yield Formula(((index, sign),), scale=1 / DAY, whole_days=True)
    for later, earlier in itertools.permutations(dates, 2):
        terms = (later, 1.0), (earlier, -1.0)
        has_times = len(_with_and_without_time(dates[later], dates[earlier])) > 1
        yield Formula(terms, scale=1 / DAY, whole_days=has_times)
        for unit, floor in itertools.product(_TIME_UNITS if has_times else (), (False, True)):
            yield Formula(terms, scale=1 / unit, step=step, floor=floor)


def _ages(target: Target, dates: Mapping[int, np.ndarray]) -> Iterator[Formula]:
    if target.step != 1:
        return
    for later, earlier in itertools.permutations(dates, 2):
        # The cheap test first: within a year of the age.
        if np.sum(np.abs((dates[later] - dates[earlier]) / YEAR - 0.5 - target.cells) < 0.51) >= FEWEST_MATCHES:
            yield Formula(((later, 1.0), (earlier, -1.0)), "years")
    for index, born in dates.items():
        last_birthdays = born + target.cells * YEAR
        last_birthdays = np.sort(last_birthdays[~np.isnan(last_birthdays)])
        # On the day that the ages were taken, everybody's last birthday was within a year.
        within_a_year = np.arange(1, len(last_birthdays) + 1) - np.searchsorted(
            last_birthdays, last_birthdays - YEAR - DAY
        )
        if within_a_year.max(initial=0) > 0.8 * len(last_birthdays) > FEWEST_MATCHES:
            day = last_birthdays[within_a_year.argmax()] // DAY
            yield from (Formula(((index, -1.0),), "years", constant=(day + shift) * DAY) for shift in range(-2, 8))
