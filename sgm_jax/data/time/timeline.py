"""The grid that a series' times lie on.

A position counts grid steps. Where the week has empty slots, such as weekends or nights, it skips them, so a
Friday and a Monday are neighbours.
"""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from sgm_jax.data.codec.codec import MONDAY, WEEK
from sgm_jax.data.codec.formulas import YEAR
from sgm_jax.data.codec.marginal import Extent, Marginal, fit_extent, fit_marginal, grid_step
from sgm_jax.data.columns.dates import DAY, DateType
from sgm_jax.data.time.axis import TimeAxis
from sgm_jax.privacy.owners import Grouping, Owners

Cycle = Literal["day", "week", "year", "trend"]
CYCLES: tuple[Cycle, ...] = get_args(Cycle)
"""The last axis of `Timeline.phases`. The trend goes round once, over the data's span."""
_CYCLE_SECONDS: dict[Cycle, float] = {"day": DAY, "week": WEEK, "year": YEAR}
LONGEST_REGULAR_GAP, LONG_GAP_FACTOR = 3.0, 10
"""A gap is long beyond this many steps of a regular grid, or else this many times the 95th percentile."""
_COMMON_GAP_SHARE = 0.4
"""With fewer gaps than this of one size, the grid's step is the times' own precision."""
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
    def cycles(self) -> tuple[Cycle, ...]:
        """Those that the data is fine enough and long enough to show a pattern in."""
        span = (self.span.high - self.span.low) * self._seconds
        gap = self.usual_gap * self.grid.step * self._seconds
        shown: dict[Cycle, bool] = {
            "day": gap < DAY and span > 2 * DAY,
            "week": gap < WEEK and span > 3 * WEEK,
            "year": gap < YEAR / 2 and span > YEAR,
            "trend": bool(self.axis.columns),
        }
        return tuple(cycle for cycle in CYCLES if shown[cycle])

    @property
    def periods(self) -> tuple[int, ...]:
        """The positions in each of its cycles, shortest first, where those are whole numbers."""
        if not (self.regular and self._seconds):
            return ()
        steps = {cycle: seconds / (self.grid.step * self._seconds) for cycle, seconds in _CYCLE_SECONDS.items()}
        if self.grid.slots:
            steps["day"] = len(np.unique(np.array(self.grid.slots) % round(steps["day"])))
            steps["week"] = len(self.grid.slots)
        counts = [count for cycle, count in steps.items() if cycle in self.cycles]
        return tuple(round(count) for count in counts if count > 1 and abs(count - round(count)) < 1e-6)

    def phases(self, positions: np.ndarray) -> np.ndarray:
        """How far each is through its day, its week, its year and the data's span, on a new last axis."""
        moments = self.moments(positions.ravel())
        seconds = self.axis.local(moments) * self._seconds
        turns = [seconds / DAY % 1, (seconds - MONDAY) / WEEK % 1, seconds / YEAR % 1]
        through = (moments - self.span.low) / self.span.width
        return np.stack([*turns, through], -1).reshape(*positions.shape, 4).astype(np.float32)

    @property
    def phase_rates(self) -> np.ndarray:
        """The change in `phases` over one position."""
        periods = np.array(list(_CYCLE_SECONDS.values()))
        return self.grid.step * np.append(self._seconds / periods, 1 / self.span.width)

    def describe(self) -> str:
        if not self.axis.columns:
            return "none; rows are taken in order"
        gap = self.usual_gap * self.grid.step
        if self._seconds == 1:
            size = str(pd.Timedelta(gap, "s")).removeprefix("0 days ").removesuffix(" 00:00:00")
        else:
            size = f"{gap:g} month(s)" if self._seconds else f"{gap:g}"
        skipping = ", skipping the parts of the week that have no rows" if self.grid.slots else ""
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
    zoned = isinstance(axis.type, DateType) and axis.type.zone and not axis.type.day_of_month
    if zoned and grid.step < DAY and not grid.slots:
        axis = replace(axis, universal=True)
        moments = axis.moments(frame)
        order = np.lexsort((moments, groups))
        grid = replace(grid, origin=float(np.median(moments % grid.step)))
    positions = grid.positions(moments)[order]
    gaps = np.diff(positions)[follows].round(5)
    gaps = gaps[gaps > 0] if (gaps > 0).any() else np.ones(1)
    regular = bool(np.mean(gaps == 1) >= REGULAR_SHARE)
    starts = positions if entities is None else positions[np.append(True, ~follows)]
    longest = LONGEST_REGULAR_GAP if regular else LONG_GAP_FACTOR * float(np.quantile(gaps, 0.95))
    span = fit_extent(moments, Owners() if entities is None else Owners((Grouping(entities, "the entity"),)))
    return Timeline(axis, grid, regular, float(np.median(gaps)), longest, span, fit_marginal(starts, Owners()))


def _fit_grid(axis: TimeAxis, moments: np.ndarray, gaps: np.ndarray) -> TimeGrid:
    gaps = gaps[gaps > 0]
    if len(gaps) == 0:
        return TimeGrid()
    usual = np.abs(gaps / np.quantile(gaps, _COMMON_GAP_SHARE, method="lower") - 1) < 1e-4
    if usual.mean() < _COMMON_GAP_SHARE:
        return TimeGrid(grid_step(np.unique(moments)) or 1.0)
    step = float(f"{gaps[usual].mean():.12g}")
    if axis.type.kind == "datetime":
        origin = np.quantile((moments - MONDAY) % step, 0.5, method="lower") + MONDAY
    else:
        origin = np.quantile((moments / step).round(6) % 1, 0.5, method="lower") * step
    grid = TimeGrid(step, float(origin))
    in_seconds = isinstance(axis.type, DateType) and not axis.type.day_of_month
    return replace(grid, slots=_weekly_slots(grid, moments)) if in_seconds else grid


def _weekly_slots(grid: TimeGrid, moments: np.ndarray) -> tuple[int, ...]:
    """A weekday or a time of day counts as unused only if it has had three chances to show."""
    steps, span = grid.positions(moments), np.ptp(moments)
    if DAY % grid.step or grid.step < 1 or np.any(steps % 1) or span < 3 * DAY:
        return ()
    in_a_day = round(DAY / grid.step)
    weekday, time_of_day = np.divmod(steps.astype(int) % (7 * in_a_day), in_a_day)
    weekdays = np.unique(weekday) if span > 3 * WEEK else np.arange(7)
    times = np.unique(time_of_day) if len(moments) > 3 * len(np.unique(time_of_day)) else np.arange(in_a_day)
    slots = (weekdays[:, None] * in_a_day + times).ravel()
    return () if len(slots) == 7 * in_a_day else tuple(slots.tolist())
