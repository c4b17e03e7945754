"""How a column is written, apart from what it says.

Inside the codec every column is an array of floats, with NaN for missing: a number is itself, a date is seconds
on the local clock, and a category is its level's index. A form converts to that array and back.
"""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from sgm_jax.data.columns.dtypes import UUIDS, dtype_from, dtype_name, number_type, plain, zone_from, zone_name
from sgm_jax.data.columns.dtypes import cast as cast
from sgm_jax.data.text.centuries import POSIX_FIRST_YEAR
from sgm_jax.data.text.date_formats import ISO, parse_dates
from sgm_jax.data.text.durations import Stopwatch
from sgm_jax.data.text.number_dates import DateNumbers

Scalar = bool | int | float | str
RARE = -1.0
"""The value of a category's cell whose level is not kept."""

DAY = 86_400.0
_EPOCH, _SECOND = pd.Timestamp(0, unit="s"), pd.Timedelta(1, "s")


@dataclass(frozen=True)
class NumberForm:
    dtype: str
    cells: Literal["number", "text", "decimal", "duration"] = "number"
    stopwatch: Stopwatch | None = None
    """Set for durations that are written as text."""
    kind: Literal["number"] = "number"

    def values(self, column: pd.Series) -> np.ndarray:
        column = plain(column)
        if self.stopwatch and column.dtype.kind != "m":
            return self.stopwatch.seconds(column.astype("str"))
        if self.cells == "duration":
            column = pd.to_timedelta(column) / _SECOND
        elif not is_numeric_dtype(column):
            column = pd.to_numeric(column.astype(object))
        values = column.to_numpy(float, na_value=np.nan)
        held_as = number_type(self.dtype)
        if held_as in (np.float16, np.float32):
            # Finds the decimals that the short floats stand for.
            rounded = (values.round(decimals) for decimals in range(8))
            return next((r for r in rounded if np.array_equal(r.astype(held_as), values, equal_nan=True)), values)
        return values

    def restore(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        column = pd.Series(values)
        if self.stopwatch:
            return column.map(self.stopwatch.text, na_action="ignore")
        if self.cells == "duration":
            return pd.Series(np.round(values * 1e6).astype("timedelta64[us]"))
        if self.cells == "number":
            return column.convert_dtypes() if self.dtype in ("object", "category") else column
        text = column.map(lambda value: np.format_float_positional(value, trim="-"), na_action="ignore")
        return text.map(Decimal, na_action="ignore") if self.cells == "decimal" else text


@dataclass(frozen=True)
class DateForm:
    dtype: str
    cells: Literal["timestamp", "text", "date", "time", "period", "number", "digits"] = "timestamp"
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
        if self.cells == "text" and self.text_format and column.dtype.kind != "M":
            return parse_dates(as_text(column), self.text_format, self.first_year)
        if self.cells == "time" and column.dtype.kind != "M":
            return _EPOCH + pd.to_timedelta(column.map(str, na_action="ignore"))
        if self.cells == "period" and column.dtype == object:
            column = column.infer_objects()
        times = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else pd.to_datetime(column)
        if self.zone is None:
            return times
        return (
            times.dt.tz_convert(zone_from(self.zone))
            if times.dt.tz
            else times.dt.tz_localize(zone_from(self.zone), np.ones(len(times), bool), "shift_forward")
        )

    def values(self, column: pd.Series) -> np.ndarray:
        local = self.timestamps(column).dt.tz_localize(None)
        counted = (local.dt.year - 1970) * 12 + local.dt.month - 1 if self.day_of_month else (local - _EPOCH) / _SECOND
        return counted.to_numpy(float, na_value=np.nan)

    def local_times(self, values: np.ndarray) -> pd.DatetimeIndex:
        if not self.day_of_month:
            return pd.DatetimeIndex(np.round(values * 1e6).astype("datetime64[us]"))
        first, following = (
            (np.round(values) + ahead).astype("datetime64[M]").astype("datetime64[D]") for ahead in (0, 1)
        )
        return pd.DatetimeIndex(np.minimum(first + self.day_of_month, following) - 1)

    def restore(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        local = self.local_times(values)
        zoned = local.tz_localize(zone_from(self.zone), np.ones(len(local), bool), "shift_forward")
        return self.written(pd.Series(zoned))

    def written(self, times: pd.Series) -> pd.Series:
        if self.numbers:
            numbers = self.numbers.numbers(times)
            if self.cells == "digits":
                return numbers.round().astype("Int64").astype("str").str.zfill(self.numbers.width)
            return numbers
        match self.cells:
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


DATE_CELLS = {"datetime64": "timestamp", "datetime": "timestamp", "date": "date", "time": "time", "period": "period"}
"""By the type that pandas infers."""


def date_form_of(present: pd.Series) -> DateForm:
    """For plain cells that are dates already, and not text or numbers."""
    form = DateForm(dtype_name(present), DATE_CELLS[infer_dtype(present)])  # type: ignore[arg-type]
    if form.cells == "period":
        return replace(form, text_format=present.iloc[0].freqstr)
    zone = form.timestamps(present).dt.tz
    return replace(form, zone=zone and zone_name(zone))


@dataclass(frozen=True)
class LabelForm:
    dtype: str
    levels: tuple[Scalar, ...]
    ordered: bool = False
    bins: bool = False
    """The levels spell intervals, as `pandas.cut` gives."""
    pooled: bool = False
    """The last level stands for all the rare ones."""
    edges: str | None = None
    """The dtype of the intervals' ends."""
    kind: Literal["category"] = "category"

    def values(self, column: pd.Series) -> np.ndarray:
        codes, seen = pd.factorize(plain(column))
        index = {level: float(position) for position, level in enumerate(self.levels)}
        if self.pooled:
            index[self._written_levels()[-1]] = len(self.levels) - 1.0
        # Another file may give as a number or a boolean what the first gave as text, and the command line gives text.
        spelt = {_spelling(level): position for level, position in index.items()}
        found = (index.get(level, spelt.get(_spelling(level), RARE)) for level in seen.tolist())
        return np.array([*found, np.nan])[codes]

    def restore(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        levels = pd.Index(self._written_levels(), dtype=None if self.dtype == "category" else object)
        return pd.Series(pd.Categorical.from_codes(codes, levels, self.ordered))

    def _written_levels(self) -> list[Any]:
        """A pool that the dtype can't hold is written as an empty interval, the nil UUID or the largest number."""
        real, held_as = list(self.levels[:-1] if self.pooled else self.levels), number_type(self.dtype)
        if self.bins and real:
            intervals = _intervals(list(map(str, real)), self.edges)
            first = intervals[0]
            return intervals + [pd.Interval(first.left, first.left, first.closed)] * self.pooled
        if self.pooled and self.dtype == UUIDS:
            return [*real, str(UUID(int=0))]
        if self.pooled and held_as and held_as.kind == "u":
            top, taken = int(np.iinfo(held_as).max), set(real)
            return [*real, next(pool for pool in range(top, -1, -1) if pool not in taken)]
        return list(self.levels)


def _intervals(spellings: list[str], edges: str | None) -> list[pd.Interval]:
    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[spellings[0][0] + spellings[0][-1]]
    ends = pd.Series([end for spelling in spellings for end in spelling[1:-1].split(", ")])
    dtype = dtype_from(edges or "float64")
    if dtype.kind == "M":
        ends = pd.to_datetime(ends, format=ISO, utc=isinstance(dtype, pd.DatetimeTZDtype))
    elif dtype.kind == "m":
        ends = pd.to_timedelta(ends)
    ends = ends.astype(dtype) if edges else pd.to_numeric(ends)
    return pd.IntervalIndex.from_arrays(ends[::2], ends[1::2], closed).tolist()


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    """None where the user gives real dates for a column that holds them as numbers."""
    if column.dtype.kind == "M":
        return None
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan) if numbers.notna().any() else None


def _spelling(level: object) -> str:
    text = str(level)
    return text.lower() if text.lower() in ("true", "false") else text.removesuffix(".0")


def as_text(column: pd.Series) -> pd.Series:
    """20240131.0 as "20240131"."""
    return column.astype("str").str.removesuffix(".0") if is_numeric_dtype(column) else column.astype("str")
