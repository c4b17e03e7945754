"""States that divide the plane of two numbers between them, as a city's wards do its latitudes and longitudes.

A multinomial logistic regression gives each state a convex region. Where the real ones aren't convex, it has slack.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
lazy from scipy.spatial import KDTree
lazy from sklearn.linear_model import LogisticRegression

from sgm_jax.data.codec.stages import UNKNOWN, ByColumn
from sgm_jax.privacy.owners import Owners

FEWEST_POINTS = 20
"""Of a state, and as many owners. One with fewer may lie anywhere."""
LEAST_AGREEMENT = 0.75
"""Cohen's kappa, between a point's state and its nearest neighbour's."""
LEAST_EXCLUDED = 0.25
"""Of shuffled rows, the share that the regions must rule out."""
_MOST_STATES, _MOST_MAPS, _PAIR_REACH = 128, 4, 2
_SCREENED_ROWS, _FITTED_ROWS = 2000, 5000
_KEPT_SHARE = 0.995
_NEWTON_STEPS, _RIDGE = 25, 1e-4


@dataclass(frozen=True)
class Regions:
    """A row lies in its token's region if that token's logit is within its slack of the highest."""

    field: int
    numbers: tuple[int, int]
    tokens: tuple[int, ...]
    weights: tuple[tuple[float, float, float], ...]
    """For each token, of the two numbers and a constant."""
    slacks: tuple[float, ...]

    def broken(self, values: ByColumn, tokens: Int[np.ndarray, "row field"]) -> np.ndarray:
        rows = np.flatnonzero(np.isin(tokens[:, self.field], self.tokens))
        states = np.searchsorted(self.tokens, tokens[rows, self.field])
        points = np.column_stack([values[number][rows] for number in self.numbers])
        broken = np.zeros(len(tokens), bool)
        broken[rows] = _shortfalls(np.array(self.weights), points, states) > np.array(self.slacks)[states]
        return broken


def find_regions(
    numbers: Mapping[int, np.ndarray],
    tokens: Int[np.ndarray, "row field"],
    choices: Mapping[int, int],
    owners: Owners,
) -> tuple[Regions, ...]:
    """`choices` has the column of each field with several tokens."""
    rows = np.random.default_rng(0).permutation(len(tokens))[:_FITTED_ROWS]
    numbers, tokens, owners = {index: cells[rows] for index, cells in numbers.items()}, tokens[rows], owners.take(rows)
    best_pairs = {field: pair for _, field, pair in sorted(_candidates(numbers, tokens, choices))}
    found = []
    for field, pair in list(best_pairs.items())[-_MOST_MAPS:]:
        regions = _fit_regions(field, pair, numbers, tokens[:, field], owners)
        if regions and regions.broken(numbers, np.roll(tokens, 1, 0)).mean() >= LEAST_EXCLUDED:
            found.append(regions)
    return tuple(found)


def _candidates(
    numbers: Mapping[int, np.ndarray], tokens: np.ndarray, choices: Mapping[int, int]
) -> Iterator[tuple[float, int, tuple[int, int]]]:
    """Fields that two neighbouring numbers all but settle, and that neither settles alone."""
    fields, indices = np.array(list(choices), int), list(numbers)
    tokens = tokens[:_SCREENED_ROWS, fields]
    by_chance = np.array([np.sum((np.bincount(column - UNKNOWN) / len(column)) ** 2) for column in tokens.T])

    def agreement(*sources: int) -> Float[np.ndarray, " field"]:
        points = np.column_stack([numbers[source][:_SCREENED_ROWS] for source in sources])
        rows = _distinct_points(points)
        if len(rows) < 2 * FEWEST_POINTS:
            return np.zeros(len(fields))
        scaled = points[rows] / (points[rows].std(0) + 1e-300)
        neighbours = rows[KDTree(scaled).query(scaled, 2)[1][:, 1]]
        return (np.mean(tokens[rows] == tokens[neighbours], 0) - by_chance) / np.maximum(1 - by_chance, 1e-9)

    for place, first in enumerate(indices):
        for second in indices[place + 1 : place + 1 + _PAIR_REACH]:
            together = agreement(first, second)
            if not (settled := together >= LEAST_AGREEMENT).any():
                continue
            settled &= together > np.maximum(agreement(first), agreement(second))
            for field, kappa in zip(fields[settled].tolist(), together[settled].tolist(), strict=True):
                if choices[field] not in (first, second):
                    yield kappa, field, (first, second)


def _distinct_points(points: np.ndarray) -> np.ndarray:
    """The first row of each. A point that repeats would be its own neighbour."""
    filled = np.flatnonzero(~np.isnan(points).any(1))
    return filled[np.unique(points[filled], axis=0, return_index=True)[1]]


def _fit_regions(
    field: int, pair: tuple[int, int], numbers: Mapping[int, np.ndarray], tokens: np.ndarray, owners: Owners
) -> Regions | None:
    points = np.column_stack([numbers[number] for number in pair])
    rows = _distinct_points(np.column_stack([points, tokens]))
    support = owners.take(rows).support(tokens[rows], tokens.max() + 1)
    kept = np.sort(np.argsort(-support)[:_MOST_STATES])
    kept = kept[support[kept] >= FEWEST_POINTS]
    if len(kept) < 2:
        return None
    rows = rows[np.isin(tokens[rows], kept)]
    points, states = points[rows], np.searchsorted(kept, tokens[rows])
    weights = _logistic_regression(points, states)
    shortfalls = _shortfalls(weights, points, states)
    slacks = [_rounded_up(np.quantile(shortfalls[states == state], _KEPT_SHARE)) for state in range(len(kept))]
    return Regions(field, pair, tuple(kept.tolist()), tuple(map(tuple, weights.tolist())), tuple(slacks))


def _rounded_up(slack: float) -> float:
    """To a power of two, so that it doesn't place the furthest point."""
    return float(2 ** np.ceil(np.log2(max(1, slack)))) if slack > 0 else 0.0


def _shortfalls(weights: Float[np.ndarray, "state 3"], points: np.ndarray, states: np.ndarray) -> np.ndarray:
    logits = points @ weights[:, :2].T + weights[:, 2]
    return logits.max(1) - logits[np.arange(len(states)), states]


def _logistic_regression(points: Float[np.ndarray, "row 2"], states: np.ndarray) -> Float[np.ndarray, "state 3"]:
    """In the points' own units. Sharp borders need large weights, which only Newton's method reaches soon."""
    centre, scale = points.mean(0), points.std(0) + 1e-300
    model = LogisticRegression(C=1 / _RIDGE, solver="newton-cholesky", max_iter=_NEWTON_STEPS, tol=1e-7)
    with warnings.catch_warnings(action="ignore"):
        model.fit((points - centre) / scale, states)
    weights = np.column_stack([model.coef_ / scale, model.intercept_ - model.coef_ @ (centre / scale)])
    # With two states, only the second's logit is given.
    return weights if len(weights) > 1 else np.vstack([np.zeros(3), weights])
