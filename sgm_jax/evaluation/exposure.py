"""Asking of each real row whether the synthetic data exposes it.

Honest synthetic data also hits some real rows, above all in a coarse table. So the real rows are put in order, the
least likely to be hit first, and every beginning of that list has its hits set against what chance would give. One
copy of a rare row shows that way, and so do too many copies of ordinary ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammainc, gammaincc

from sgm_jax.data.codec.marginal import Extent, grid_step
from sgm_jax.data.codec.sums import find_sums
from sgm_jax.evaluation.copying import FEWEST_PROBES, nearest, probe_count
from sgm_jax.evaluation.points import as_points
from sgm_jax.evaluation.table_scores import some_rows
from sgm_jax.privacy.linking import cell_hashes, first_rows, row_hashes
from sgm_jax.privacy.owners import Owners

LEEWAY, SIGNIFICANCE = 2, 0.01
"""Hits count as exposure if twice the estimated chance would give as many less than one time in a hundred."""
NEAR = 1 / 3
"""A near copy is at most this share of the way from its row to the next real one."""
_BINS, _TAIL, _FEWEST_COUNTS = 10, 10, 5
_DEPENDENCE = 1000
"""How much likelier than under independence a row may be, where nothing like it has been seen at all."""


def exposed(real: np.ndarray, synthetic: np.ndarray, categories: Sequence[bool], owners: Owners) -> int:
    """How many real rows are in the synthetic data, exactly or nearly, beyond chance. Both are matrices of values."""
    if min(len(real), len(synthetic)) < 3 or real.shape[1] == 0:
        return 0
    numbers = {index: real[:, index] for index, category in enumerate(categories) if not category}
    computed = {index for index, formula in find_sums(numbers).items() if formula.exact}
    kept = [index for index in range(real.shape[1]) if index not in computed]
    pairs = [_comparable(real[:, index], synthetic[:, index], categories[index]) for index in kept]
    real, synthetic = (np.array(side).T for side in zip(*pairs, strict=True))
    categories = [categories[index] for index in kept]
    return max(_exact_copies(real, synthetic, categories, owners), _near_copies(real, synthetic, categories))


def _comparable(real: np.ndarray, synthetic: np.ndarray, category: bool) -> tuple[np.ndarray, np.ndarray]:
    """On the coarser of the two grids, so that rounding or single precision doesn't disguise a copy."""
    if category:
        return real, synthetic
    distinct = [pd.unique(side[~np.isnan(side)]) for side in (real, synthetic)]
    if np.array_equal(distinct[1].astype(np.float32), distinct[1]) and np.any(distinct[0] % 1):
        return real.astype(np.float32).astype(float), synthetic
    grid = Extent(0, 0, max(grid_step(side) for side in distinct) if len(distinct[1]) > 2 * _BINS else 0)
    return grid.snap(real), grid.snap(synthetic)


def _beyond_chance(hits: np.ndarray, expected: np.ndarray) -> int:
    """Both are running totals."""
    counts = np.maximum(hits, 1.0)
    # Each further hit is one more chance for a false alarm, so it is held to a stricter level.
    unlikely = (hits > 0) & (gammainc(counts, LEEWAY * expected) < SIGNIFICANCE / counts**3)
    return int(np.ceil((hits - expected)[unlikely].max(initial=0)))


def _exact_copies(real: np.ndarray, synthetic: np.ndarray, categories: Sequence[bool], owners: Owners) -> int:
    """Chance is judged by near misses, which differ from a real row in one cell, and by real rows that meet."""
    (row, distinct), theirs = pd.factorize(row_hashes(list(real.T))), row_hashes(list(synthetic.T))
    holders, copies = owners.support(row, len(distinct)), np.bincount(row)
    holders = np.minimum(holders, copies // np.gcd.reduce(copies))
    if replayed := _counts_too_alike(distinct[row], theirs):
        return replayed
    others = first_rows(theirs)
    real, synthetic, theirs = real[first_rows(row)], synthetic[others], theirs[others]
    hit = pd.Index(distinct).isin(theirs)
    if not np.any(hit & (holders < owners.least)):
        return 0

    columns = [_binned(real[:, place], synthetic[:, place], category, hit) for place, category in enumerate(categories)]
    log_chance = np.sum([np.log(column.share) for column in columns], 0)
    order = np.argsort(log_chance, kind="stable")
    order = order[holders[order] < owners.least]
    expected = np.cumsum((holders * (holders - 1.0))[order]) * len(others) / holders.sum()
    for place, column in enumerate(columns):
        ours = distinct - cell_hashes(real[:, place], place) + column.bins
        theirs_too = pd.Series(theirs - cell_hashes(synthetic[:, place], place) + column.synthetic_bins)
        near_misses = theirs_too.value_counts().reindex(ours, fill_value=0).to_numpy() - hit
        expected = np.maximum(expected, np.cumsum((near_misses * column.odds)[order]))
    # Where there is no near miss at all, chance is not nil, but it is less than one would have made it.
    one_miss = 1 / np.sum([1 / column.odds for column in columns], 0)
    independent = _DEPENDENCE * len(synthetic) * np.exp(log_chance)
    unseen = np.minimum(np.cumsum(one_miss[order]) / np.arange(1, len(order) + 1), np.cumsum(independent[order]))
    replayed = _too_few_missed(hit, holders, len(others))
    return max(replayed, _beyond_chance(np.cumsum(hit[order]), expected + unseen))


def _counts_too_alike(real: np.ndarray, synthetic: np.ndarray) -> int:
    """However coarse a table is, only a replay has each of its rows as often as it does. Both are rows' hashes."""
    row, distinct = pd.factorize(np.concatenate([real, synthetic]))
    ours, theirs = (np.bincount(side, minlength=len(distinct)) for side in np.split(row, [len(real)]))
    ratio = np.sqrt(len(synthetic) / len(real))
    chi_square = np.sum((ours * ratio - theirs / ratio) ** 2 / (ours + theirs))
    # Two samples of one source give the degrees of freedom, and drawing from the real rows gives half of that.
    chance = gammainc((len(distinct) - 1) / 2, LEEWAY * chi_square)
    too_alike = len(distinct) > _FEWEST_COUNTS and chance < SIGNIFICANCE / 100
    return int(np.minimum(ours, theirs).sum()) if too_alike else 0


def _too_few_missed(hit: np.ndarray, holders: np.ndarray, synthetic_rows: int) -> int:
    """In a coarse table, chance hits most rows. Unlike a replay, it misses many that one owner holds."""
    lone, pairs = holders == 1, np.sum(holders == 2)
    if not lone.any():
        return 0
    again = 2 * (pairs + 2 * np.sqrt(pairs + 1)) / lone.sum()
    expected = lone.sum() * np.exp(-again * synthetic_rows / holders.sum())
    missed = np.sum(lone & ~hit)
    return int(expected - missed) if gammaincc(missed + 1, expected / LEEWAY) < SIGNIFICANCE / 10 else 0


class _Binned(NamedTuple):
    """One column of the distinct rows. A near miss stays within a bin, and a category is one bin."""

    bins: np.ndarray
    synthetic_bins: np.ndarray
    share: np.ndarray
    """For each real cell, the chance that a new one equals it."""
    odds: np.ndarray
    """Those that a new cell in its bin does."""


def _binned(real: np.ndarray, synthetic: np.ndarray, category: bool, hit: np.ndarray) -> _Binned:
    present = real[~np.isnan(real)]
    measured = not category and len(present) > 0
    edges = _edges(present) if measured else np.zeros(0)
    bins, their_bins = (np.searchsorted(edges, side) for side in (real, synthetic))
    in_bin, theirs_in_bin = (np.bincount(side, minlength=len(edges) + 1)[bins] for side in (bins, their_bins))
    value, distinct = pd.factorize(np.concatenate([real, synthetic]), use_na_sentinel=False)
    our_values, their_values = np.split(value, [len(real)])
    ours, theirs = (np.bincount(side, minlength=len(distinct))[our_values] for side in (our_values, their_values))
    # Good and Turing's estimate of how likely a value that was seen once is to come again.
    again = min(1, int(np.sum(ours == 2)) / max(1, int(np.sum(ours == 1))))
    within = np.maximum((ours - 1 + again) / in_bin, (theirs - hit) / np.maximum(theirs_in_bin, 1))
    if measured and (step := grid_step(pd.unique(present))):
        widths = np.diff([present.min(), *edges, present.max()])
        within = np.maximum(within, step / (widths[bins] + step))
    within = np.clip(within, 1e-9, 1)
    odds = within / np.maximum(1 - within, 0.05)
    return _Binned(bins.astype(np.uint64), their_bins.astype(np.uint64), within * in_bin / len(real), odds)


def _edges(values: np.ndarray) -> np.ndarray:
    """Each bin has several distinct values, so that there is something to miss by."""
    distinct = np.unique(values)
    bins = min(_BINS, len(distinct) // 5)
    return distinct[np.arange(1, bins) * len(distinct) // max(1, bins)]


def _near_copies(real: np.ndarray, synthetic: np.ndarray, categories: Sequence[bool]) -> int:
    """Chance is judged by how near synthetic rows come to each other, on the same measure."""
    real, synthetic = as_points(
        [pd.DataFrame(side).drop_duplicates().to_numpy() for side in (real, synthetic)], categories
    )
    if min(len(real), len(synthetic)) < _TAIL:
        return 0
    count = probe_count(max(len(real), len(synthetic)))
    ours, theirs = some_rows(real, count), some_rows(synthetic, max(FEWEST_PROBES, count // 4))
    with np.errstate(all="ignore"):
        found = nearest(synthetic, ours, 1)[0][:, 0] / nearest(real, ours, 2)[0][:, 1]
        usual = nearest(synthetic, theirs, 2)[0][:, 1] / nearest(real, theirs, 1)[0][:, 0]
    found, usual = np.sort(found[(found > 0) & (found < NEAR)]), np.sort(usual[(usual > 0) & np.isfinite(usual)])
    if len(usual) < _TAIL:
        return 0
    # Below the few nearest, the count is taken to fall only as fast as it would along a line.
    tail = usual[_TAIL - 1]
    below = np.where(found < tail, _TAIL * found / tail, np.searchsorted(usual, found, "right"))
    beyond = _beyond_chance(np.arange(1, len(found) + 1), below * len(ours) / len(theirs))
    return round(beyond * len(real) / len(ours))
