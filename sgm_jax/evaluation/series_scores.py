"""Scores for long tables of sequences, with channels of any kind. docs/evaluation.md defines each one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from sgm_jax.data.codec.describing import Hints, check_frame
from sgm_jax.data.columns.names import require_columns
from sgm_jax.data.time.axis import fit_time_axis
from sgm_jax.data.time.fitting import DEFAULT_WINDOW, entity_grouping, hints_without
from sgm_jax.data.time.order import (
    RowOrder,
    counting_up,
    entity_codes,
    sort_rows,
    time_columns,
    with_entity,
    with_index_as_columns,
)
from sgm_jax.data.time.timeline import CYCLES, Timeline, fit_timeline
from sgm_jax.evaluation.comparison import Comparison, compare
from sgm_jax.evaluation.table_scores import correlations, distance, some_rows
from sgm_jax.evaluation.window_scores import copying, texture
from sgm_jax.runtime.settings import require_count

MAX_WINDOWS = 20_000
MAX_WINDOW_CELLS = 3e7
MAX_LAG = 48


@dataclass(frozen=True)
class Sequences:
    """A table's rows in time order."""

    values: np.ndarray
    follows: np.ndarray
    lengths: np.ndarray
    hours: np.ndarray | None
    """The hour of the day, where the series has a daily cycle to show."""

    @cached_property
    def ages(self) -> np.ndarray:
        """How many rows of its unbroken run come before each."""
        return counting_up(np.diff(np.flatnonzero(~self.follows), append=len(self.follows)))

    def steps(self) -> np.ndarray:
        return np.diff(self.values, axis=0)[self.follows[1:]]

    def autocorrelations(self, lags: int) -> np.ndarray:
        """Shaped (lag, channel), from lag 1."""
        ages, frame = self.ages, pd.DataFrame(self.values)
        rows = [some_rows(np.flatnonzero(ages >= lag)) for lag in range(1, lags + 1)]
        with np.errstate(all="ignore"):
            return np.array(
                [
                    frame.iloc[at].corrwith(frame.iloc[at - lag].set_axis(at)).fillna(0)
                    if len(at) > 2
                    else np.zeros(frame.shape[1])
                    for lag, at in enumerate(rows, 1)
                ]
            )

    def window_ends(self, window: int) -> np.ndarray:
        return np.flatnonzero(self.ages >= window - 1)

    def windows(self, ends: np.ndarray, window: int, filler: np.ndarray) -> np.ndarray:
        cut = self.values[ends[:, None] + np.arange(1 - window, 1)]
        return np.where(np.isnan(cut), filler, cut)


@dataclass(frozen=True)
class SeriesComparison:
    window: int
    panel: bool
    real: Sequences
    synthetic: Sequences
    holdout: Sequences | None

    @property
    def lags(self) -> int:
        usual_ages = np.quantile(self.real.ages, 0.8), np.quantile(self.synthetic.ages, 0.9)
        return int(max(1, min(MAX_LAG, self.window - 1, *usual_ages)))


def compare_series(
    frames: list[pd.DataFrame], window: int | None, time: Any, entity: Any, hints: Hints
) -> tuple[Comparison, SeriesComparison]:
    """`frames` are the real, the synthetic and perhaps the held-out one."""
    times = time_columns(time)
    frames = [with_index_as_columns(frame, [*times, entity]) for frame in frames]
    real, labels = frames[0], with_entity(times, entity)
    check_frame(real)
    require_columns(real.columns, labels)
    timeline = fit_timeline(
        fit_time_axis(real, times, dict(hints.kinds), hints.date_format), real, entity_codes(real, entity)
    )

    def own_entities(frame: pd.DataFrame) -> np.ndarray | None:
        name = next((name for name in ("sequence_", "sequence", "path") if name in frame and name not in real), entity)
        require_columns(frame.columns, with_entity(times, name))
        return entity_codes(frame, name)

    orders = [sort_rows(frame, timeline, own_entities(frame)) for frame in frames]
    tables = [
        frame.iloc[order.rows].drop(columns=labels, errors="ignore")
        for frame, order in zip(frames, orders, strict=True)
    ]
    grouping = entity_grouping(orders[0].entities, entity)
    comparison = compare(tables, hints_without(hints, times, entity), grouping, series=True)
    sides = [
        Sequences(
            values,
            order.follows(timeline),
            order.lengths,
            _hours(timeline, order),
        )
        for order, values in zip(orders, (comparison.real, comparison.synthetic, comparison.holdout), strict=False)
        if values is not None
    ]
    window = require_count("window", DEFAULT_WINDOW if window is None else window, 2)
    # Long enough to tell sequences apart, and short enough that many have one.
    for side in sides[:2]:
        window = min(window, 1 + (side.ages.max() if entity is None else int(np.quantile(side.ages, 0.8))))
    holdout = sides[2] if len(sides) > 2 else None
    return comparison, SeriesComparison(int(max(2, window)), entity is not None, sides[0], sides[1], holdout)


def _hours(timeline: Timeline, order: RowOrder) -> np.ndarray | None:
    if "day" not in timeline.cycles:
        return None
    return (24 * timeline.phases(order.positions)[:, CYCLES.index("day")] + 1e-3).astype(int)


def series_scores(comparison: Comparison, series: SeriesComparison, other: Sequences) -> dict[str, float]:
    real, lags = series.real, series.lags
    numbers = [index for index in range(len(comparison.columns)) if not comparison.is_category(index)]
    gaps = np.abs(real.autocorrelations(lags) - other.autocorrelations(lags))[:, numbers]
    steps = [side.steps() for side in (real, other)]
    moves = np.abs(correlations(some_rows(steps[0])[:, numbers]) - correlations(some_rows(steps[1])[:, numbers]))
    scores = {
        "step_error": float(step_errors(comparison, real, other).mean()),
        "autocorrelation_error": 100 * float(gaps.mean()) if numbers else float("nan"),
        "cross_correlation_error": 100 * float(moves[np.triu_indices(len(numbers), 1)].mean())
        if len(numbers) > 1
        else float("nan"),
    }
    if series.panel:
        scores["length_error"] = 100 * distance(real.lengths, other.lengths)
    return scores | _window_scores(series, other) | _usefulness(series, other, numbers)


def step_errors(comparison: Comparison, real: Sequences, other: Sequences) -> np.ndarray:
    """For each channel, in percent. A category's step is whether it changed."""
    pairs = enumerate(zip(real.steps().T, other.steps().T, strict=True))
    return 100 * np.array(
        [distance(*((side != 0 if comparison.is_category(i) else side.round(5)) for side in pair)) for i, pair in pairs]
    )


def _usefulness(series: SeriesComparison, other: Sequences, numbers: list[int]) -> dict[str, float]:
    """R² of a forecast of each number's next step, learned from `other` and scored on the holdout."""
    if series.holdout is None or not numbers:
        return {}
    real = pd.DataFrame(series.real.values[:, numbers])
    centre, spread = real.mean().to_numpy(), real.std().to_numpy() + 1e-12

    def examples(side: Sequences) -> tuple[np.ndarray, np.ndarray]:
        ends = some_rows(side.window_ends(3))
        rows = np.nan_to_num((side.values[ends[:, None] + np.arange(-2, 1)][..., numbers] - centre) / spread)
        return rows[:, :2].reshape(len(ends), 2 * len(numbers)), rows[:, 2] - rows[:, 1]

    # The holdout's own turn stands for training on the real rows.
    taught, (past, truth) = examples(series.real if other is series.holdout else other), examples(series.holdout)
    if min(len(taught[0]), len(past)) < 20:
        return {}
    return {"r2": float(r2_score(truth, Ridge().fit(*taught).predict(past), multioutput="variance_weighted"))}


def _window_scores(series: SeriesComparison, other: Sequences) -> dict[str, float]:
    window, real = series.window, series.real
    ends, other_ends = real.window_ends(window), other.window_ends(window)
    if len(ends) < 2 * window or len(other_ends) < 5:
        return {}
    filler = np.nan_to_num(pd.DataFrame(real.values).median().to_numpy())
    most = int(MAX_WINDOW_CELLS / (window * len(filler)))
    # Thinned in order, so that overlapping windows don't fall on both sides of the texture test's split.
    theirs = other.windows(other_ends[:: -(-len(other_ends) // min(most, MAX_WINDOWS))], window, filler)
    scores = copying(lambda chosen: real.windows(ends[chosen], window, filler), ends, theirs)
    if not series.panel:
        thinned = ends[:: -(-len(ends) // most)]
        scores["texture"] = texture(real.windows(thinned, window, filler), theirs)
    return scores
