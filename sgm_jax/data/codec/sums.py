"""Finding the columns that are, in every row, a sum of any number of others, a copy, or a change of unit.

A bill that adds one of a few fees to its items is such a sum too, with the fee as its remainder.
"""

from collections.abc import Mapping
from itertools import takewhile

import numpy as np
from scipy.linalg.blas import dtpsv

from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.marginal import grid_step

_SAMPLE_ROWS = 3000


def find_sums(values: Mapping[int, np.ndarray]) -> dict[int, Formula]:
    """Among number columns. No term is itself a formula."""
    dense = {index: column for index, column in values.items() if np.isnan(column).mean() < 0.5}
    sample = _complete_rows(dense)
    if sample is None:
        dense = {index: column for index, column in values.items() if not np.isnan(column).any()}
        sample = _complete_rows(dense)
    formulas = _find_copies(values)
    if sample is None:
        return formulas
    names, spread = list(dense), sample.std(0)
    scaled = (sample - sample.mean(0)) / np.where(spread > 0, spread, 1)
    gram = scaled.T @ scaled / len(scaled)
    regression, used = _Regression(gram), _terms_of(formulas)
    for position in np.flatnonzero(spread > 0).tolist():
        if names[position] in formulas:
            continue
        free, found = regression.columns, {}
        if (fit := regression.fit(position)) is not None:
            source = names[free[np.abs(fit).argmax()]]
            weights = fit * spread[position] / spread[free]
            signs = {names[free[place]]: float(np.sign(weights[place])) for place in _near_one(weights)}
            found = _test_weights(names[position], signs, source, values, used)
        formulas, used = formulas | found, used | _terms_of(found)
        regression.keep(
            [other for other in (*free, position) if names[other] not in found] if found else [*free, position]
        )
    return formulas


class _Regression:
    """Of a column on those that are kept, by a Cholesky factor that grows a column at a time."""

    def __init__(self, gram: np.ndarray) -> None:
        self.gram, self.columns = gram, list[int]()
        self.packed = np.zeros(len(gram) * (len(gram) + 1) // 2)

    def fit(self, column: int) -> np.ndarray | None:
        """The weights, or None if they would explain too little to be a formula's."""
        projection = self._projection(column)
        return dtpsv(len(projection), self.packed, projection) if projection @ projection > 0.9 else None

    def keep(self, columns: list[int]) -> None:
        if columns[: len(self.columns)] != self.columns:
            self.columns = list(takewhile(set(columns).__contains__, self.columns))
        for column in columns[len(self.columns) :]:
            projection, count = self._projection(column), len(self.columns)
            # A column that the others already give adds nothing, and would make the factor singular.
            if (unexplained := self.gram[column, column] - projection @ projection) > 1e-9:
                start = count * (count + 1) // 2
                self.packed[start : start + count + 1] = np.append(projection, np.sqrt(unexplained))
                self.columns = [*self.columns, column]

    def _projection(self, column: int) -> np.ndarray:
        products = self.gram[column, self.columns]
        return dtpsv(len(products), self.packed, products, trans=1) if self.columns else products


def _near_one(weights: np.ndarray) -> list[int]:
    return np.flatnonzero(np.abs(np.abs(weights) - 1) < 0.35).tolist()


def _terms_of(formulas: Mapping[int, Formula]) -> set[int]:
    return {index for formula in formulas.values() for index in formula.columns}


def _find_copies(values: Mapping[int, np.ndarray]) -> dict[int, Formula]:
    firsts: dict[int, int] = {}
    sources = {index: firsts.setdefault(hash(column.tobytes()), index) for index, column in values.items()}
    return {index: Formula(((source, 1.0),), exact=True) for index, source in sources.items() if source != index}


def _complete_rows(values: Mapping[int, np.ndarray]) -> np.ndarray | None:
    if len(values) < 2:
        return None
    rows = np.random.default_rng(0).permutation(len(next(iter(values.values()))))[: 10 * _SAMPLE_ROWS]
    sample = np.column_stack([column[rows] for column in values.values()])
    sample = sample[~np.isnan(sample).any(1)][:_SAMPLE_ROWS]
    return sample if len(sample) >= len(values) + 8 else None


def _test_weights(
    target: int, signs: dict[int, float], source: int, values: Mapping[int, np.ndarray], used: set[int]
) -> dict[int, Formula]:
    """Tries a regression's weights as a sum of whole columns, and then its weightiest column as a change of unit."""
    total, signs = _total_first(target, signs, used)
    formula = Formula(tuple(signs.items()))
    if signs and _missing_within(base := np.asarray(formula.apply(values)), values[total]):
        left = values[total] - base
        if np.nanmax(left) - np.nanmin(left) <= _slack(values[total]):
            return {total: Formula(formula.terms, exact=True)}
        if len(signs) > 1 and _top_share(left) > 0.9 and _top_share(values[total]) < 0.6:
            return {total: formula}
    both = ~np.isnan(values[source] + values[target])
    scaled = Formula(((source, float(np.polyfit(values[source][both], values[target][both], 1)[0])),), exact=True)
    # On a coarse grid, "within rounding" would hold for any two columns that merely agree well.
    fine = len(np.unique(values[target][both])) > 50
    return {target: scaled} if target not in used and fine and _holds(scaled, values[target], values) else {}


def _total_first(target: int, signs: dict[int, float], used: set[int]) -> tuple[int, dict[int, float]]:
    """Rewrites b = total - a as total = a + b, so that parts that are never negative stay so."""
    positive = [index for index, sign in signs.items() if sign > 0]
    if len(signs) > 1 and len(positive) == 1 and positive[0] not in used:
        return positive[0], {index: 1.0 for index in (*signs, target) if index != positive[0]}
    return target, {} if target in used else signs


def _holds(formula: Formula, target: np.ndarray, values: Mapping[int, np.ndarray]) -> bool:
    """Up to a constant and the target's own rounding."""
    base = np.asarray(formula.apply(values))
    rounding = 1.05 * grid_step(target[~np.isnan(target)]) + _slack(target)
    return _missing_within(base, target) and bool(np.nanmax(target - base) - np.nanmin(target - base) <= rounding)


def _missing_within(source: np.ndarray, target: np.ndarray) -> bool:
    return not np.any(np.isnan(source) & ~np.isnan(target))


def _slack(values: np.ndarray) -> float:
    return 1e-12 * float(np.nanmax(np.abs(values)))


def _top_share(values: np.ndarray) -> float:
    counts = np.unique(values[~np.isnan(values)].round(6), return_counts=True)[1]
    return float(np.sort(counts[counts >= 5])[-10:].sum() / counts.sum())
