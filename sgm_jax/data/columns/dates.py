"""Columns of dates and times. A value is seconds on the local clock, or months where every date has the same day."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from sgm_jax.data.columns.dtypes import dtype_from, dtype_name, plain, zone_from, zone_name
from sgm_jax.data.columns.names import Scalar
from sgm_jax.data.text.centuries import POSIX_FIRST_YEAR
from sgm_jax.data.text.date_formats import ISO, parse_dates
from sgm_jax.data.text.headings import hints_at_a_time
from sgm_jax.data.text.number_dates import DateNumbers, find_date_numbers
from sgm_jax.errors import InputError

DAY = 86_400.0
_EPOCH, _SECOND = pd.Timestamp(0, unit="s"), pd.Timedelta(1, "s")
DATE_CELLS = {"datetime64": "timestamp", "datetime": "timestamp", "date": "date", "time": "time", "period": "period"}
"""By the type that pandas infers."""
_NO_DATE = (0, -1, 999_999, 99_999_999)


@dataclass(frozen=True)
class DateType:
    dtype: str
    written_as: Literal["timestamp", "text", "date", "time", "period", "number", "digits"] = "timestamp"
    text_format: str | None = None
    """For periods, their frequency."""
    zone: str | None = None
    day_of_month: int | None = None
    """Set where every date falls on the same one, with 31 for the last. Values then count months."""
    numbers: DateNumbers | None = None
    """Set where the cells are numbers, or those numbers' digits as text."""
    first_year: int | None = POSIX_FIRST_YEAR
    """Of the hundred that a year written with two digits can mean."""
    padded: bool = True
    """False where a time of day is written 9:30, and not 09:30."""
    kind: Literal["datetime"] = "datetime"

    def timestamps(self, column: pd.Series) -> pd.Series:
        column = plain(column)
        if self.numbers and (numbers := _as_numbers(column)) is not None:
            return pd.Series(self.numbers.times(numbers), column.index)
        if self.written_as == "text" and self.text_format and column.dtype.kind != "M":
            return parse_dates(as_text(column), self.text_format, self.first_year)
        if self.written_as == "time" and column.dtype.kind != "M":
            return _EPOCH + pd.to_timedelta(column.map(str, na_action="ignore"))
        if self.written_as == "period" and column.dtype == object:
            column = column.infer_objects()
        times = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else pd.to_datetime(column)
        if self.zone is None:
            return times
        return (
            times.dt.tz_convert(zone_from(self.zone))
            if times.dt.tz
            else times.dt.tz_localize(zone_from(self.zone), np.ones(len(times), bool), "shift_forward")
        )

    def encode(self, column: pd.Series) -> np.ndarray:
        local = self.timestamps(column).dt.tz_localize(None)
        counted = (local.dt.year - 1970) * 12 + local.dt.month - 1 if self.day_of_month else (local - _EPOCH) / _SECOND
        return counted.to_numpy(float, na_value=np.nan)

    def local_times(self, values: np.ndarray) -> pd.DatetimeIndex:
        if not self.day_of_month:
            return pd.DatetimeIndex(np.round(values * 1e6).astype("datetime64[us]"))
        first, following = (
            (np.round(values) + ahead).astype("datetime64[M]").astype("datetime64[D]") for ahead in (0, 1)
        )
        day = np.timedelta64(1, "D")
        return pd.DatetimeIndex(np.minimum(first + self.day_of_month * day, following) - day)

    def decode(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        local = self.local_times(values)
        zoned = local.tz_localize(zone_from(self.zone), np.ones(len(local), bool), "shift_forward")
        return self.written(pd.Series(zoned))

    def written(self, times: pd.Series) -> pd.Series:
        if self.numbers:
            numbers = self.numbers.numbers(times)
            if self.written_as == "digits":
                return numbers.round().astype("Int64").astype("str").str.zfill(self.numbers.width)
            return numbers
        match self.written_as:
            case "text" if not self.padded:
                return times.dt.strftime(self.text_format).astype("str").str.removeprefix("0")
            case "text":
                return times.astype("str") if self.text_format == ISO else times.dt.strftime(self.text_format)
            case "date":
                return times.dt.date
            case "time":
                return times.dt.time
            case "period":
                return times.dt.to_period(self.text_format or dtype_from(self.dtype).freq)
        return times


def date_type_of(present: pd.Series) -> DateType:
    """For plain cells that are dates already, and not text or numbers."""
    column_type = DateType(dtype_name(present), DATE_CELLS[infer_dtype(present)])  # type: ignore[arg-type]
    if column_type.written_as == "period":
        return replace(column_type, text_format=present.iloc[0].freqstr)
    zone = column_type.timestamps(present).dt.tz
    return replace(column_type, zone=zone and zone_name(zone))


def fit_date_type(present: pd.Series, column_type: DateType | None) -> DateType:
    try:
        column_type = column_type or date_type_of(present)
        times = column_type.timestamps(present).dropna()
    except ValueError as error:
        raise InputError(f"column {present.name!r} can't be read as dates: {error}") from None
    column_type = replace(column_type, zone=times.dt.tz and zone_name(times.dt.tz))
    # On the local clock, since in some zones a day can lack its midnight.
    times = times.dt.tz_localize(None)
    if (times == times.dt.normalize()).all() and times.nunique() > 1:
        day = 31 if times.dt.is_month_end.all() else int(times.dt.day.max())
        if (times.dt.day == times.dt.days_in_month.clip(upper=day)).all():
            return replace(column_type, day_of_month=day)
    return column_type


def placeholder_dates(column: pd.Series, kind: str | None) -> list[Scalar]:
    """Numbers such as 0 that stand for no date, in a column that is otherwise dates."""
    if column.dtype.kind not in "iuf" or kind not in (None, "datetime") or not (kind or hints_at_a_time(column.name)):
        return []
    numbers = plain(column).dropna().to_numpy(float)
    empty = np.isin(numbers, _NO_DATE)
    dated = empty.any() and find_date_numbers(column.name, numbers[~empty], expected=True)
    return np.unique(numbers[empty]).tolist() if dated else []


def as_text(column: pd.Series) -> pd.Series:
    """20240131.0 as "20240131"."""
    return column.astype("str").str.removesuffix(".0") if is_numeric_dtype(column) else column.astype("str")


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    """None where the user gives real dates for a column that holds them as numbers."""
    if column.dtype.kind == "M":
        return None
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan) if numbers.notna().any() else None
