"""Working out a series' codec."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from sgm_jax.data.codec.column import Column, Role
from sgm_jax.data.codec.describing import Hints, check_frame
from sgm_jax.data.codec.field_fitting import Detail
from sgm_jax.data.codec.fitting import Encoded, fit_codec
from sgm_jax.data.codec.ownership import NOBODY
from sgm_jax.data.codec.stages import FieldValues
from sgm_jax.data.columns.identifiers import fit_identifier_type
from sgm_jax.data.columns.inference import Kind, looks_assigned
from sgm_jax.data.columns.markers import by_column, markers_for
from sgm_jax.data.columns.names import require_columns, unused_name
from sgm_jax.data.time.axis import fit_time_axis
from sgm_jax.data.time.order import RowOrder, entity_codes, sort_rows, time_columns, with_entity
from sgm_jax.data.time.series_codec import SeriesCodec, fill_static, with_one_time_column
from sgm_jax.data.time.timeline import fit_timeline
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping, Owners
from sgm_jax.runtime.settings import require_count

DEFAULT_WINDOW, MAX_WINDOW, MAX_PANEL_WINDOW = 24, 4096, 512
_MOST_REPEATED_TIMES = 0.4
_METER_AUTOCORRELATION = 0.3


@dataclass(frozen=True)
class EncodedSeries:
    """A long table that is ready to learn from. Its values are in the rows' `order`."""

    series: SeriesCodec
    order: RowOrder
    encoded: Encoded

    @property
    def field_values(self) -> FieldValues:
        return self.series.field_values(self.encoded.values, self.order)

    @property
    def field_owners(self) -> list[Owners]:
        extra = len(self.series.field_roles) - len(self.encoded.field_owners)
        return self.encoded.field_owners + [self.encoded.owners.of(None)] * extra

    def take(self, rows: np.ndarray) -> "EncodedSeries":
        return EncodedSeries(self.series, self.order.among(rows), self.encoded.take(rows))


def fit_series_codec(
    frame: pd.DataFrame, window: int | None, time: Any, entity: Any, hints: Hints, detail: Detail
) -> EncodedSeries:
    check_frame(frame)
    times = time_columns(time)
    labels = with_entity(times, entity)
    require_columns(frame.columns, [*labels, *(by_column(hints.missing).keys() - {None})])
    if len(set(labels)) < len(labels) or len(labels) == frame.shape[1]:
        raise InputError("the time and entity columns must differ, and leave at least one column to learn")
    entities = entity_codes(frame, entity)
    if entities is not None:
        _check_panel(entity, np.bincount(entities))
    timeline = fit_timeline(fit_time_axis(frame, times, dict(hints.kinds), hints.date_format), frame, entities)
    order = sort_rows(frame, timeline, entities)
    _check_times(order, times, entity)
    window = _window(window, order.lengths.max(), entity is not None)

    time_name = times[0] if len(times) == 1 else unused_name("time", frame.columns)
    arranged = with_one_time_column(
        frame if entity is None else frame.drop(columns=[entity]), order, timeline, time_name
    )
    static = [] if entities is None else _static_columns(arranged, order.entities)
    roles: dict[Any, Role] = dict.fromkeys(static, "static")
    roles[time_name] = "time"
    hints = hints_without(hints, times, entity)
    hints = replace(
        hints,
        kinds=_meter_kinds(arranged, static) | dict(hints.kinds) | {time_name: timeline.axis.type.kind},
        missing={name: markers_for(hints.missing, name) for name in arranged if name != time_name},
    )
    # The index may still say whose each row is.
    arranged = arranged.set_axis(frame.index[order.rows])
    encoded = fit_codec(arranged, hints, detail=detail, roles=roles, entity=entity_grouping(order.entities, entity))
    fill_static(encoded.codec, encoded.values, order)
    ids = None if entity is None else Column(entity, fit_identifier_type(frame[entity], "the entity"), role="entity")
    return EncodedSeries(
        SeriesCodec(encoded.codec, timeline, ids, tuple(frame.columns.tolist()), window), order, encoded
    )


def entity_grouping(entities: np.ndarray | None, name: Any) -> Grouping | None:
    return None if name is None or entities is None else Grouping(entities, "the entity", (name,), entity=True)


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
    if repeated.mean() > _MOST_REPEATED_TIMES:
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


def _static_columns(arranged: pd.DataFrame, entities: np.ndarray) -> list[Any]:
    groups = arranged.groupby(entities)
    static = (groups.nunique().max() <= 1) & ((groups.count() > 1).sum() >= MIN_SUPPORT)
    return arranged.columns[static].tolist()


def _meter_kinds(arranged: pd.DataFrame, static: Sequence[Any]) -> dict[Any, Kind]:
    """A meter's long readings look like assigned numbers, until one sees that each is near the last."""
    return {
        name: "number"
        for name, cells in arranged.items()
        if name not in static
        and is_numeric_dtype(cells)
        and looks_assigned(cells)
        and cells.astype(float).autocorr() > _METER_AUTOCORRELATION
    }
