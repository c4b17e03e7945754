"""The features that the recursion's networks see, each scaled by hand to about unit size.

A model saves the names of its features in order, and is given just those. A saved name keeps its formula, so a new or
changed feature needs a new name.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float

from sgm_jax.data.time.timeline import Cycle
from sgm_jax.runtime.arrays import Tensor
from sgm_jax.series.fast.channel_codec import ChannelCodec, Row
from sgm_jax.series.fast.covariates import Calendar, Covariates
from sgm_jax.series.fast.history import LONGEST_REACH, SAME_STEP, History, Memory, arcsinh, in_typical_steps
from sgm_jax.series.fast.seasons import REMEMBERED, Season

MOST_CONTRASTS = 32
_NARROWEST, _WIDEST = 1e-9, 0.1
"""The variances, in the channels' own, between which a combination of them is a contrast."""

_OF_LAST_ROW = "level", "step", "step_size", "to_mean", "to_oldest"
_OF_LOOKAHEAD = "nearness", "is_observed", "pace", "upcoming_level"
_OF_SEASON = "step", "offset", "forecast", "scatter", "pace"
_OF_STEP_MEANS = "experience", "maturity", "fast_mean", "slow_mean", "fast_size", "mean_size", "share_still"
_OF_STEPS = *_OF_STEP_MEANS, "is_still", "last_move", "repeats", "just_changed"
_OF_WHOLE_ROW = "contrasts", "missing", "at_spike", "unknown_steps", "age", "upcoming_at_spike"


@dataclass(frozen=True)
class FeatureSet:
    alone: tuple[str, ...]
    """Those for the reader of each channel alone. Each has a column for every channel."""
    together: tuple[str, ...]
    """Those for the encoder of all channels together."""
    memory: Memory
    calendar: Calendar
    seasons: tuple[Season, ...]
    contrasts: tuple[tuple[float, ...], ...]
    """`fit_contrasts`"""

    def compute(self, channels: ChannelCodec, history: History, covariates: Covariates) -> dict[str, Array]:
        """Every feature, shaped (batch, ...). XLA drops those that aren't used."""
        seasonal_weight = self.seasonal_weight(covariates)
        # The last few days say more than the calendar and the levels, which would pull back to the training period.
        absolute = 1 if seasonal_weight is None else 1 - seasonal_weight
        contrasts = np.array(self.contrasts, np.float32)
        features = {
            **_of_last_row(channels, history, absolute),
            **_of_steps(history),
            **_of_lookahead(channels, history, covariates, absolute),
            "contrasts": absolute * arcsinh(_scaled(channels, history.last) @ contrasts[:-1] + contrasts[-1:]),
            "calendar": absolute * self.calendar.features(covariates.phases),
            "static": covariates.static,
            "progress": covariates.progress,
        }
        for place in range(len(self.seasons)):
            of_season = _of_season(channels, history, covariates, place)
            features |= {f"season_{place}_{name}": feature for name, feature in of_season.items()}
        if seasonal_weight is not None:
            features["seasonal_weight"] = jnp.broadcast_to(seasonal_weight, history.last.shape)
        return features

    def seasonal_weight(self, covariates: Covariates) -> Float[Array, "batch 1"] | None:
        """How much is remembered of the shortest season."""
        return jnp.mean(covariates.seasonal.weight[:, 0], 1, keepdims=True) if self.seasons else None


def choose_features(
    channels: ChannelCodec, rows: np.ndarray, window: int, cycles: tuple[Cycle, ...], periods: Sequence[int]
) -> FeatureSet:
    seasons = tuple(map(Season, periods, REMEMBERED, strict=False))
    prefixes = [f"season_{place}_" for place in range(len(seasons))]
    by_channel = (*_OF_LAST_ROW, *_OF_LOOKAHEAD, *(prefix + name for prefix in prefixes for name in _OF_SEASON))
    alone = (*by_channel, *_OF_STEPS, "seasonal_weight") if seasons else (*by_channel, *_OF_STEPS)
    together = (
        *by_channel,
        *_OF_WHOLE_ROW,
        *(f"{prefix}weight" for prefix in prefixes),
        "calendar",
        "static",
        "progress",
    )
    contrasts = tuple(map(tuple, fit_contrasts(channels, rows).tolist()))
    return FeatureSet(alone, together, Memory(min(window - 1, LONGEST_REACH)), Calendar(cycles), seasons, contrasts)


def fit_contrasts(channels: ChannelCodec, rows: np.ndarray) -> Float[np.ndarray, "channel+1 contrast"]:
    """The combinations of levels that hardly vary, such as a day's high less its low, stretched to unit size.

    They must be seen to be kept, and are lost in the channels' own wide ranges. The last row is the offset.
    """
    scaled = np.nan_to_num(np.asarray(_scaled(channels, pd.DataFrame(rows).ffill().to_numpy()), float))
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(scaled.T)))
    narrow = np.flatnonzero((variances > _NARROWEST) & (variances < _WIDEST))[:MOST_CONTRASTS]
    weights = directions[:, narrow] / np.sqrt(variances[narrow] + 1e-6)
    return np.vstack([weights, -scaled.mean(0) @ weights])


def _of_last_row(channels: ChannelCodec, history: History, absolute: Tensor) -> dict[str, Array]:
    """`absolute` is how much is shown of the persistent channels' levels, from 0 to 1."""
    step, spikes = in_typical_steps(channels, history.step), channels.spikes
    level = jnp.where(history.missing, jnp.nan, history.last)
    beside_spike = jnp.where(spikes.is_step[None], history.step[:, spikes.channel], level[:, spikes.channel])
    tolerance = np.where(spikes.is_step, SAME_STEP * channels.arrays.typical_step[0, spikes.channel], 0)
    oldest = history.recent[:, 0]
    return {
        "level": _level(channels, history.last, absolute),
        "step": step,
        "step_size": jnp.abs(step),
        "to_mean": in_typical_steps(channels, channels.step(history.last, history.mean) / 2),
        "to_oldest": history.age**2 * in_typical_steps(channels, channels.step(history.last, oldest) / 2),
        "missing": history.missing[:, np.flatnonzero(channels.arrays.may_be_missing)],
        "at_spike": jnp.abs(beside_spike - spikes.value[None]) <= tolerance[None],
        "unknown_steps": jnp.isnan(history.step).mean(1, keepdims=True),
        "age": history.age,
    }


def _of_steps(history: History) -> dict[str, Array]:
    steps = history.statistics
    # Dividing by the weight takes the start at zero out of a running mean, and the constant steadies the first few.
    weight = steps.weight + 0.1
    floor = 0.2 - 0.15 * steps.weight
    return {
        "experience": steps.weight + history.age - 1,
        "maturity": jnp.broadcast_to(history.age**4, weight.shape),
        "fast_mean": steps.fast_mean,
        "slow_mean": 2 * (steps.slow_mean / weight),
        "fast_size": jnp.abs(steps.fast_mean),
        "mean_size": jnp.log(steps.mean_size / weight + floor) + 0.5,
        "share_still": 2 * (steps.share_still / weight),
        "is_still": history.step == 0,
        "last_move": steps.last_move,
        "repeats": steps.repeats / 4,
        "just_changed": steps.repeats == 1,
    }


def _of_lookahead(
    channels: ChannelCodec, history: History, covariates: Covariates, absolute: Tensor
) -> dict[str, Array]:
    """Of each channel's next observed value."""
    none_ahead = jnp.isnan(covariates.upcoming)
    nearness = jnp.where(none_ahead, 0, 1 / (1 + covariates.wait))
    target = jnp.where(none_ahead, history.last, covariates.upcoming)
    is_level = ~channels.spikes.is_step
    channel, value = channels.spikes.channel[is_level], channels.spikes.value[is_level]
    return {
        "nearness": nearness,
        "is_observed": nearness == 1,
        "pace": in_typical_steps(channels, nearness * channels.step(history.last, target) / 2),
        "upcoming_level": jnp.sqrt(nearness) * _level(channels, target, absolute),
        "upcoming_at_spike": (target[:, channel] == value[None]) * nearness[:, channel],
    }


def _of_season(channels: ChannelCodec, history: History, covariates: Covariates, place: int) -> dict[str, Array]:
    weight, before, at, carry, scatter = covariates.seasonal.take(np.s_[:, place])
    ahead = jnp.where(jnp.isnan(covariates.upcoming), jnp.nan, covariates.upcoming_seasonal[:, place])
    steps = {
        "step": channels.step(before, at),
        "offset": channels.step(history.last, before) / 2,
        "forecast": channels.step(history.last, at + carry * (history.last - before)),
        "scatter": channels.step(before, before + 2 * scatter),
        "pace": channels.step(before, ahead) / (1 + covariates.wait) / 2,
    }
    features = {name: weight * in_typical_steps(channels, step) for name, step in steps.items()}
    return features | {"weight": jnp.mean(weight, 1, keepdims=True)}


def _level(channels: ChannelCodec, row: Row, absolute: Tensor) -> Row:
    return jnp.where(channels.arrays.persistent, absolute, 1) * 4 * arcsinh(_scaled(channels, row) / 4)


def _scaled(channels: ChannelCodec, row: Tensor) -> Row:
    """Held within the training range, so that beyond it the networks behave as at its edge."""
    bounds, arrays = channels.bounds(), channels.arrays
    row = jnp.clip(row, bounds.low[None], bounds.high[None])
    if arrays.relative.any():
        centre = np.where(arrays.relative, arrays.centre, 1)
        row = jnp.where(arrays.relative, centre * jnp.log(jnp.maximum(1 + row / centre, 1e-6)), row)
    return row / arrays.spread
