"""The grid that a series' times lie on.

A position counts grid steps. Where the week has empty slots, such as weekends or nights, it skips them, so a
Friday and a Monday are neighbours.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec.codec import MONDAY, WEEK
from sgm_jax.data.codec.marginal import Extent, Marginal, fit_extent, fit_marginal, grid_step
from sgm_jax.data.columns.dates import DAY, DateType
from sgm_jax.data.time.axis import TimeAxis
from sgm_jax.privacy.owners import Grouping, Owners

YEAR = 365.2425 * DAY
REGULAR_SHARE = 0.8
"""With at least this share of gaps one step long, the rest are taken for lost rows."""


@dataclass(frozen=True)
class TimeGrid:
    step: float = 1.0
    origin: float = 0.0
    slots: tuple[int, ...] = ()
    """The steps of a week that are in use, if not all."""

    def positions(self, moments: np.ndarray) -> np.ndarray:
        steps = ((moments - self.origin) / self.step).round(6)
        if not self.slots:
            return steps
        week, slot = np.divmod(steps, round(WEEK / self.step))
        return week * len(self.slots) + np.searchsorted(self.slots, slot)

    def moments(self, positions: np.ndarray) -> np.ndarray:
        if not self.slots:
            return self.origin + positions * self.step
        week, slot = np.divmod(positions.round(), len(self.slots))
        return self.origin + week * WEEK + np.array(self.slots)[slot.astype(int)] * self.step


@dataclass(frozen=True)
class Timeline:
    axis: TimeAxis
    grid: TimeGrid
    regular: bool
    usual_gap: float
    longest_gap: float
    """In positions, as is the last. No window spans a longer one."""
    span: Extent
    """Of the moments."""
    starts: Marginal
    """Of the positions at which a sequence may start."""

    def moments(self, positions: np.ndarray) -> np.ndarray:
        return self.span.snap(self.grid.moments(positions))

    def draw_starts(self, generator: np.random.Generator, count: int, room: float = 0.0) -> np.ndarray:
        """Evenly spread over those that leave this many positions before the last start, or else the first."""
        fitting = self.starts.interval(np.array([self.starts.extent.high - room]))[1]
        return self.starts.quantile((generator.permutation(count) + generator.random(count)) / count * fitting)

    @property
    def cycles(self) -> tuple[bool, bool, bool, bool]:
        """Whether the data can show a daily, a weekly and a yearly pattern, and a trend."""
        dated, span, gap = (
            self._seconds > 0,
            (self.span.high - self.span.low) * self._seconds,
            self.usual_gap * self.grid.step * self._seconds,
        )
        return (
            dated and gap < DAY < span / 2,
            dated and gap < WEEK < span / 3,
            dated and gap < YEAR / 2 and span > YEAR,
            bool(self.axis.columns),
        )

    @property
    def periods(self) -> tuple[int, ...]:
        """The positions in the two shortest of its cycles, where those are whole numbers."""
        steps = np.array([DAY, WEEK, YEAR]) / (self.grid.step * self._seconds or np.nan)
        if self.grid.slots:
            steps[:2] = len(np.unique(np.array(self.grid.slots) % round(steps[0]))), len(self.grid.slots)
        usable = np.array(self.cycles[:3]) & (np.abs(steps - steps.round()) < 1e-6) & (steps > 1) & self.regular
        return tuple(round(count) for count in steps[usable][:2])

    def phases(self, positions: np.ndarray) -> np.ndarray:
        """How far each is through its day, its week, its year and the data's span, on a new last axis."""
        moments = self.moments(positions.ravel())
        seconds = self.axis.local(moments) * self._seconds
        turns = [seconds / DAY % 1, (seconds - MONDAY) / WEEK % 1, seconds / YEAR % 1]
        through = (moments - self.span.low) / (self.span.high - self.span.low or 1)
        return np.stack([*turns, through], -1).reshape(*positions.shape, 4).astype(np.float32)

    @property
    def phase_rates(self) -> np.ndarray:
        """The change in `phases` over one position."""
        periods = np.array([DAY, WEEK, YEAR])
        return self.grid.step * np.append(self._seconds / periods, 1 / (self.span.high - self.span.low or 1))

    def describe(self) -> str:
        if not self.axis.columns:
            return "none; rows are taken in order"
        gap = self.usual_gap * self.grid.step
        size = (
            f"{gap:g} month(s)"
            if self._seconds > 1
            else str(pd.Timedelta(gap, "s")).removeprefix("0 days ").removesuffix(" 00:00:00")
            if self._seconds
            else f"{gap:g}"
        )
        skipping = ", skipping the parts of the week that have no rows" * bool(self.grid.slots)
        return f"every {size}{skipping}" if self.regular else f"irregular, typically {size} apart{skipping}"

    @property
    def _seconds(self) -> float:
        """In one unit of a moment, or 0 if moments are plain numbers."""
        column_type = self.axis.type
        return (YEAR / 12 if column_type.day_of_month else 1.0) if isinstance(column_type, DateType) else 0.0


def fit_timeline(axis: TimeAxis, frame: pd.DataFrame, entities: np.ndarray | None) -> Timeline:
    """With entities, sequences start when theirs do. Without, at any row."""
    moments = axis.moments(frame)
    groups = np.zeros(len(frame), int) if entities is None else entities
    order = np.lexsort((moments, groups))
    if not axis.columns:
        moments[order] = np.arange(len(order))  # other entities' rows may lie between an entity's own
    follows = np.diff(groups[order]) == 0
    grid = _fit_grid(axis, moments, np.diff(moments[order])[follows])
    if (
        getattr(axis.type, "zone", None)
        and grid.step < DAY
        and not grid.slots
        and not getattr(axis.type, "day_of_month", None)
    ):
        axis = replace(axis, universal=True)
        moments = axis.moments(frame)
        order = np.lexsort((moments, groups))
        grid = replace(grid, origin=float(np.median(moments % grid.step)))
    positions = grid.positions(moments)[order]
    gaps = np.diff(positions)[follows].round(5)
    gaps = gaps[gaps > 0] if (gaps > 0).any() else np.ones(1)
    regular = bool(np.mean(gaps == 1) >= REGULAR_SHARE)
    starts = positions if entities is None else positions[np.append(True, ~follows)]
    longest = 3.0 if regular else 10 * float(np.quantile(gaps, 0.95))
    span = fit_extent(moments, Owners() if entities is None else Owners((Grouping(entities, "the entity"),)))
    return Timeline(axis, grid, regular, float(np.median(gaps)), longest, span, fit_marginal(starts, Owners()))


def _fit_grid(axis: TimeAxis, moments: np.ndarray, gaps: np.ndarray) -> TimeGrid:
    gaps = gaps[gaps > 0]
    if len(gaps) == 0:
        return TimeGrid()
    usual = np.abs(gaps / np.quantile(gaps, 0.4, method="lower") - 1) < 1e-4
    step = float(f"{gaps[usual].mean():.12g}")
    if usual.mean() < 0.4:
        return TimeGrid(grid_step(np.unique(moments)) or 1.0)
    grid = TimeGrid(
        step,
        float(np.quantile((moments - MONDAY) % step, 0.5, method="lower") + MONDAY)
        if axis.type.kind == "datetime"
        else float(np.quantile((moments / step).round(6) % 1, 0.5, method="lower") * step),
    )
    dated = isinstance(axis.type, DateType) and not axis.type.day_of_month
    steps = grid.positions(moments)
    if not dated or DAY % step or step < 1 or np.any(steps % 1) or np.ptp(moments) < 3 * DAY:
        return grid
    weekday, time_of_day = np.divmod(steps.astype(int) % round(WEEK / step), round(DAY / step))
    weekdays = np.unique(weekday) if np.ptp(moments) > 3 * WEEK else np.arange(7)
    times = np.unique(time_of_day) if len(moments) > 3 * len(np.unique(time_of_day)) else np.arange(round(DAY / step))
    slots = (weekdays[:, None] * round(DAY / step) + times).ravel()
    return grid if len(slots) == round(WEEK / step) else replace(grid, slots=tuple(slots.tolist()))
