"""Correcting the recursion for running on its own rows.

It is trained on true pasts. Left to itself, a step that is drawn a little too small looks like calm, and the next is
smaller still. So it is run on from real first rows, and each token's bias and each number's distribution function are
nudged until the runs hold as much of each as the real windows do.
"""

import jax
import numpy as np
from jax import Array
from scipy.special import ndtr, ndtri

from sgm_jax.data.sequences import counting_up
from sgm_jax.devices import agreed, replicated
from sgm_jax.drawing import subkey
from sgm_jax.rows.layout import Intervals, Layout
from sgm_jax.series.fast_engine import CHUNK, Runner, Task
from sgm_jax.series.fast_training import Series
from sgm_jax.training import Monitor, Params, Progress

WINDOWS, ROUNDS = 768, 10
FIRST_RATE = 0.2
MOST = 1.0
"""Some misses can't be mended, such as a step that the lattice always rounds away, and would grow without end."""
_KNOTS = np.linspace(-3, 3, 13)
_PRIOR_COUNT = 10


def calibrated(
    runner: Runner, params: Params, data: Series, windows: np.ndarray, key: Array, monitor: Monitor
) -> Params:
    tables = runner.recursion.tables
    layout, (task, real_rows) = tables.layout, _continuations(runner, data, windows)

    def statistics(rows: np.ndarray) -> np.ndarray:
        follows = task.wanted[:, 0]
        cells = tables.targets(tables.uncentred(rows), follows)[0].take(follows)
        return np.append(_log_counts(layout, cells), _knot_scores(layout, cells))

    def nudged(nudges: np.ndarray) -> Params:
        own, (biases, shifts) = jax.device_get(params), np.split(nudges, [len(layout.vocabulary.shares)])
        if layout.choices:
            own["tokens"]["params"]["bias"] = own["tokens"]["params"]["bias"] + biases.astype(np.float32)
        if layout.marginals:
            own["probabilities"] = _shifted(tables.quantiles[0], shifts.reshape(-1, len(_KNOTS)))
        return replicated(own)

    real = statistics(real_rows)
    nudges, last_miss, rates = np.zeros_like(real), np.zeros_like(real), np.full_like(real, FIRST_RATE)
    for turn in range(ROUNDS):
        weights = {"recursion": nudged(nudges)}
        rows = runner.fill(weights, subkey(key, turn), task, tables.bounds(), complete=False, foresee=False)
        miss = np.clip(real - statistics(rows), -1, 1)
        # Feedback multiplies some nudges tenfold, so each has its own rate, which halves whenever it overshoots.
        rates *= np.select([miss * last_miss > 0, miss * last_miss < 0], [1.25, 0.5], 1)
        nudges, last_miss = np.asarray(agreed(np.clip(nudges + rates * miss, -MOST, MOST))), miss
        monitor.report(Progress("calibrating", (turn + 1) / ROUNDS, float(np.abs(miss).mean())))
    return nudged(nudges)


def _continuations(runner: Runner, data: Series, windows: np.ndarray) -> tuple[Task, np.ndarray]:
    """The task of continuing evenly spread windows from their first rows, and the windows' real rows."""
    starts, stops = windows[np.argsort(windows[:, 0])[np.linspace(0, len(windows) - 1, WINDOWS).astype(int)]].T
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


def _knot_scores(layout: Layout, cells: Intervals) -> np.ndarray:
    """For each number and knot, the share of its cells that lie below the knot, as a normal score."""
    holds, edges = (layout.number_tokens(cells.tokens, np) == 0) & ~np.isnan(cells.low), ndtr(_KNOTS)
    prior = _PRIOR_COUNT / np.minimum(edges, 1 - edges)
    scores = np.empty((len(layout.marginals), len(edges)))
    for place, held in enumerate(holds.T):
        low, high = cells.low[held, place, None], cells.high[held, place, None]
        below = np.clip((edges - low) / np.maximum(high - low, 1e-9), 0, 1).sum(0)
        scores[place] = ndtri((below + prior * edges) / (held.sum() + prior))
    return scores


def _shifted(probabilities: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    scores = ndtri(probabilities.astype(float))
    moved = [own + np.interp(own, _KNOTS, shift) for own, shift in zip(scores, shifts, strict=True)]
    return np.maximum.accumulate(ndtr(moved), 1).astype(np.float32)
