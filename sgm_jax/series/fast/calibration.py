"""Correcting the recursion for running on its own rows (exposure bias).

It is trained on true pasts. Left to itself, a step that is drawn a little too small looks like calm, and the next is
smaller still. So it is run on from real first rows, and corrected until the runs match the real windows: in each
token's frequency by its bias, and in each number's mean and spread by the noise that it starts from.
"""

import jax
import numpy as np
from jax import Array

from sgm_jax.data.codec.stages import UNKNOWN
from sgm_jax.data.time.order import counting_up
from sgm_jax.rows.encoding import Intervals, RowEncoding
from sgm_jax.runtime.arrays import Weights
from sgm_jax.runtime.devices import agreed, replicated
from sgm_jax.runtime.keys import subkey
from sgm_jax.series.fast.rollout import CHUNK, Request, Rollout, span_rows
from sgm_jax.series.fast.sequences import Sequences
from sgm_jax.training.monitor import Monitor, Progress

WINDOW_CHANNELS, FEWEST_WINDOWS, MOST_WINDOWS = 24_000, 256, 2048
ROUNDS, AVERAGED_ROUNDS = 10, 5
FIRST_RATE, RATE_GROWTH, RATE_CUT = 0.25, 1.25, 0.5
LARGEST_BIAS, LARGEST_NOISE_CHANGE = 1.5, 0.06
"""Some misses can't be mended, such as a step that a lattice always rounds away, and would grow without end.
Nor should every step be widened to make up for a few large ones."""
_PRIOR_COUNT = 10


def calibrate(
    rollout: Rollout, weights: Weights, sequences: Sequences, windows: np.ndarray, key: Array, monitor: Monitor
) -> Weights:
    """A correction, like the statistics, has an entry for each token, then for each number's mean and log spread."""
    channels = rollout.recursion.channels
    encoding, request = channels.encoding, _continuing(sequences, windows)

    def statistics(rows: np.ndarray) -> np.ndarray:
        follows = request.wanted[:, 0]
        targets, _ = channels.targets(channels.uncentred(rows), follows)
        drawn = targets.take(follows)
        return np.append(_log_counts(encoding, drawn), _moments(encoding, drawn))

    real = statistics(sequences.rows[span_rows(request.starts, request.lengths)])
    largest = np.repeat([LARGEST_BIAS, LARGEST_NOISE_CHANGE], [encoding.vocabulary.size, 2 * len(encoding.marginals)])
    corrections, last_miss, rates = [np.zeros_like(real)], np.zeros_like(real), np.full_like(real, FIRST_RATE)
    for turn in range(ROUNDS):
        rows = rollout(_corrected(encoding, weights, corrections[-1]), subkey(key, turn), request)
        miss = np.clip(real - statistics(rows), -1, 1)
        # Feedback multiplies some corrections tenfold, so each has a rate that is cut when it overshoots (Rprop).
        rates *= np.select([miss * last_miss > 0, miss * last_miss < 0], [RATE_GROWTH, RATE_CUT], 1)
        corrections.append(np.asarray(agreed(np.clip(corrections[-1] + rates * miss, -largest, largest))))
        last_miss = miss
        monitor.report(Progress("calibrating", (turn + 1) / ROUNDS))
    return _corrected(encoding, weights, np.mean(corrections[-AVERAGED_ROUNDS:], 0))


def _continuing(sequences: Sequences, windows: np.ndarray) -> Request:
    """Evenly spread windows, from their first rows alone."""
    channels = sequences.rows.shape[1]
    count = np.clip(min(WINDOW_CHANNELS // channels, 4 * len(windows)), FEWEST_WINDOWS, MOST_WINDOWS)
    in_time_order = windows[np.argsort(windows[:, 0])]
    starts, stops = in_time_order[np.arange(count) * len(windows) // count].T
    lengths = np.minimum(stops - starts, CHUNK)
    wanted = np.broadcast_to(counting_up(lengths)[:, None] > 0, (lengths.sum(), channels))
    return Request(sequences.without_seasons(), starts, lengths, sequences.entities[starts], wanted)


def _corrected(encoding: RowEncoding, weights: Weights, correction: np.ndarray) -> Weights:
    weights = jax.device_get(weights)
    biases, noise = np.split(correction.astype(np.float32), [encoding.vocabulary.size])
    if encoding.choices:
        params = weights["tokens"]["params"]
        params["bias"] = params["bias"] + biases
    if encoding.marginals:
        weights["noise"] = noise.reshape(2, -1)
    corrected: Weights = replicated(weights)
    return corrected


def _log_counts(encoding: RowEncoding, rows: Intervals) -> np.ndarray:
    vocabulary = encoding.vocabulary
    tokens = (rows.tokens + vocabulary.first_tokens[None])[rows.tokens != UNKNOWN].astype(int)
    return np.log(np.bincount(tokens, minlength=vocabulary.size) + _PRIOR_COUNT)


def _moments(encoding: RowEncoding, rows: Intervals) -> np.ndarray:
    """The mean and the log of the spread of each number's z."""
    tokens, z = rows.at(np.random.default_rng(0).random(rows.low.shape))
    filled = encoding.holds_number(tokens, np) & ~np.isnan(z)
    z, count = np.where(filled, z, 0), filled.sum(0) + _PRIOR_COUNT
    return np.append(z.sum(0) / count, np.log(((z**2).sum(0) + _PRIOR_COUNT) / count) / 2)
