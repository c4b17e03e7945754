"""Choosing a field's tokens: its levels and its spikes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from sgm_jax.data.codec.fields import ABSENT, LARGE_SHARE, Field, equal
from sgm_jax.data.codec.marginal import fit_marginal, grid_step
from sgm_jax.data.codec.stages import UNKNOWN
from sgm_jax.privacy.owners import Owners, Tally

FEW_VALUES = 20
"""A number with no more common values than this is modelled as levels alone."""
_MOST_STRAY_SHARE = 0.02
"""Unless more of its cells than this lie between them."""
_FEWEST_SPIKE_CELLS, _SMALLEST_SPIKE_SHARE, _SPIKE_HEIGHT = 20, 0.001, 3
_SMALLEST_OWN_SHARE = 0.25
_PSEUDOCOUNT = 0.5


@dataclass(frozen=True)
class Detail:
    """How much of the data's structure a recipe wants the codec to take over."""

    spikes: int = 32
    references: int = 4
    """The most tokens of each sort that a number field may have."""
    relations: bool = True
    """Whether to look for computed columns and orderings."""
    exclusions: bool = True
    """Whether to look for tokens that never meet."""


def fit_category_field(values: np.ndarray, levels: int) -> Field:
    field = Field(tuple(map(float, range(levels))), missing=bool(np.isnan(values).any()), ordered=False)
    return with_frequencies(field, values)


def fit_number_field(
    values: np.ndarray, owners: Owners, references: Sequence[np.ndarray] = (), detail: Detail = Detail()
) -> Field:
    """`references` are the results of formulas that it often equals."""
    if not owners.enough(values):
        return ABSENT
    tally = owners.tally(values)
    shares = tally.counts / tally.counts.sum()
    few = tally.common.sum() <= FEW_VALUES and len(shares) <= 2 * FEW_VALUES
    discrete = few and shares[~tally.common].sum() < _MOST_STRAY_SHARE
    discrete = discrete and not references
    is_level = tally.common if discrete else spikes(tally, detail.spikes)
    referred = np.any([np.zeros(len(values), bool), *(equal(values, results) for results in references)], 0)
    if references:
        is_level &= _stands_apart(tally, owners.tally(np.where(referred, np.nan, values)), detail.spikes)
    field = Field(
        tuple(tally.values[is_level].tolist()), references=len(references), missing=bool(np.isnan(values).any())
    )

    if not discrete or owners.enough(_far_from(field.levels, values)):
        rest = np.where(referred | np.isin(values, field.levels), np.nan, values)
        if owners.enough(rest):
            field = replace(field, marginal=fit_marginal(rest, owners))
        elif references or not field.levels:
            field = replace(field, marginal=fit_marginal(values, owners))

    token_z = np.zeros(field.token_count)
    token_z[field.first_level : field.first_reference] = ndtri(shares.cumsum() - shares / 2)[is_level].round(3)
    return with_frequencies(replace(field, token_z=tuple(token_z.tolist())), values, references)


def with_frequencies(field: Field, values: np.ndarray, references: Sequence[np.ndarray] = ()) -> Field:
    # First without the references, because the spikes' frequencies say which of them come before a reference.
    for results in ((), references) if references else ((),):
        tokens, _ = field.tokenise(values, results)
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


def _stands_apart(tally: Tally, unreferred: Tally, most_spikes: int) -> np.ndarray:
    """A mask over the values that would be spikes without the references, which may be all that makes one."""
    own_counts = np.zeros_like(tally.counts)
    own_counts[np.searchsorted(tally.values, unreferred.values)] = unreferred.counts
    still_spikes = np.isin(tally.values, unreferred.values[spikes(unreferred, most_spikes)])
    is_large = tally.counts >= LARGE_SHARE * tally.counts.sum()
    # Zeros are so common that one reference or another matches most of them by chance.
    return np.where(is_large, (own_counts >= _SMALLEST_OWN_SHARE * tally.counts) | (tally.values == 0), still_spikes)


def _far_from(levels: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """NaN but for the values that the nearest level would misstate badly, such as a sensor's rare jumps."""
    span = levels[-1] - levels[0]
    return np.where((values < levels[0] - span) | (values > levels[-1] + span), values, np.nan)
