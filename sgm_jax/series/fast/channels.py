"""A channel is a field that changes over time. It is drawn as steps where it is persistent, and else as levels.

So each channel is two fields of the row model, `level` and `step`, and a row fills at most one. A persistent channel
takes a level only to jump to a floor, a cap or a reset, or to come back after missing cells.
A missing cell fills neither.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec.field_fitting import Detail, fit_number_field, spikes, with_frequencies
from sgm_jax.data.codec.fields import ABSENT, LARGE_SHARE, NUMBER, Field
from sgm_jax.data.codec.marginal import Extent, fit_extent, fit_marginal
from sgm_jax.data.codec.relations import FEWEST_CELLS, SMALLEST_SHARE
from sgm_jax.data.codec.stages import Tokenised
from sgm_jax.privacy.owners import MIN_SUPPORT, Owners
from sgm_jax.rows.encoding import RowEncoding

LEVEL_DETAIL, STEP_DETAIL = Detail(spikes=4, references=0, exclusions=False), Detail(spikes=1)
_PERSISTENT_SPEARMAN, _PERSISTENT_PEARSON = 0.75, 0.65
"""The correlation with the row before from which a channel is drawn as steps."""
_SAME_STEP = 1e-3
"""Steps that are this close, in typical steps, differ only by binary noise."""
_FEWEST_PAIRS, _MOST_PAIRS = 20, 50_000
_SMALLEST_BOUND_SHARE = 0.003
_MOST_OFF_LATTICE, _TIMES_CHANCE = 0.2, 4


@dataclass(frozen=True)
class Channel:
    level: Field
    may_be_missing: bool
    step: Field = ABSENT
    relative: bool = False
    """Steps are logs of ratios, since prices move in proportion to their size."""
    extent: Extent = Extent(0.0, 0.0, 0.0)
    centre: float = 0.0
    spread: float = 1.0
    typical_step: float = 1.0
    lattice: tuple[float, ...] = ()
    """The values that it keeps to, if it does: a sensor's uneven steps, say. Its steps would drift off them."""

    @property
    def persistent(self) -> bool:
        return self.step != ABSENT

    @property
    def encoding(self) -> RowEncoding:
        return RowEncoding((self.level, self.step))

    def levels_and_steps(self, values: np.ndarray, follows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each is NaN where the row is not reached that way."""
        steps = _differences(values, follows, self.relative)
        for spike in self.step.levels:
            steps[np.abs(steps - spike) < self.typical_step * _SAME_STEP] = spike
        jumped = np.isin(values, self.level.levels) & (steps != 0)
        steps = np.where(jumped | (not self.persistent), np.nan, steps)
        return np.where(np.isnan(steps), values, np.nan), steps

    def tokenise(self, levels: np.ndarray, steps: np.ndarray, may_repeat: bool) -> Tokenised:
        """If it `may_repeat`, a step can have the token "the same as the last"."""
        level = self.level.tokenise(levels)
        step = self.step.tokenise(steps, [_last_steps(steps)] if may_repeat and self.step.references else [])
        return Tokenised(*map(np.column_stack, zip(level, step, strict=True)))


def fit_channel(field: Field, values: np.ndarray, follows: np.ndarray, owners: Owners) -> Channel:
    """`field` is what the codec made of these values as independent cells."""
    if not field.ordered or field == ABSENT:
        return Channel(field, field.missing)
    present, differences = values[~np.isnan(values)], _differences(values, follows, relative=False)
    extent = fit_extent(values, owners)
    inside = np.clip(present, extent.low, extent.high)
    centre, spread = float(extent.snap(inside.mean())), float(inside.std()) or 1.0
    channel = Channel(field, field.missing, extent=extent, centre=centre, spread=spread)

    later_rows = np.flatnonzero(~np.isnan(differences))
    later_rows = later_rows[:: max(1, len(later_rows) // _MOST_PAIRS)]
    if len(later_rows) < _FEWEST_PAIRS or not owners.enough(differences):
        return channel
    now, before = (np.clip(values[rows], extent.low, extent.high) for rows in (later_rows, later_rows - 1))
    channel = replace(channel, typical_step=_typical(np.abs(now - before)) or spread)
    if not field.marginal or not _is_persistent(now, before):
        return channel
    relative = bool(present.min() > 0 and _moves_in_proportion(now, before))
    jumps = Field(_jump_targets(values, differences, extent, owners))
    return _with_steps(replace(channel, level=jumps, step=Field(), relative=relative), values, follows, owners)


def fit_lattice(field: Field) -> tuple[float, ...]:
    """The values on which its marginal is flat, and its spikes, if those hold nearly all of its cells."""
    if not field.marginal:
        return ()
    quantiles, masses = np.array(field.marginal.quantiles), np.diff(field.marginal.probabilities)
    flat = np.diff(quantiles) == 0
    off_lattice = field.frequencies[NUMBER] * masses[~flat].sum() / sum(field.frequencies[: field.first_reference])
    values = np.union1d(quantiles[1:][flat], field.levels)
    return tuple(values.tolist()) if off_lattice < _MOST_OFF_LATTICE and len(values) > 1 else ()


def _is_persistent(now: np.ndarray, before: np.ndarray) -> bool:
    """Ranks alone would take a quiet floor that drifts for persistence, when the spikes above it have none."""
    by_ranks = _correlation(now, before, "spearman") > _PERSISTENT_SPEARMAN
    return by_ranks and _correlation(now, before, "pearson") > _PERSISTENT_PEARSON


def _moves_in_proportion(now: np.ndarray, before: np.ndarray) -> bool:
    """As a price does: it seldom stands still, and moves further when it is higher."""
    moves = np.abs(now - before)
    return bool(np.mean(moves == 0) < 0.05 and _correlation(moves, before, "spearman") > 0.3)


def _with_steps(channel: Channel, values: np.ndarray, follows: np.ndarray, owners: Owners) -> Channel:
    levels, steps = channel.levels_and_steps(values, follows)
    step = _step_field(steps[follows], _last_steps(steps)[follows], owners.take(follows))
    # A window can open on a missing cell, so there must be a way back even if the data has few.
    way_back = fit_marginal(values, owners) if channel.may_be_missing else None
    level = with_frequencies(replace(channel.level, marginal=way_back, missing=True), levels[follows])
    return replace(channel, level=level, step=step, typical_step=_typical(np.abs(steps)) or 1.0)


def _step_field(steps: np.ndarray, last_steps: np.ndarray, owners: Owners) -> Field:
    """With the last step as a reference if steps repeat far more often than chance would have it, as on a ramp."""
    plain = fit_number_field(steps, owners, detail=STEP_DETAIL)
    if not plain.marginal:
        return plain
    large_spikes = np.array(plain.levels)[plain.level_frequencies >= LARGE_SHARE]
    others = np.where(np.isin(steps, large_spikes), np.nan, steps)
    by_chance = np.sum(others == np.random.default_rng(0).permutation(last_steps))
    if np.sum(others == last_steps) - _TIMES_CHANCE * by_chance < max(FEWEST_CELLS, SMALLEST_SHARE * len(steps)):
        return plain
    return fit_number_field(steps, owners, [last_steps], STEP_DETAIL)


def _differences(values: np.ndarray, follows: np.ndarray, relative: bool) -> np.ndarray:
    with np.errstate(all="ignore"):
        differences = np.diff(np.log(values) if relative else values, prepend=np.nan)
    differences[~follows | ~np.isfinite(differences)] = np.nan
    # Steps that are equal but for binary noise all take their mean, so that they count as one value.
    known = ~np.isnan(differences)
    noise = (_typical(np.abs(differences[known])) or 1) * _SAME_STEP
    _, group, counts = np.unique(np.round(differences[known] / noise), return_inverse=True, return_counts=True)
    means = np.bincount(group, differences[known]) / counts
    differences[known] = np.where(np.abs(means) < noise, 0, means)[group]
    return differences


def _last_steps(steps: np.ndarray) -> np.ndarray:
    """Leaves out zeros, which have a token of their own."""
    last = np.append(np.nan, steps[:-1])
    return np.where(last == 0, np.nan, last)


def _jump_targets(values: np.ndarray, differences: np.ndarray, extent: Extent, owners: Owners) -> tuple[float, ...]:
    """The values that the channel moves to exactly, far more often than to those beside them."""
    arrivals = owners.tally(np.where(differences != 0, values, np.nan))
    shares = arrivals.counts / arrivals.counts.sum()
    is_bound = np.isin(arrivals.values, [extent.low, extent.high]) & (shares > _SMALLEST_BOUND_SHARE)
    is_reset = spikes(arrivals, most=2, large_share=1.0) & (shares > LARGE_SHARE)
    # On a coarse lattice every value is a spike. A reset is one that is reached from afar.
    for place in np.flatnonzero(is_reset):
        moves = np.abs(differences[values == arrivals.values[place]])
        is_reset[place] = _typical(moves) > 2 * _typical(np.abs(differences))
    return tuple(arrivals.values[arrivals.common & (is_bound | is_reset)].tolist())


def _typical(moves: np.ndarray) -> float:
    """The mean size of those that aren't zero, with the largest tenth cut down."""
    moves = moves[moves > 0]
    return float(np.minimum(moves, np.quantile(moves, 0.9)).mean()) if len(moves) >= MIN_SUPPORT else 0.0


def _correlation(first: np.ndarray, second: np.ndarray, method: str) -> float:
    return float(pd.DataFrame({0: first, 1: second}).corr(method).fillna(0).iloc[0, 1])
