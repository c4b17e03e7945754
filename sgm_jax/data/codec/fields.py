"""A field is one modelled quantity. Each of its cells is a token and, under the first token only, a number.

The tokens are, in order and where the field has them: "a number from the marginal", each level (a category, or a
spike such as zero), each "equal to that other column", and "missing".
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sgm_jax.data.codec.marginal import Marginal, fit_marginal, grid_step
from sgm_jax.privacy.owners import Owners, Tally

FEW_VALUES = 20
LARGE_SHARE = 0.05
UNKNOWN = -1
"""The token of a cell that is hidden, or that holds a level the field doesn't have."""
_MOST_TWIN_CANDIDATES, _SCREENING_ROWS = 32, 300


@dataclass(frozen=True)
class Detail:
    spikes: int = 32
    twins: int = 3
    """The most tokens of each sort that a number field may have."""
    relations: bool = True
    """Whether to look for computed columns and orderings."""


@dataclass(frozen=True)
class Field:
    levels: tuple[float, ...] = ()
    marginal: Marginal | None = None
    twins: tuple[int, ...] = ()
    missing: bool = False
    ordered: bool = True
    shares: tuple[float, ...] = ()
    """How often each token occurs."""
    ranks: tuple[float, ...] = ()
    """For each token, its level's place among the field's values as a normal score, or 0 where that means nothing."""

    @property
    def tokens(self) -> int:
        return self._first_level + len(self.levels) + len(self.twins) + self.missing

    @property
    def _first_level(self) -> int:
        return int(self.marginal is not None)

    @property
    def span(self) -> tuple[float, float]:
        """Its lowest and highest value."""
        ends = [*self.levels, *((self.marginal.extent.low, self.marginal.extent.high) if self.marginal else ())]
        return min(ends), max(ends)

    def lattice(self) -> tuple[float, ...]:
        """The values that the field keeps to, if it does: a sensor's uneven steps, say, or thirds of a degree."""
        if not self.marginal:
            return ()
        quantiles, masses = np.array(self.marginal.quantiles), np.diff(self.marginal.probabilities)
        flat = np.diff(quantiles) == 0
        elsewhere = self.shares[0] * masses[~flat].sum() / sum(self.shares[: 1 + len(self.levels)])
        values = np.union1d(quantiles[1:][flat], self.levels)
        return tuple(values.tolist()) if elsewhere < 0.2 and len(values) > 1 else ()

    def moments(self) -> tuple[float, float]:
        """The mean and deviation of its numbers and levels, or NaN and 0 if it has none."""
        values, weights = np.array(self.levels), np.array(self.shares[self._first_level :][: len(self.levels)])
        if self.marginal:
            values = np.append(values, self.marginal.quantile(np.arange(0.0005, 1, 0.001)))
            weights = np.append(weights, np.full(1000, self.shares[0] / 1000))
        if len(values) == 0 or np.ptp(values) == 0:
            return float(values[0]) if len(values) else np.nan, 0.0
        mean = np.average(values, weights=weights)
        return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))

    def token_values(self, twin: float = np.nan) -> np.ndarray:
        return np.array([*[0.0] * self._first_level, *self.levels, *[twin] * len(self.twins), *[np.nan] * self.missing])

    def split(self, values: np.ndarray, column: Callable[[int], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's token, and its number or NaN. `column` gives the values of the twins."""
        tokens = np.full(len(values), 0 if self.marginal else UNKNOWN, np.int32)
        if self.levels:
            levels = np.array(self.levels)
            place = nearest(levels, values)
            # With no marginal to fall to, a rare number takes the nearest level.
            matched = (levels[place] == values) | (self.ordered and not self.marginal)
            tokens[matched] = self._first_level + place[matched]
        # A twin explains a value better than a small spike does, but zero beside zero is no more than two zeros.
        free = np.isin(
            tokens, 1 + np.flatnonzero(np.array(self.shares[1 : 1 + len(self.levels)]) >= LARGE_SHARE), invert=True
        )
        for index, twin in reversed(list(enumerate(self.twins))):
            tokens[free & (values == column(twin))] = self._first_level + len(self.levels) + index
        tokens[np.isnan(values)] = self.tokens - 1 if self.missing else UNKNOWN
        return tokens, np.where((tokens == 0) & bool(self.marginal), values, np.nan)

    def join(self, tokens: np.ndarray, numbers: np.ndarray, column: Callable[[int], np.ndarray]) -> np.ndarray:
        values = self.token_values()[tokens]
        if self.marginal:
            values = np.where(tokens == 0, numbers, values)
        for index, twin in enumerate(self.twins):
            chosen = tokens == self._first_level + len(self.levels) + index
            values[chosen] = np.where(np.isnan(column(twin)), numbers, column(twin))[chosen]
        return values


ABSENT = Field(missing=True, shares=(1.0,), ranks=(0.0,))
"""A field whose every cell is missing."""


class Cells(NamedTuple):
    """A column for each field."""

    tokens: np.ndarray
    numbers: np.ndarray


def split_cells(
    fields: Sequence[Field], parts: Sequence[np.ndarray], columns: Sequence[np.ndarray] = (), partial: bool = False
) -> Cells:
    """With `partial`, NaN means that a cell is not known, and not that it is missing."""
    shape = len(parts[0]), len(fields)
    cells = Cells(np.empty(shape, np.int32, "F"), np.empty(shape, order="F"))
    for place, (field, part) in enumerate(zip(fields, parts, strict=True)):
        cells.tokens[:, place], cells.numbers[:, place] = field.split(part, columns.__getitem__)
        if partial:
            cells.tokens[np.isnan(part), place] = UNKNOWN
    return cells


def join_cells(fields: Sequence[Field], cells: Cells) -> list[np.ndarray]:
    """For fields with no twins."""
    return [
        field.join(tokens, numbers, [].__getitem__)
        for field, tokens, numbers in zip(fields, cells.tokens.T, cells.numbers.T, strict=True)
    ]


def impossibilities(fields: Sequence[Field], parts: Sequence[np.ndarray], cells: Cells) -> np.ndarray:
    """For each row, a count of the cells that no sample could hold. A number counts more the further out it is."""
    count = (cells.tokens == UNKNOWN).sum(1).astype(float)
    for field, part in zip(fields, parts, strict=True):
        if field.ordered and field.levels and not field.marginal:
            levels = np.array(field.levels)
            gap = np.abs(part - levels[nearest(levels, part)]) / (np.ptp(levels) or abs(levels[0]) or 1)
            count += np.where(gap > 1e-9, 1 + np.log1p(gap), 0)
    return count


def nearest(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the index of the closest of the rising keys."""
    return np.searchsorted((keys[1:] + keys[:-1]) / 2, values)


def fit_category_field(values: np.ndarray, levels: int) -> Field:
    field = Field(tuple(map(float, range(levels))), missing=bool(np.isnan(values).any()), ordered=False)
    return with_shares(field, values, {})


def fit_number_field(
    values: np.ndarray,
    owners: Owners,
    others: Mapping[int, np.ndarray] | None = None,
    detail: Detail = Detail(),
) -> Field:
    """`others` are the columns that this one may often equal."""
    if not owners.enough(values):
        return ABSENT
    counted, others = owners.tally(values), others or {}
    field = Field(missing=bool(np.isnan(values).any()))
    share = counted.counts / counted.counts.sum()
    discrete = (
        counted.common.sum() <= FEW_VALUES and len(share) <= 2 * FEW_VALUES and share[~counted.common].sum() < 0.02
    )
    is_level = counted.common if discrete else spikes(counted, detail.spikes)
    field = replace(field, levels=tuple(counted.values[is_level].tolist()))

    if not discrete or owners.enough(_far_from(field.levels, values)):
        large = counted.values[is_level & (share >= LARGE_SHARE)]
        twins = _twins(np.where(np.isin(values, large), np.nan, values), others, detail.twins)
        explained = np.isin(values, field.levels)
        for twin in twins:
            explained |= values == others[twin]
        rest = np.where(explained, np.nan, values)
        if (enough := owners.enough(rest)) or not field.levels:
            field = replace(field, marginal=fit_marginal(rest if enough else values, owners), twins=twins)
    scores = ndtri(share.cumsum() - share / 2)[is_level].round(3).tolist()
    ranks = [0.0] * bool(field.marginal) + scores + [0.0] * (len(field.twins) + field.missing)
    return with_shares(replace(field, ranks=tuple(ranks)), values, others)


def _far_from(levels: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """NaN but for the values that the nearest level would misstate badly, such as a sensor's rare jumps."""
    span = levels[-1] - levels[0]
    return np.where((values < levels[0] - span) | (values > levels[-1] + span), values, np.nan)


def with_shares(field: Field, values: np.ndarray, others: Mapping[int, np.ndarray]) -> Field:
    # Twice, because the shares say which spikes come before the twins.
    for twins in dict.fromkeys([(), field.twins]):
        tokens, _ = replace(field, twins=twins).split(values, others.__getitem__)
        counts = np.bincount(tokens[tokens != UNKNOWN], minlength=field.tokens) + 0.5
        field = replace(field, shares=tuple((counts / counts.sum()).tolist()))
    return replace(field, ranks=field.ranks or (0.0,) * field.tokens)


def spikes(counted: Tally, most: int, large: float = LARGE_SHARE) -> np.ndarray:
    """Values that are large shares, or that stand far above the grid points around them."""
    step = grid_step(counted.values[counted.common])
    before = np.concatenate([[0], counted.counts.cumsum()])
    reach = 2.5 * step
    left, right = (
        np.searchsorted(counted.values, counted.values - reach),
        np.searchsorted(counted.values, counted.values + reach, "right"),
    )
    neighbours = (before[right] - before[left] - counted.counts) / 4
    peaks = (counted.counts >= 3 * neighbours) & (counted.counts >= max(20, 0.001 * before[-1]))
    chosen = counted.common & (peaks | (counted.counts >= max(20, large * before[-1])))
    chosen[np.argsort(-counted.counts * chosen, kind="stable")[most:]] = False
    return chosen


def _twins(values: np.ndarray, others: Mapping[int, np.ndarray], most: int) -> tuple[int, ...]:
    """The columns that equal this one far more often than chance would have it."""
    rows = np.random.default_rng(0).permutation(len(values))[:5000]
    sample, twins = values[rows], list[int]()
    candidates = {index: other[rows] for index, other in others.items()}
    while candidates and len(twins) < most:
        excess = {
            index: np.sum(sample == other) - 4 * np.sum(sample == np.roll(other, 1))
            for index, other in candidates.items()
        }
        best = max(excess, key=excess.__getitem__)
        if excess[best] < max(10, 0.01 * len(rows)):
            break
        twins.append(best)
        sample = np.where(sample == candidates.pop(best), np.nan, sample)
    return tuple(twins)


def likely_twins(columns: Mapping[int, np.ndarray]) -> dict[int, list[int]]:
    """For each column, the few earlier ones that it equals most often beyond chance, so that not all are tried."""
    indices = list(columns)
    if len(indices) <= _MOST_TWIN_CANDIDATES:
        return {index: indices[:place] for place, index in enumerate(indices)}
    rows = np.random.default_rng(0).permutation(len(columns[indices[0]]))[:_SCREENING_ROWS]
    sample = np.array([column[rows] for column in columns.values()], np.float32)
    likely = {}
    for place, own in enumerate(sample):
        equal, by_chance = (np.count_nonzero(sample[:place] == cells, axis=1) for cells in (own, np.roll(own, 1)))
        best = np.argsort(4 * by_chance - equal, kind="stable")[:_MOST_TWIN_CANDIDATES]
        likely[indices[place]] = [indices[other] for other in np.sort(best) if equal[other] > 2 * by_chance[other]]
    return likely
