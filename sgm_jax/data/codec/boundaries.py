"""The last resort for a broken inequality: moving one of its cells to the boundary."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from sgm_jax.data.codec.marginal import Extent
from sgm_jax.data.codec.rules import Implication, Rule
from sgm_jax.data.codec.stages import ColumnValues

_SMALLEST_NUDGE = 1e-9
"""Relative to the value, for a column with no grid."""


class Movable(NamedTuple):
    extent: Extent
    free: Bool[np.ndarray, " row"] | bool


def move_to_boundaries(rules: Sequence[Rule], values: ColumnValues, movable: Mapping[int, Movable]) -> ColumnValues:
    """One pass. The ends of a chain move first, so that a day's high and low give way to its open and close."""
    values = ColumnValues(list(values))
    on_the_left = Counter(index for rule in rules for index, _ in rule.left.terms)
    on_the_right = Counter(index for rule in rules for index, _ in rule.right.terms)
    for rule in rules:
        # A term that is on the other side of few rules can move without breaking them.
        terms = [(on_the_right[index], index) for index in rule.left.columns]
        terms += [(on_the_left[index], index) for index in rule.right.columns]
        terms.sort(key=lambda term: term[0])
        for may_leave_range in (False, True):
            for _, index in terms:
                if index in movable:
                    values[index] = _moved(rule, values, index, movable[index], may_leave_range)
    return values


def move_to_conclusion(implication: Implication, values: ColumnValues, movable: Mapping[int, Movable]) -> ColumnValues:
    """Only a comparison has a boundary."""
    if not isinstance(implication.conclusion, Rule):
        return values
    applies = implication.applies(values)
    where_it_applies = {index: Movable(extent, free & applies) for index, (extent, free) in movable.items()}
    return move_to_boundaries([implication.conclusion], values, where_it_applies)


def _moved(rule: Rule, values: ColumnValues, index: int, movable: Movable, may_leave_range: bool) -> np.ndarray:
    extent, broken = movable.extent, rule.broken(values) & movable.free
    if not broken.any():
        return values[index]
    side, sign = (rule.left, 1) if index in rule.left.columns else (rule.right, -1)
    wanted = side.apply(values) - sign * rule.excess(values)
    trial = list(values)
    trial[index] = extent.snap(side.solved(side.columns.index(index), wanted, values))
    # Rounding, or a strict inequality, may leave it one grid step short, on either side.
    nudge = extent.step or _SMALLEST_NUDGE * (1 + np.abs(trial[index]))
    nearest_step, moved = trial[index], values[index]
    for direction in (0, -1, 1):
        trial[index] = extent.snap(nearest_step + direction * nudge)
        mends = broken & ~rule.broken(trial) & np.isfinite(trial[index])
        if not may_leave_range:
            mends &= ~extent.excludes(trial[index])
        moved = np.where(mends, trial[index], moved)
        broken &= ~mends
    return moved
