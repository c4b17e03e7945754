"""How the fast recipe sees a channel: as steps from the last row where it is persistent, and as levels elsewhere.

Each channel is two fields, `level` and `step`, and a row fills at most one. A persistent channel takes a level only
to land on a floor, a cap or a reset, or to come back after missing cells. A missing cell fills neither.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec.fields import ABSENT, LARGE_SHARE, Cells, Detail, Field, fit_number_field, spikes, with_shares
from sgm_jax.data.codec.marginal import Extent, fit_extent, fit_marginal
from sgm_jax.privacy.owners import MIN_SUPPORT, Owners

PERSISTENT_CORRELATION = 0.75
LEVEL_DETAIL, STEP_DETAIL = Detail(spikes=4, twins=0), Detail(spikes=1, twins=1)
_SAME_STEP = 1e-3
_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Channel:
    level: Field
    gappy: bool
    step: Field = ABSENT
    relative: bool = False
    """Steps are logs of ratios, since prices move in proportion to their size."""
    extent: Extent = Extent(0.0, 0.0, 0.0)
    centre: float = 0.0
    spread: float = 1.0
    step_size: float = 1.0

    @property
    def persistent(self) -> bool:
        return self.step != ABSENT

    def steps(self, values: np.ndarray, follows: np.ndarray) -> np.ndarray:
        """NaN where a row is not reached by a step."""
        steps = _differences(values, follows, self.relative)
        for level in self.step.levels:
            steps[np.abs(steps - level) < self.step_size * _SAME_STEP] = level
        landed = np.isin(values, self.level.levels) & (steps != 0)
        return np.where(landed | (not self.persistent), np.nan, steps)

    def cells(self, values: np.ndarray, follows: np.ndarray, repeats: bool) -> Cells:
        """With `repeats`, a step may have the token "the same as the last"."""
        steps = self.steps(values, follows)
        level = self.level.split(np.where(np.isnan(steps), values, np.nan), [].__getitem__)
        last = _last_steps(steps) if repeats else np.full(len(steps), np.nan)
        return Cells(*map(np.column_stack, zip(level, self.step.split(steps, lambda _: last), strict=True)))


def fit_channel(field: Field, values: np.ndarray, follows: np.ndarray, owners: Owners) -> Channel:
    """`field` is what the codec made of these values as independent cells."""
    if not field.ordered or field == ABSENT:
        return Channel(field, field.missing)
    present, differences = values[~np.isnan(values)], _differences(values, follows, relative=False)
    extent = fit_extent(values, owners)
    inside = np.clip(present, extent.low, extent.high)
    channel = Channel(
        field, field.missing, extent=extent, centre=float(extent.snap(inside.mean())), spread=float(inside.std()) or 1.0
    )
    pairs = np.flatnonzero(~np.isnan(differences))
    pairs = pairs[:: max(1, len(pairs) // _SAMPLE_ROWS)]
    if len(pairs) < 20 or not owners.enough(differences):
        return channel
    now, before = (np.clip(values[rows], extent.low, extent.high) for rows in (pairs, pairs - 1))
    moves = np.abs(now - before)
    channel = replace(channel, step_size=_typical(moves) or channel.spread)
    # Ranks alone would take a quiet floor that drifts for persistence, when the spikes above it have none.
    alike = _correlation(now, before) > PERSISTENT_CORRELATION and _correlation(now, before, "pearson") > 0.65
    if not field.marginal or not alike:
        return channel

    relative = bool(present.min() > 0 and np.mean(moves == 0) < 0.05 and _correlation(moves, before) > 0.3)
    channel = replace(
        channel, level=Field(_landings(values, differences, extent, owners)), step=Field(), relative=relative
    )
    steps = channel.steps(values, follows)
    step = fit_number_field(steps[follows], owners.take(follows), {0: _last_steps(steps)[follows]}, STEP_DETAIL)
    levels = np.where(np.isnan(steps), values, np.nan)[follows]
    # A window can open on a missing cell, so there must be a way back even if the data has few.
    marginal = fit_marginal(values, owners) if field.missing else None
    level = with_shares(replace(channel.level, marginal=marginal, missing=True), levels, {})
    return replace(channel, level=level, step=step, step_size=_typical(np.abs(steps[~np.isnan(steps)])) or 1.0)


def _differences(values: np.ndarray, follows: np.ndarray, relative: bool) -> np.ndarray:
    with np.errstate(all="ignore"):
        differences = np.diff(np.log(values) if relative else values, prepend=np.nan)
    differences[~follows | ~np.isfinite(differences)] = np.nan
    # Steps that are equal but for binary noise all take their mean, so that they count as one value.
    known = ~np.isnan(differences)
    size = _typical(np.abs(differences[known])) or 1
    _, group, counts = np.unique(
        np.round(differences[known] / (size * _SAME_STEP)), return_inverse=True, return_counts=True
    )
    means = np.bincount(group, differences[known]) / counts
    differences[known] = np.where(np.abs(means) < size * _SAME_STEP, 0, means)[group]
    return differences


def _last_steps(steps: np.ndarray) -> np.ndarray:
    """Leaves out zeros, which have a token of their own."""
    last = np.append(np.nan, steps[:-1])
    return np.where(last == 0, np.nan, last)


def _landings(values: np.ndarray, differences: np.ndarray, extent: Extent, owners: Owners) -> tuple[float, ...]:
    """The values that the channel moves to exactly, far more often than to those beside them."""
    arrivals = owners.tally(np.where(differences != 0, values, np.nan))
    share = arrivals.counts / arrivals.counts.sum()
    at_bound = np.isin(arrivals.values, [extent.low, extent.high]) & (share > 0.003)
    peaks = spikes(arrivals, 2, large=1.0) & (share > LARGE_SHARE)
    # On a coarse lattice every value is a peak. A reset is one that is reached from afar.
    for place in np.flatnonzero(peaks):
        moves = np.abs(differences[values == arrivals.values[place]])
        peaks[place] = _typical(moves) > 2 * _typical(np.abs(differences))
    return tuple(arrivals.values[arrivals.common & (at_bound | peaks)].tolist())


def _typical(moves: np.ndarray) -> float:
    """The mean size of the ordinary moves."""
    moves = moves[moves > 0]
    return float(np.minimum(moves, np.quantile(moves, 0.9)).mean()) if len(moves) >= MIN_SUPPORT else 0.0


def _correlation(first: np.ndarray, second: np.ndarray, method: str = "spearman") -> float:
    return float(pd.DataFrame({0: first, 1: second}).corr(method).fillna(0).iloc[0, 1])
