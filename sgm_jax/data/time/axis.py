"""A series' time columns as one number a row, its moment, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Discriminator

from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.describing import require_restorable
from sgm_jax.data.columns.dates import DAY, DateType
from sgm_jax.data.columns.dtypes import zone_from
from sgm_jax.data.columns.inference import Kind, infer_time_type
from sgm_jax.data.columns.numbers import NumberType
from sgm_jax.errors import InputError

HOUR = 3600.0


@dataclass(frozen=True)
class TimeAxis:
    """A moment is a plain number, or seconds on the local clock, or months: whatever `form` counts."""

    columns: tuple[Column, ...]
    """None (rows are then just counted), one, or a date and a time of day."""
    type: Annotated[NumberType | DateType, Discriminator("kind")]
    first_hour: int = 0
    """1 where a column counts the hours from 1 to 24."""
    universal: bool = False
    """Count seconds in UTC, so that a change of the clocks is no gap."""

    def moments(self, frame: pd.DataFrame) -> np.ndarray:
        if not self.columns:
            return np.arange(len(frame), dtype=float)
        moments = self.columns[0].encode(frame)
        if self.universal and isinstance(self.type, DateType):
            moments = DateType("").encode(self.type.timestamps(frame[self.columns[0].name]).dt.tz_convert("UTC"))
        for column in self.columns[1:]:
            within = column.encode(frame)
            moments = moments + (within % DAY if isinstance(column.type, DateType) else within * self._unit(column))
        if np.isnan(moments).any():
            names = " or ".join(repr(column.name) for column in self.columns)
            raise InputError(
                f"row {np.isnan(moments).argmax() + 1} has no time in {names}; fill it in or remove the row"
            )
        return moments

    def local(self, moments: np.ndarray) -> np.ndarray:
        return self.type.encode(self._zoned(moments)) if self.universal else moments

    def written(self, moments: np.ndarray) -> dict[Any, pd.Series]:
        if self.universal and isinstance(self.type, DateType):
            return {self.columns[0].name: self.columns[0].written(self.type.written(self._zoned(moments)))}
        parts = [moments] * len(self.columns)
        if len(self.columns) == 2:
            day = (moments - self.first_hour * HOUR) // DAY * DAY
            parts = [day, (moments - day) / self._unit(self.columns[1])]
        generator = np.random.default_rng(0)
        return {c.name: c.written(c.type.decode(part, generator)) for c, part in zip(self.columns, parts, strict=True)}

    def _zoned(self, moments: np.ndarray) -> pd.Series:
        zone = zone_from(getattr(self.type, "zone", None))
        return pd.Series(DateType("").local_times(moments).tz_localize("UTC").tz_convert(zone))

    @staticmethod
    def _unit(column: Column) -> float:
        return HOUR if isinstance(column.type, NumberType) and column.type.written_as == "number" else 1.0


def fit_time_axis(
    frame: pd.DataFrame, names: Sequence[Any], kinds: dict[Any, Kind], date_format: str | None
) -> TimeAxis:
    if len(names) > 2:
        raise InputError("give at most two time columns: a date, and a time of day")
    columns = [_time_column(frame[name], kinds.get(name), date_format) for name in names]
    if len(columns) < 2:
        column_type = columns[0].type if columns else NumberType("float64")
        assert isinstance(column_type, NumberType | DateType)
        return TimeAxis(tuple(columns), column_type)
    day, within = sorted(
        columns,
        key=lambda column: -np.ptp(np.nan_to_num(column.encode(frame))) if column.type.kind == "datetime" else 1,
    )
    if not isinstance(day.type, DateType) or np.nanmax(day.encode(frame) % DAY) > 0:
        raise InputError(f"of the time columns {names[0]!r} and {names[1]!r}, one must hold dates with no time of day")
    day, hours = replace(day, type=replace(day.type, day_of_month=None)), within.encode(frame)
    if TimeAxis._unit(within) == HOUR and not 0 <= np.nanmin(hours) <= np.nanmax(hours) <= 24:
        raise InputError(f"column {within.name!r} should hold a time of day, or an hour from 0 to 24")
    return TimeAxis(
        (day, within), DateType("datetime64[us]"), int(TimeAxis._unit(within) == HOUR and np.nanmax(hours) == 24)
    )


def _time_column(cells: pd.Series, kind: Kind | None, date_format: str | None) -> Column:
    column_type = infer_time_type(cells, kind, date_format)
    if not isinstance(column_type, NumberType | DateType):
        raise InputError(f"column {cells.name!r} holds hardly any times; pass another as --time")
    column = Column(cells.name, column_type, role="time")
    require_restorable(column, cells, column.encode(cells.to_frame()))
    return column
