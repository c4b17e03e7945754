"""The one place where rules, ranges and observed totals are enforced, for every recipe and every question.

1. `propagate` fixes any term that an observed total leaves no choice in.
2. `redraw_violations` replaces rows that break anything with better draws. Only independent rows can be redrawn.
3. `enforce` makes up observed totals, and moves a cell of each rule that is still broken to the boundary.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from sgm_jax.data.codec.boundaries import Movable, move_to_boundaries, move_to_conclusion
from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.decoding import detokenise
from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.rules import Rule
from sgm_jax.data.codec.stages import (
    ColumnValues,
    ObservedColumns,
    Tokenised,
    nothing_observed,
    observed_or,
    take_observed,
)
from sgm_jax.errors import InputError

REDRAWS = 6
CANDIDATES, FEWEST_CANDIDATES_EACH = 256, 4
"""A redraw tries about this many rows in all, and at least this many for each that it is to replace."""


def propagate(codec: Codec, observed: ObservedColumns) -> ObservedColumns:
    """Where an exact total and all but one of its terms are observed, so is the last."""
    observed = ObservedColumns(list(observed))
    for index in _observed_totals(codec, observed):
        column = codec.columns[index]
        if not (column.formula.exact and column.formula.invertible):
            continue
        free = {term: np.isnan(observed[term]) for term in column.formula.columns}
        # Any stand-in will do for the one free term, since it cancels.
        current = [np.where(free[term], 1.0, cells) if term in free else cells for term, cells in enumerate(observed)]
        for place, term in enumerate(column.formula.columns):
            solved = column.formula.solved(place, observed[index] - column.constant, current)
            extent = codec.columns[term].extent
            settled = free[term] & (sum(free.values()) == 1) & np.isfinite(solved)
            observed[term] = np.where(settled, extent.snap(solved) if extent else solved, observed[term])
    return observed


def redraw_violations(
    codec: Codec,
    drawn: Tokenised,
    observed: ObservedColumns | None,
    draw: Callable[[int, int, ObservedColumns | None], Tokenised],
) -> Tokenised:
    """Changes `drawn` in place. `draw` takes the attempt's number, a count of rows and what is observed of them."""
    if not codec.constrained:
        return drawn
    violation = _violations(codec, drawn, observed)
    for attempt in range(REDRAWS):
        broken = np.flatnonzero(violation)
        if len(broken) == 0:
            break
        tries = max(FEWEST_CANDIDATES_EACH, CANDIDATES // len(broken))
        repeated = take_observed(observed, np.repeat(broken, tries))
        candidates = draw(attempt, tries * len(broken), repeated)
        violations = _violations(codec, candidates, repeated)
        best = violations.reshape(-1, tries).argmin(1) + tries * np.arange(len(broken))
        better = violations[best] < violation[broken]
        rows, replacements = broken[better], best[better]
        drawn.tokens[rows] = candidates.tokens[replacements]
        drawn.numbers[rows] = candidates.numbers[replacements]
        violation[rows] = violations[replacements]
    return drawn


def enforce(
    codec: Codec,
    drawn: Tokenised,
    observed: ObservedColumns | None = None,
    *,
    bounded: bool = True,
    entities: np.ndarray | None = None,
) -> ColumnValues:
    """Every column's values, with each rule kept unless observed cells forbid it. `entities` says whose each row is."""
    if observed is not None:
        observed = _with_totals_made_up(codec, drawn, observed, bounded)
    values = detokenise(codec, drawn, observed, bounded).values
    if entities is None or observed is None or not codec.columns_with("static"):
        return _repaired(codec, values, observed, bounded)
    return _repaired_by_entity(codec, drawn, values, observed, bounded, entities)


def enforce_on_guesses(codec: Codec, guesses: ColumnValues, observed: ObservedColumns) -> ColumnValues:
    """For values that were not drawn together, such as each cell's mean."""
    return _repaired(codec, _recomputed(codec, guesses, observed, codec.tokenise(guesses)), observed, bounded=False)


def require_rules_kept(codec: Codec, values: ColumnValues) -> None:
    for rule in codec.checks:
        if rule.broken(values).any():
            raise InputError(f"no row could be found that obeys the rule {rule.text!r} with what was given")


def contradictions(codec: Codec, values: ColumnValues) -> np.ndarray:
    """For each row, how many lookups and rules it breaks."""
    looked_up = (index for index, column in enumerate(codec.columns) if column.lookup)
    count = np.zeros(len(values[0])) + sum(rule.broken(values) for rule in codec.checks)
    return count + sum(contradicts_lookup(codec, index, values) for index in looked_up)


def contradicts_lookup(codec: Codec, index: int, values: ColumnValues) -> np.ndarray:
    lookup = codec.columns[index].lookup
    assert lookup
    cells, source = values[index], values[lookup.source]
    expected = lookup.apply(source, codec.columns[lookup.source].type)
    return (expected != cells) & ~np.isnan(cells) & lookup.settles(source)


def _violations(codec: Codec, drawn: Tokenised, observed: ObservedColumns | None) -> np.ndarray:
    (values, violation), fields = detokenise(codec, drawn, observed), codec.fields
    violation += sum(limit.broken(values, drawn.tokens) for limit in codec.ranges)
    violation += sum(regions.broken(values, drawn.tokens) for regions in codec.regions)
    violation += sum(exclusion.broken(fields, drawn.tokens) for exclusion in codec.exclusions)
    if observed is not None and codec.checks and _observed_totals(codec, observed):
        # Making up a total can break a rule that the draw kept.
        made_up = detokenise(codec, drawn, _with_totals_made_up(codec, drawn, observed, bounded=True)).values
        violation += sum(rule.broken(made_up) for rule in codec.checks)
    return violation


def _observed_totals(codec: Codec, observed: ObservedColumns) -> list[int]:
    columns = enumerate(codec.columns)
    return [index for index, column in columns if column.formula.terms and not np.isnan(observed[index]).all()]


def _with_totals_made_up(codec: Codec, drawn: Tokenised, observed: ObservedColumns, bounded: bool) -> ObservedColumns:
    """The free terms of each observed total take up the difference, and then count as observed."""
    totals = _observed_totals(codec, observed)
    if not totals:
        return observed
    terms_alone = [np.full(len(cells), np.nan) if index in totals else cells for index, cells in enumerate(observed)]
    values = detokenise(codec, drawn, ObservedColumns(terms_alone), bounded).values
    remainders = {index: values[index] - codec.columns[index].formula.apply(values) for index in totals}
    observed = ObservedColumns(list(observed))
    for index in totals:
        column = codec.columns[index]
        wanted = observed[index] - (column.constant if column.formula.exact else remainders[index])
        current = ColumnValues(observed_or(observed, values))
        free = np.array([np.isnan(observed[term]) for term in column.formula.columns])
        _make_up(codec, column.formula, wanted, current, free)
        for term in column.formula.columns:
            observed[term] = np.where(np.isnan(wanted), observed[term], current[term])
    return observed


def _make_up(codec: Codec, formula: Formula, wanted: np.ndarray, values: ColumnValues, free: np.ndarray) -> None:
    """Moves the largest free term as far as its range allows, then the next. The largest takes what is still short."""
    sizes = np.array([np.abs(weight * values[term]) for term, weight in formula.terms])
    largest_first = np.argsort(-np.where(free, sizes, -1), 0, kind="stable")
    for turn, chosen in enumerate([*largest_first, largest_first[0]]):
        for place, term in enumerate(formula.columns):
            solved, extent = formula.solved(place, wanted, values), codec.columns[term].extent
            moves = free[place] & (chosen == place) & np.isfinite(solved)
            if extent:
                solved = extent.conform(solved) if turn < len(largest_first) else extent.snap(solved)
            values[term] = np.where(moves, solved, values[term])


def _repaired_by_entity(
    codec: Codec, drawn: Tokenised, values: ColumnValues, observed: ObservedColumns, bounded: bool, entities: np.ndarray
) -> ColumnValues:
    """A static column gives way only if no other can, and then in all of its entity's rows."""
    static = codec.columns_with("static")
    held = ObservedColumns([values[index] if index in static else cells for index, cells in enumerate(observed)])
    values = _repaired(codec, values, held, bounded)
    if not any(rule.broken(values).any() for rule in codec.checks):
        return values
    moved = _repaired(codec, values, observed, bounded)
    for index in static:
        distance = pd.Series(np.nan_to_num(np.abs(moved[index] - values[index])))
        furthest_row = distance.groupby(entities).transform("idxmax")
        held[index] = moved[index] = moved[index][furthest_row]
    return _repaired(codec, _recomputed(codec, moved, held, drawn), held, bounded)


def _repaired(codec: Codec, values: ColumnValues, observed: ObservedColumns | None, bounded: bool) -> ColumnValues:
    """Moves free cells as little as it takes for every rule to hold and, if `bounded`, every sum to be in range."""
    rules = codec.inequalities + [rule for column in codec.columns if bounded for rule in _range_rules(column)]
    movable = {
        index: Movable(column.extent, True if observed is None else np.isnan(observed[index]))
        for index, column in enumerate(codec.columns)
        if column.extent and not column.computed
    }
    # Mending one rule can break another, so a chain may take a pass for each of its links.
    for _ in range(2 * (len(rules) + len(codec.implications))):
        moved = move_to_boundaries(rules, values, movable)
        for implication in codec.implications:
            moved = move_to_conclusion(implication, moved, movable)
        if all(new is old or np.array_equal(new, old, equal_nan=True) for new, old in zip(moved, values, strict=True)):
            break
        values = _recomputed(codec, moved, observed, codec.tokenise(values))
    return values


def _range_rules(column: Column) -> list[Rule]:
    """An exact sum can't be clipped, so its range is a pair of rules on its terms."""
    formula = column.formula
    if not column.extent or not formula.exact or not formula.is_plain_sum or len(formula.terms) < 2:
        return []
    low, high = column.extent.conform(np.array([-np.inf, np.inf])) - column.constant
    return [Rule("", Formula(), "<=", formula, low), Rule("", formula, "<=", Formula(), -high)]


def _recomputed(codec: Codec, values: ColumnValues, observed: ObservedColumns | None, drawn: Tokenised) -> ColumnValues:
    """With each computed cell that isn't observed brought back in line with its sources. `drawn` has the remainders."""
    known = observed or nothing_observed(len(values[0]), len(values))
    kept = [known[index] if column.computed else values[index] for index, column in enumerate(codec.columns)]
    return detokenise(codec, drawn, ObservedColumns(kept), bounded=False).values
