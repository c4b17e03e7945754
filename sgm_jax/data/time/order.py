"""Putting a long table's rows in order, by entity and then by time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from sgm_jax.data.columns.names import unused_name
from sgm_jax.data.time.timeline import Timeline
from sgm_jax.errors import InputError


@dataclass(frozen=True)
class RowOrder:
    """A frame's rows sorted by entity and time. Every array is in that order."""

    rows: Int[np.ndarray, " row"]
    """Where each stands in the frame."""
    entities: Int[np.ndarray, " row"]
    """Numbered from 0. One long series is one entity."""
    positions: Float[np.ndarray, " row"]
    """On the time grid."""

    @property
    def firsts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.entities, prepend=-1))

    @property
    def lengths(self) -> np.ndarray:
        return np.bincount(self.entities)

    @property
    def lasts(self) -> np.ndarray:
        return self.firsts + self.lengths - 1

    def among(self, kept: np.ndarray) -> "RowOrder":
        return RowOrder(self.rows[kept], np.unique(self.entities[kept], return_inverse=True)[1], self.positions[kept])

    def follows(self, timeline: Timeline) -> np.ndarray:
        """Whether each row comes straight after another of its entity, with no long gap."""
        return np.append(False, (np.diff(self.entities) == 0) & (np.diff(self.positions) <= timeline.longest_gap))

    def gaps(self, timeline: Timeline) -> np.ndarray:
        """The positions since the row before. A first row, or a repeated time, counts as the usual gap."""
        gaps = np.diff(self.positions, prepend=np.nan).round(6)
        return np.where(self.follows(timeline) & (gaps > 0), gaps, timeline.usual_gap)


def with_index_as_columns(frame: pd.DataFrame, wanted: Sequence[Any]) -> pd.DataFrame:
    """Times and entities may stand in the index. An unnamed index of times goes by "time"."""
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and frame.index.name is None:
        frame = frame.rename_axis(unused_name("time", frame.columns))
    levels = [name for name in frame.index.names if name is not None and name in wanted and name not in frame]
    return frame.reset_index(levels) if levels else frame


def entity_codes(frame: pd.DataFrame, entity: Any) -> np.ndarray | None:
    if entity is None:
        return None
    codes: np.ndarray = pd.factorize(frame[entity], sort=True)[0]
    if codes.min() < 0:
        raise InputError(f"row {codes.argmin() + 1} has no entity in column {entity!r}; fill it in or remove the row")
    return codes


def sort_rows(frame: pd.DataFrame, timeline: Timeline, entities: np.ndarray | None) -> RowOrder:
    groups = np.zeros(len(frame), int) if entities is None else entities
    positions = timeline.grid.positions(timeline.axis.moments(frame))
    rows = np.lexsort((positions, groups))
    # With no time column, other entities' rows may lie between an entity's own.
    return RowOrder(rows, groups[rows], positions[rows] if timeline.axis.columns else np.arange(len(rows), dtype=float))


def runs(follows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each unbroken run of rows starts and stops."""
    starts = np.flatnonzero(~follows)
    return starts, np.append(starts[1:], len(follows))


def counting_up(lengths: np.ndarray) -> np.ndarray:
    """0 to length - 1, for each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def time_columns(time: Any) -> list[Any]:
    """The option takes none, one or two."""
    if time is None:
        return []
    return list(time) if isinstance(time, list | tuple) else [time]


def with_entity(times: Sequence[Any], entity: Any) -> list[Any]:
    return [*times] if entity is None else [*times, entity]
