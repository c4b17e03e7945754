"""The last resort for a broken inequality: moving one of its cells to the boundary."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from sgm_jax.data.codec.marginal import Extent
from sgm_jax.data.codec.rules import Rule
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
        terms = [(on_the_right[index], index, weight) for index, weight in rule.left.terms]
        terms += [(on_the_left[index], index, -weight) for index, weight in rule.right.terms]
        terms.sort(key=lambda term: term[0])
        for may_leave_range in (False, True):
            for _, index, weight in terms:
                if index in movable:
                    values[index] = _moved(rule, values, index, weight, movable[index], may_leave_range)
    return values


def _moved(
    rule: Rule, values: ColumnValues, index: int, weight: float, movable: Movable, may_leave_range: bool
) -> np.ndarray:
    extent, broken = movable.extent, rule.broken(values) & movable.free
    if not broken.any():
        return values[index]
    trial = list(values)
    trial[index] = extent.snap(values[index] - rule.excess(values) / weight)
    # Rounding, or a strict inequality, may leave it one grid step short.
    nudge = np.sign(weight) * (extent.step or _SMALLEST_NUDGE * (1 + np.abs(trial[index])))
    target = extent.snap(trial[index] - nudge * rule.broken(trial))
    allowed = may_leave_range | ~extent.excludes(target)
    return np.where(broken & allowed, target, values[index])
