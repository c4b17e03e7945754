"""The recursion is trained on true pasts. To calibrate it for its own, it is run on from real first rows."""

import numpy as np
from jax import Array

from sgm_jax.data.sequences import counting_up
from sgm_jax.drawing import subkey
from sgm_jax.rows.calibration import calibrated
from sgm_jax.rows.layout import Intervals
from sgm_jax.series.fast_engine import CHUNK, Runner, Task
from sgm_jax.series.fast_training import Series
from sgm_jax.training import Monitor, Params

WINDOW_CHANNELS, FEWEST_WINDOWS, MOST_WINDOWS = 24_000, 256, 2048


def calibrated_recursion(
    runner: Runner, params: Params, data: Series, windows: np.ndarray, key: Array, monitor: Monitor
) -> Params:
    tables, (task, real_rows) = runner.recursion.tables, _continuations(runner, data, windows)

    def encoded(rows: np.ndarray) -> Intervals:
        follows = task.wanted[:, 0]
        return tables.targets(tables.uncentred(rows), follows)[0].take(follows)

    def draw(params: Params, turn: int) -> Intervals:
        weights = {"recursion": params}
        return encoded(runner.fill(weights, subkey(key, turn), task, tables.bounds(), complete=False, foresee=False))

    return calibrated(tables.layout, params, encoded(real_rows), draw, monitor)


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
