"""Choosing a field's tokens: its levels, its spikes and the columns that it often equals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from sgm_jax.data.codec.fields import ABSENT, LARGE_SHARE, Field
from sgm_jax.data.codec.marginal import fit_marginal, grid_step
from sgm_jax.data.codec.stages import UNKNOWN, ByColumn
from sgm_jax.privacy.owners import Owners, Tally

FEW_VALUES = 20
"""A number with no more common values than this is modelled as levels alone."""
_MOST_STRAY_SHARE = 0.02
"""Unless more of its cells than this lie between them."""
_FEWEST_SPIKE_CELLS, _SMALLEST_SPIKE_SHARE, _SPIKE_HEIGHT = 20, 0.001, 3
_FEWEST_EQUAL_CELLS, _SMALLEST_EQUAL_SHARE, _TIMES_CHANCE = 10, 0.01, 4
_MOST_CANDIDATES, _SCREENED_ROWS, _COMPARED_ROWS = 32, 300, 5000
_PSEUDOCOUNT = 0.5


@dataclass(frozen=True)
class Detail:
    """How much of the data's structure a recipe wants the codec to take over."""

    spikes: int = 32
    references: int = 3
    """The most tokens of each sort that a number field may have."""
    relations: bool = True
    """Whether to look for computed columns and orderings."""


def fit_category_field(values: np.ndarray, levels: int) -> Field:
    field = Field(tuple(map(float, range(levels))), missing=bool(np.isnan(values).any()), ordered=False)
    return with_frequencies(field, values)


def fit_number_field(
    values: np.ndarray, owners: Owners, candidates: Mapping[int, np.ndarray] | None = None, detail: Detail = Detail()
) -> Field:
    """`candidates` are the columns that this one may often equal."""
    if not owners.enough(values):
        return ABSENT
    tally, candidates = owners.tally(values), candidates or {}
    shares = tally.counts / tally.counts.sum()
    few = tally.common.sum() <= FEW_VALUES and len(shares) <= 2 * FEW_VALUES
    discrete = few and shares[~tally.common].sum() < _MOST_STRAY_SHARE
    is_level = tally.common if discrete else spikes(tally, detail.spikes)
    field = Field(tuple(tally.values[is_level].tolist()), missing=bool(np.isnan(values).any()))

    if not discrete or owners.enough(_far_from(field.levels, values)):
        on_large_spike = np.isin(values, tally.values[is_level & (shares >= LARGE_SHARE)])
        references = _references(np.where(on_large_spike, np.nan, values), candidates, detail.references)
        explained = np.isin(values, field.levels)
        for index in references:
            explained |= values == candidates[index]
        rest = np.where(explained, np.nan, values)
        if owners.enough(rest):
            field = replace(field, marginal=fit_marginal(rest, owners), references=references)
        elif not field.levels:
            field = replace(field, marginal=fit_marginal(values, owners), references=references)

    token_z = np.zeros(field.token_count)
    token_z[field.first_level : field.first_reference] = ndtri(shares.cumsum() - shares / 2)[is_level].round(3)
    return with_frequencies(replace(field, token_z=tuple(token_z.tolist())), values, candidates)


def with_frequencies(field: Field, values: np.ndarray, columns: ByColumn = ()) -> Field:
    # First without the references, because the spikes' frequencies say which of them come before a reference.
    for references in dict.fromkeys([(), field.references]):
        tokens, _ = replace(field, references=references).tokenise(values, columns)
        counts = np.bincount(tokens[tokens != UNKNOWN], minlength=field.token_count) + _PSEUDOCOUNT
        field = replace(field, frequencies=tuple((counts / counts.sum()).tolist()))
    return replace(field, token_z=field.token_z or (0.0,) * field.token_count)


def spikes(tally: Tally, most: int, large_share: float = LARGE_SHARE) -> np.ndarray:
    """A mask over the values that are large shares, or that stand far above the two grid points on each side."""
    reach = 2.5 * grid_step(tally.values[tally.common])
    below = np.concatenate([[0], tally.counts.cumsum()])
    first = np.searchsorted(tally.values, tally.values - reach)
    last = np.searchsorted(tally.values, tally.values + reach, "right")
    neighbours = (below[last] - below[first] - tally.counts) / 4

    def holds(share: float) -> np.ndarray:
        return tally.counts >= max(_FEWEST_SPIKE_CELLS, share * tally.counts.sum())

    peaks = (tally.counts >= _SPIKE_HEIGHT * neighbours) & holds(_SMALLEST_SPIKE_SHARE)
    chosen = tally.common & (peaks | holds(large_share))
    commonest_first = np.argsort(-tally.counts * chosen, kind="stable")
    chosen[commonest_first[most:]] = False
    return chosen


def likely_references(columns: Mapping[int, np.ndarray]) -> dict[int, list[int]]:
    """For each column, the few earlier ones that it equals most often beyond chance, so that not all are tried."""
    indices = list(columns)
    if len(indices) <= _MOST_CANDIDATES:
        return {index: indices[:place] for place, index in enumerate(indices)}
    rows = np.random.default_rng(0).permutation(len(columns[indices[0]]))[:_SCREENED_ROWS]
    sample = np.array([column[rows] for column in columns.values()], np.float32)
    likely = {}
    for place, cells in enumerate(sample):
        equal = np.count_nonzero(sample[:place] == cells, axis=1)
        by_chance = np.count_nonzero(sample[:place] == np.roll(cells, 1), axis=1)
        best = np.argsort(_TIMES_CHANCE * by_chance - equal, kind="stable")[:_MOST_CANDIDATES]
        likely[indices[place]] = [indices[other] for other in np.sort(best) if equal[other] > 2 * by_chance[other]]
    return likely


def _references(values: np.ndarray, candidates: Mapping[int, np.ndarray], most: int) -> tuple[int, ...]:
    """The columns that equal this one far more often than chance would have it."""
    rows = np.random.default_rng(0).permutation(len(values))[:_COMPARED_ROWS]
    unexplained, references = values[rows], list[int]()
    left = {index: other[rows] for index, other in candidates.items()}
    while left and len(references) < most:
        excess = {
            index: np.sum(unexplained == other) - _TIMES_CHANCE * np.sum(unexplained == np.roll(other, 1))
            for index, other in left.items()
        }
        best = max(excess, key=excess.__getitem__)
        if excess[best] < max(_FEWEST_EQUAL_CELLS, _SMALLEST_EQUAL_SHARE * len(rows)):
            break
        references.append(best)
        unexplained = np.where(unexplained == left.pop(best), np.nan, unexplained)
    return tuple(references)


def _far_from(levels: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """NaN but for the values that the nearest level would misstate badly, such as a sensor's rare jumps."""
    span = levels[-1] - levels[0]
    return np.where((values < levels[0] - span) | (values > levels[-1] + span), values, np.nan)
