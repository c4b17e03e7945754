"""A long table as sequences in time order, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from sgm_jax.data.codec.codec import Codec, Column, Values
from sgm_jax.data.codec.conditions import known_values
from sgm_jax.data.codec.describing import Hints, check_frame
from sgm_jax.data.codec.fields import Detail
from sgm_jax.data.codec.fitting import Encoded, fit_codec
from sgm_jax.data.codec.ownership import NOBODY
from sgm_jax.data.columns.dates import DateType
from sgm_jax.data.columns.identifiers import IdentifierType, fit_identifier_type
from sgm_jax.data.columns.inference import Kind, looks_assigned
from sgm_jax.data.columns.markers import by_column, markers_for
from sgm_jax.data.columns.names import Scalar, require_columns, unused_name
from sgm_jax.data.time.axis import fit_time_axis
from sgm_jax.data.time.timeline import Timeline, fit_timeline
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping
from sgm_jax.runtime.batches import require_count

DEFAULT_WINDOW, MAX_WINDOW, MAX_PANEL_WINDOW = 24, 4096, 512


@dataclass(frozen=True)
class RowOrder:
    """A frame's rows sorted by entity and time. Every array is in that order."""

    rows: np.ndarray
    entities: np.ndarray
    positions: np.ndarray

    @property
    def firsts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.entities, prepend=-1))

    @property
    def lengths(self) -> np.ndarray:
        return np.bincount(self.entities)

    def among(self, kept: np.ndarray) -> "RowOrder":
        return RowOrder(self.rows[kept], np.unique(self.entities[kept], return_inverse=True)[1], self.positions[kept])

    def follows(self, timeline: Timeline) -> np.ndarray:
        """Whether each row comes straight after another of its entity, with no long gap."""
        return np.append(False, (np.diff(self.entities) == 0) & (np.diff(self.positions) <= timeline.longest_gap))

    def gaps(self, timeline: Timeline) -> np.ndarray:
        """The positions since the row before. A first row, or a repeated time, counts as the usual gap."""
        gaps = np.diff(self.positions, prepend=np.nan).round(6)
        return np.where(self.follows(timeline) & (gaps > 0), gaps, timeline.usual_gap)


class Place(NamedTuple):
    """Where a frame stands in a longer output. The totals are upper bounds, or 0 if the frame is all there is."""

    sequences_done: int = 0
    rows_done: int = 0
    sequences: int = 0
    rows: int = 0


@dataclass(frozen=True)
class Schema:
    """The codec's first column is the time, which is never modelled as a value but which others may depend on."""

    codec: Codec
    timeline: Timeline
    entity: Column | None
    names: tuple[Scalar, ...]
    static: tuple[int, ...]
    """The codec's columns that don't change within an entity."""
    window: int

    @property
    def static_fields(self) -> list[int]:
        return [place for place, index in enumerate(self.codec.field_columns) if index in self.static]

    @property
    def changing_fields(self) -> list[int]:
        return [place for place, index in enumerate(self.codec.field_columns) if index not in self.static]

    def arrange(self, frame: pd.DataFrame) -> tuple[RowOrder, pd.DataFrame]:
        """Any frame like the training one, sorted and as the codec takes it."""
        frame = with_index_as_columns(frame, self.names)
        require_columns(frame.columns, self.names)
        if frame.empty:
            raise InputError("the series has no rows")
        order = sort_rows(frame, self.timeline, entity_codes(frame, self.entity and self.entity.name))
        return order, _with_time(frame, order, self.timeline, self.codec.columns[0].name)

    def known(self, arranged: pd.DataFrame) -> Values:
        return known_values(self.codec, arranged)

    def frame(
        self,
        values: Values,
        positions: np.ndarray,
        entities: np.ndarray,
        generator: np.random.Generator,
        place: Place = Place(),
    ) -> pd.DataFrame:
        """The input's columns, the entity's first."""
        columns = self.timeline.axis.written(self.timeline.moments(positions))
        sequences, rows = place.sequences or entities.max() + 1, place.rows or len(entities)
        for index, column in enumerate(self.codec.columns[1:], 1):
            static = index in self.static
            column = column.numbering(*((place.sequences_done, sequences) if static else (place.rows_done, rows)))
            if isinstance(column.type, IdentifierType):
                serials = entities if static else np.arange(len(entities))
                cells = column.type.written(serials, generator).mask(np.isnan(values[index]))
            else:
                cells = column.type.decode(values[index], generator)
            columns[column.name] = column.written(cells)
        entity = self.entity and self.entity.numbering(place.sequences_done, sequences)
        if entity and isinstance(entity.type, IdentifierType):
            ids = {entity.name: entity.written(entity.type.written(entities, generator))}
            return pd.DataFrame(ids | {name: columns[name] for name in self.names if name not in ids})
        return pd.DataFrame({name: columns[name] for name in self.names})


def fit_schema(
    frame: pd.DataFrame, window: int | None, time: Any, entity: Any, hints: Hints, detail: Detail
) -> tuple[Schema, RowOrder, Encoded]:
    check_frame(frame)
    times = [] if time is None else list(time) if isinstance(time, list | tuple) else [time]
    special = times + [entity] * (entity is not None)
    require_columns(frame.columns, [*special, *(by_column(hints.missing).keys() - {None})])
    if len(set(special)) < len(special) or len(special) == frame.shape[1]:
        raise InputError("the time and entity columns must differ, and leave at least one column to learn")
    entities = entity_codes(frame, entity)
    if entities is not None:
        _check_panel(entity, np.bincount(entities))
    timeline = fit_timeline(fit_time_axis(frame, times, dict(hints.kinds), hints.date_format), frame, entities)
    order = sort_rows(frame, timeline, entities)
    _check_times(order, times, entity)
    window = _window(window, order.lengths.max(), entity is not None)

    time_name = times[0] if len(times) == 1 else unused_name("time", frame.columns)
    arranged = _with_time(frame.drop(columns=special[len(times) :]), order, timeline, time_name)
    static = () if entities is None else _static_columns(arranged, order.entities)
    hints = hints_without(hints, times, entity)
    kinds = _channel_kinds(arranged, static) | dict(hints.kinds) | {time_name: timeline.axis.type.kind}
    markers = {name: markers_for(hints.missing, name) for name in arranged.columns[1:]}
    hints = replace(hints, kinds=kinds, missing=markers)
    grouping = None if entity is None else Grouping(order.entities, "the entity", (entity,), entity=True)
    # The index may still say whose each row is.
    arranged = arranged.set_axis(frame.index[order.rows])
    encoded = fit_codec(arranged, hints, detail=detail, series=True, entity=grouping, static=static)
    codec, values = encoded.codec, encoded.values
    for index in static:
        values[index] = pd.Series(values[index]).groupby(order.entities).transform("first").to_numpy()
    ids = None if entity is None else Column(entity, fit_identifier_type(frame[entity], "the entity"))
    return Schema(codec, timeline, ids, tuple(frame.columns.tolist()), static, window), order, encoded


def hints_without(hints: Hints, times: Sequence[Any], entity: Any) -> Hints:
    """For the columns that are left once the time and the entity are taken out."""
    if entity is not None and entity in hints.public:
        raise InputError(f"the entity {entity!r} can't be public, since its ids are always replaced")
    if stated := set(hints.owner) & set(times):
        raise InputError(f"column {stated.pop()!r} can't be both the time and the owner")
    gone = {*times, entity} - {None}
    return replace(
        hints,
        kinds={name: kind for name, kind in hints.kinds.items() if name not in gone},
        missing={name: markers for name, markers in by_column(hints.missing).items() if name not in gone},
        owner=[NOBODY if name == entity else name for name in hints.owner],
        public=[name for name in hints.public if name not in gone],
    )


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


def _with_time(frame: pd.DataFrame, order: RowOrder, timeline: Timeline, name: Any) -> pd.DataFrame:
    axis = timeline.axis
    arranged = frame.drop(columns=[column.name for column in axis.columns]).iloc[order.rows].reset_index(drop=True)
    local = axis.local(axis.moments(frame))[order.rows] if axis.columns else np.zeros(len(frame))
    arranged.insert(0, name, axis.type.local_times(local) if isinstance(axis.type, DateType) else local)
    return arranged


def _check_panel(entity: Any, lengths: np.ndarray) -> None:
    if np.sum(lengths > 1) < min(len(lengths), MIN_SUPPORT):
        raise InputError(
            f"nearly every entity in column {entity!r} has one row, so there are no sequences; pass a column that "
            "repeats as --entity, or leave it out"
        )
    if len(lengths) < MIN_SUPPORT:
        raise InputError(
            f"column {entity!r} has {len(lengths)} entities, and a panel needs {MIN_SUPPORT} so that none stands out; "
            "fit each one's rows as a series of its own, without --entity"
        )


def _check_times(order: RowOrder, times: Sequence[Any], entity: Any) -> None:
    repeated = np.diff(order.positions)[np.diff(order.entities) == 0] == 0
    if repeated.mean() > 0.4:
        also = "" if entity is not None else "name the column that tells the sequences apart with --entity, or "
        raise InputError(
            f"{repeated.mean():.0%} of rows repeat a time in {times[0]!r}; {also}add a time of day with a second --time"
        )


def _window(window: int | None, longest: int, panel: bool) -> int:
    if window is None:
        window = min(longest, MAX_PANEL_WINDOW) if panel else DEFAULT_WINDOW
    if require_count("window", window, 2) > MAX_WINDOW:
        raise InputError(f"the window is {window:,}, and the limit is {MAX_WINDOW:,}; samples can be longer than it")
    if window > longest:
        what = "the longest entity" if panel else "the series"
        raise InputError(
            f"{what} has {longest} rows, fewer than the window of {window}; pass --window {longest} or less"
        )
    return int(window)


def _static_columns(arranged: pd.DataFrame, entities: np.ndarray) -> tuple[int, ...]:
    groups = arranged.groupby(entities)
    static = (groups.nunique().max() <= 1) & ((groups.count() > 1).sum() >= MIN_SUPPORT)
    return tuple(index for index in np.flatnonzero(static).tolist() if index)


def _channel_kinds(arranged: pd.DataFrame, static: Sequence[int]) -> dict[Any, Kind]:
    """A meter's long readings look like assigned numbers, until one sees that each is near the last."""
    return {
        name: "number"
        for index, (name, cells) in enumerate(arranged.items())
        if index not in static
        and is_numeric_dtype(cells)
        and looks_assigned(cells)
        and cells.astype(float).autocorr() > 0.3
    }
