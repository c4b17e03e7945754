"""Nudging a trained row model until its own samples hold as much of each token, and as much spread, as the data.

Sampling feeds the networks their own draws, so small errors add up. In a series, a step that is drawn a little too
small looks like calm, and the next is smaller still. Each token's bias is nudged, and each number's heat:
the size of the noise that it starts from. Stretching the results would part numbers that are nearly equal.
"""

from collections.abc import Callable

import jax
import numpy as np

from sgm_jax.devices import agreed, replicated
from sgm_jax.rows.layout import Intervals, Layout
from sgm_jax.training import Monitor, Params, Progress

ROUNDS, AVERAGED_ROUNDS = 10, 5
FIRST_RATE = 0.25
MOST_BIAS, MOST_LOG_HEAT = 1.5, 0.3
"""Some misses can't be mended, such as a step that a lattice always rounds away, and would grow without end."""
_PRIOR_COUNT = 10


def calibrated(
    layout: Layout, params: Params, real: Intervals, draw: Callable[[Params, int], Intervals], monitor: Monitor
) -> Params:
    """`draw` takes the round's number. Its rows are to match the `real` ones."""

    def statistics(cells: Intervals) -> np.ndarray:
        scale = len(real.tokens) / len(cells.tokens)
        return np.append(_log_counts(layout, cells, scale), _log_spreads(layout, cells, scale))

    def nudged(nudges: np.ndarray) -> Params:
        own, (biases, log_heats) = jax.device_get(params), np.split(nudges.astype("f"), [len(layout.vocabulary.shares)])
        if layout.choices:
            own["tokens"]["params"]["bias"] = own["tokens"]["params"]["bias"] + biases
        if layout.marginals:
            own["heat"] = np.exp(log_heats)
        return replicated(own)

    wanted = statistics(real)
    most = np.repeat([MOST_BIAS, MOST_LOG_HEAT], [len(layout.vocabulary.shares), len(layout.marginals)])
    trail, last_miss, rates = [np.zeros_like(wanted)], np.zeros_like(wanted), np.full_like(wanted, FIRST_RATE)
    for turn in range(ROUNDS):
        miss = np.clip(wanted - statistics(draw(nudged(trail[-1]), turn)), -1, 1)
        # Feedback multiplies some nudges tenfold, so each has its own rate, which halves whenever it overshoots.
        rates *= np.select([miss * last_miss > 0, miss * last_miss < 0], [1.25, 0.5], 1)
        trail.append(np.asarray(agreed(np.clip(trail[-1] + rates * miss, -most, most))))
        last_miss = miss
        monitor.report(Progress("calibrating", (turn + 1) / ROUNDS))
    return nudged(np.mean(trail[-AVERAGED_ROUNDS:], 0))


def _log_counts(layout: Layout, cells: Intervals, scale: float) -> np.ndarray:
    vocabulary = layout.vocabulary
    tokens = (cells.tokens + vocabulary.firsts[None])[cells.tokens >= 0].astype(int)
    return np.log(scale * np.bincount(tokens, minlength=len(vocabulary.shares)) + _PRIOR_COUNT)


def _log_spreads(layout: Layout, cells: Intervals, scale: float) -> np.ndarray:
    """Of each number's normal scores."""
    tokens, scores = cells.at(np.random.default_rng(0).random(cells.low.shape))
    holds = (layout.number_tokens(tokens, np) == 0) & ~np.isnan(scores)
    squares = np.where(holds, np.square(scores), 0).sum(0)
    return np.log((scale * squares + _PRIOR_COUNT) / (scale * holds.sum(0) + _PRIOR_COUNT)) / 2
