"""Correcting the recursion for running on its own rows.

It is trained on true pasts. Left to itself, a step that is drawn a little too small looks like calm, and the next is
smaller still. So it is run on from real first rows, and nudged until the runs match the real windows: in each token's
share by its bias, and in each number's mean and spread by the noise that it starts from.
"""

import jax
import numpy as np
from jax import Array

from sgm_jax.data.time.series_codec import counting_up
from sgm_jax.rows.encoding import Intervals, Layout
from sgm_jax.runtime.batches import subkey
from sgm_jax.runtime.devices import agreed, replicated
from sgm_jax.series.fast.rollout import CHUNK, Runner, Task
from sgm_jax.series.fast.training import Series
from sgm_jax.training import Monitor, Params, Progress

WINDOW_CHANNELS, FEWEST_WINDOWS, MOST_WINDOWS = 24_000, 256, 2048
ROUNDS, AVERAGED_ROUNDS = 10, 5
FIRST_RATE = 0.25
MOST_BIAS, MOST_NOISE = 1.5, 0.06
"""Some misses can't be mended, such as a step that a lattice always rounds away, and would grow without end.
Nor should every step be widened to make up for a few large ones."""
_PRIOR_COUNT = 10


def calibrated(
    runner: Runner, params: Params, data: Series, windows: np.ndarray, key: Array, monitor: Monitor
) -> Params:
    tables = runner.recursion.tables
    layout, (task, real_rows) = tables.layout, _continuations(runner, data, windows)

    def statistics(rows: np.ndarray) -> np.ndarray:
        follows = task.wanted[:, 0]
        cells = tables.targets(tables.uncentred(rows), follows)[0].take(follows)
        return np.append(_log_counts(layout, cells), _moments(layout, cells))

    def nudged(nudges: np.ndarray) -> Params:
        own, (biases, noise) = jax.device_get(params), np.split(nudges.astype("f"), [len(layout.vocabulary.shares)])
        if layout.choices:
            own["tokens"]["params"]["bias"] = own["tokens"]["params"]["bias"] + biases
        if layout.marginals:
            own["noise"] = noise.reshape(2, -1)
        return replicated(own)

    real = statistics(real_rows)
    most = np.repeat([MOST_BIAS, MOST_NOISE], [len(layout.vocabulary.shares), 2 * len(layout.marginals)])
    trail, last_miss, rates = [np.zeros_like(real)], np.zeros_like(real), np.full_like(real, FIRST_RATE)
    for turn in range(ROUNDS):
        weights = {"recursion": nudged(trail[-1])}
        rows = runner.fill(weights, subkey(key, turn), task, tables.bounds(), complete=False, foresee=False)
        miss = np.clip(real - statistics(rows), -1, 1)
        # Feedback multiplies some nudges tenfold, so each has its own rate, which halves whenever it overshoots.
        rates *= np.select([miss * last_miss > 0, miss * last_miss < 0], [1.25, 0.5], 1)
        trail.append(np.asarray(agreed(np.clip(trail[-1] + rates * miss, -most, most))))
        last_miss = miss
        monitor.report(Progress("calibrating", (turn + 1) / ROUNDS))
    return nudged(np.mean(trail[-AVERAGED_ROUNDS:], 0))


def _continuations(runner: Runner, data: Series, windows: np.ndarray) -> tuple[Task, np.ndarray]:
    """The task of continuing evenly spread windows from their first rows, and the windows' real rows."""
    count = np.clip(min(WINDOW_CHANNELS // data.rows.shape[1], 4 * len(windows)), FEWEST_WINDOWS, MOST_WINDOWS)
    starts, stops = windows[np.argsort(windows[:, 0])[np.arange(count) * len(windows) // count]].T
    lengths = np.minimum(stops - starts, CHUNK)
    firsts, steps = np.repeat(starts, lengths), counting_up(lengths)
    rows = data.rows[firsts + steps]
    wanted = np.broadcast_to(steps[:, None] > 0, rows.shape)
    phases = data.phases[firsts + (steps if runner.schema.timeline.regular else 1)]
    features = data.entity_features[data.entities[starts]]
    return Task(lengths, features, np.where(wanted, np.nan, rows), wanted, phases, data.places[firsts + steps]), rows


def _log_counts(layout: Layout, cells: Intervals) -> np.ndarray:
    vocabulary = layout.vocabulary
    tokens = (cells.tokens + vocabulary.firsts[None])[cells.tokens >= 0].astype(int)
    return np.log(np.bincount(tokens, minlength=len(vocabulary.shares)) + _PRIOR_COUNT)


def _moments(layout: Layout, cells: Intervals) -> np.ndarray:
    """The mean and the log of the spread of each number's normal scores."""
    tokens, scores = cells.at(np.random.default_rng(0).random(cells.low.shape))
    holds = (layout.number_tokens(tokens, np) == 0) & ~np.isnan(scores)
    count = holds.sum(0) + _PRIOR_COUNT
    sums, squares = (np.where(holds, scores**power, 0).sum(0) for power in (1, 2))
    return np.append(sums / count, np.log((squares + _PRIOR_COUNT) / count) / 2)
