"""How a column is written, apart from what it says.

Inside the codec every column is an array of floats, with NaN for missing: a number is itself, a date is seconds
on the local clock, and a category is its level's index. A form converts to that array and back.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype, pandas_dtype

from sgm_jax.data.dates import ISO, parse_dates

Scalar = bool | int | float | str
RARE = -1.0
"""The value of a category's cell whose level is not kept."""

DAY = 86_400.0
_EPOCH, _SECOND = pd.Timestamp(0, unit="s"), pd.Timedelta(1, "s")


@dataclass(frozen=True)
class NumberForm:
    dtype: str
    cells: Literal["number", "text", "decimal", "duration"] = "number"
    kind: Literal["number"] = "number"

    def values(self, column: pd.Series) -> np.ndarray:
        if self.cells == "duration":
            column = pd.to_timedelta(column) / _SECOND
        elif not is_numeric_dtype(column):
            column = pd.to_numeric(column.astype(object))
        values = column.to_numpy(float, na_value=np.nan)
        if self.dtype.lower() == "float32":
            # Finds the decimals that the single-precision numbers stand for.
            rounded = (values.round(decimals) for decimals in range(8))
            return next((r for r in rounded if np.array_equal(r.astype("f"), values, equal_nan=True)), values)
        return values

    def restore(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        column = pd.Series(values)
        if self.cells == "duration":
            return pd.to_timedelta(column.round(6), unit="s")
        if self.cells == "number":
            return column.convert_dtypes() if self.dtype == "object" else column
        text = column.map(lambda value: np.format_float_positional(value, trim="-"), na_action="ignore")
        return text.map(Decimal, na_action="ignore") if self.cells == "decimal" else text


@dataclass(frozen=True)
class DateForm:
    dtype: str
    cells: Literal["timestamp", "text", "date", "time", "period"] = "timestamp"
    text_format: str | None = None
    zone: str | None = None
    day_of_month: int | None = None
    """Set where every date falls on the same one, with 31 for the last. Values then count months."""
    kind: Literal["datetime"] = "datetime"

    def timestamps(self, column: pd.Series) -> pd.Series:
        if self.cells == "text" and self.text_format and column.dtype.kind != "M":
            return parse_dates(as_text(column), self.text_format)
        if self.cells == "time" and column.dtype.kind != "M":
            return _EPOCH + pd.to_timedelta(column.map(str, na_action="ignore"))
        times = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else pd.to_datetime(column)
        if self.zone is None:
            return times
        return (
            times.dt.tz_convert(self.zone)
            if times.dt.tz
            else times.dt.tz_localize(self.zone, np.ones(len(times), bool), "shift_forward")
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
        return self.written(pd.Series(local.tz_localize(self.zone, np.ones(len(local), bool), "shift_forward")))

    def written(self, times: pd.Series) -> pd.Series:
        match self.cells:
            case "text":
                return times.astype("str") if self.text_format == ISO else times.dt.strftime(self.text_format)
            case "date":
                return times.dt.date
            case "time":
                return times.dt.time
            case "period":
                return times.dt.to_period(pandas_dtype(self.dtype).freq)
        return times


@dataclass(frozen=True)
class LabelForm:
    dtype: str
    levels: tuple[Scalar, ...]
    ordered: bool = False
    bins: bool = False
    """The levels spell intervals of numbers, as `pandas.cut` gives."""
    pooled: bool = False
    """The last level stands for all the rare ones."""
    kind: Literal["category"] = "category"

    def values(self, column: pd.Series) -> np.ndarray:
        codes, seen = pd.factorize(column)
        index = {level: float(position) for position, level in enumerate(self.levels)}
        # Another file may give as a number or a boolean what the first gave as text, and the command line gives text.
        spelt = {_spelling(level): position for level, position in index.items()}
        found = (index.get(level, spelt.get(_spelling(level), RARE)) for level in seen.tolist())
        return np.array([*found, np.nan])[codes]

    def restore(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        levels = pd.Index(self.levels, dtype=None if self.dtype == "category" else object)
        if self.bins:
            closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[levels[0][0] + levels[0][-1]]
            edges = (pd.to_numeric([level[1:-1].split(", ")[side] for level in levels]) for side in (0, 1))
            levels = pd.IntervalIndex.from_arrays(*edges, closed)
        return pd.Series(pd.Categorical.from_codes(codes, levels, self.ordered))


def _spelling(level: object) -> str:
    text = str(level)
    return text.lower() if text.lower() in ("true", "false") else text.removesuffix(".0")


def as_text(column: pd.Series) -> pd.Series:
    """20240131.0 as "20240131"."""
    return column.astype("str").str.removesuffix(".0") if is_numeric_dtype(column) else column.astype("str")


def cast(column: pd.Series, dtype: str) -> pd.Series:
    if is_integer_dtype(dtype) and column.dtype.kind == "f":
        column = column.round()
    if isinstance(column.dtype, pd.CategoricalDtype) and dtype != "category":
        column = column.astype(object)
    return column.astype(dtype)
