"""Dates held as numbers: the calendar's digits in a row, such as 20210131, or Unix time."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from sgm_jax.data.text.centuries import first_year_of, in_window
from sgm_jax.data.text.date_formats import UNBROKEN_DATES
from sgm_jax.data.text.headings import hints_at_a_time, topic_of, words_of

Unit = Literal["s", "ms", "us", "ns"]
_PER_SECOND: dict[Unit, int] = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_YEAR = 365.2425 * 86_400
_PARTS = {"Y": "year", "y": "year", "m": "month", "d": "day", "H": "hour", "M": "minute", "S": "second"}
_LAYOUTS = {
    6: ("%Y%m", *UNBROKEN_DATES[6]),
    8: UNBROKEN_DATES[8],
    10: ("%Y%m%d%H",),
    12: ("%Y%m%d%H%M",),
    14: ("%Y%m%d%H%M%S",),
}
_PROBES = 50


@dataclass(frozen=True)
class DateNumbers:
    """How a date is a number: by a `layout` of digits, or else as a count of `unit` since 1970."""

    layout: str | None = None
    unit: Unit = "s"
    first_year: int = 1940
    """Of the hundred that a year of two digits can mean."""

    @property
    def width(self) -> int:
        return sum(_width(letter) for letter in self._letters)

    @property
    def _letters(self) -> str:
        return (self.layout or "")[1::2]

    def times(self, numbers: np.ndarray) -> np.ndarray:
        """NaT for a number that is no date."""
        if not self.layout:
            microseconds = numbers / _PER_SECOND[self.unit] * 1e6
            return np.where(np.abs(microseconds) < 1e18, microseconds.round(), np.nan).astype("datetime64[us]")
        usable = (numbers > 0) & (numbers < 10**self.width) & (numbers == np.round(numbers))
        rest = np.where(usable, numbers, 0).astype(np.int64)
        parts = {"d": np.ones_like(rest), "H": 0 * rest, "M": 0 * rest, "S": 0 * rest}
        for letter in reversed(self._letters):
            rest, parts[letter] = np.divmod(rest, 10 ** _width(letter))
        year = parts["Y"] if "Y" in parts else self.first_year + (parts["y"] - self.first_year) % 100
        month = (12 * (year - 1970) + parts["m"] - 1).astype("datetime64[M]")
        day = month + (parts["d"] - 1).astype("timedelta64[D]")
        usable &= (parts["m"] >= 1) & (parts["m"] <= 12) & (day.astype("datetime64[M]") == month) & (year >= 1000)
        usable &= (parts["H"] < 24) & (parts["M"] < 60) & (parts["S"] < 60)
        seconds = (3600 * parts["H"] + 60 * parts["M"] + parts["S"]).astype("timedelta64[s]")
        return np.where(usable, (day + seconds).astype("datetime64[us]"), np.datetime64("NaT", "us"))

    def numbers(self, times: pd.Series) -> pd.Series:
        """Integers, unless some Unix time falls between two."""
        if self.layout:
            numbers = pd.Series(0, times.index, "Int64")
            for letter in self._letters:
                size = 10 ** _width(letter)
                numbers = numbers * size + getattr(times.dt, _PARTS[letter]).astype("Int64") % size
            return numbers
        counts = times.to_numpy("datetime64[us]").view(np.int64)
        microseconds = pd.Series(counts, times.index, "Int64").mask(times.isna())
        if self.unit == "ns":
            return microseconds * 1000
        size = 10**6 // _PER_SECOND[self.unit]
        return microseconds.astype(float) / size if (microseconds % size).any() else microseconds // size


def find_date_numbers(
    heading: object, present: np.ndarray, stated: str | None = None, *, expected: bool = False
) -> DateNumbers | None:
    """How these numbers are dates, if they are. The user may have `stated` a format, or `expected` times here."""
    if len(present) == 0 or present.min() <= 0 or present.max() < 10_000:
        return None
    hinted = expected or hints_at_a_time(heading)
    if not hinted and topic_of(heading) != "unknown":
        return None
    low, high = present.min(), present.max()
    digits = len(f"{high:.0f}")
    layouts = _LAYOUTS.get(digits + digits % 2, ())
    if stated and re.fullmatch("(%[YymdHMS])+", stated) and "%m" in stated and "%y" in stated.lower():
        layouts = (stated, *layouts)
    for layout in layouts:
        found = DateNumbers(layout)
        if any(np.isnat(found.times(part)).any() for part in (present[:_PROBES], present)):
            continue
        distinct = np.unique(present)
        if layout == stated or _is_plausible(found, distinct, heading, hinted):
            return _with_century(found, distinct, heading)
    for unit, size in _PER_SECOND.items():
        first, last = 1970 + low / size / _YEAR, 1970 + high / size / _YEAR
        # The lower bound keeps out counts of seconds since some other start.
        if hinted and first > 1980 and 1995 < last < 2100 and _are_times_of_events(heading, first):
            return DateNumbers(unit=unit)
        # Ten digits are as often a key or an amount. Thirteen or more seldom are.
        recent = first > 2005 and last < 2036 and last - first < 12
        if (recent or (size > 1 and first > 2001 and last < 2030)) and _spread_like_times(present / size, size > 1):
            return DateNumbers(unit=unit)
    return None


def _is_plausible(found: DateNumbers, distinct: np.ndarray, heading: object, hinted: bool) -> bool:
    times = pd.DatetimeIndex(found.times(distinct))
    # The last day of 9999 often stands for "never".
    years = times.year[times.year != 9999]
    if len(years) == 0 or years.min() < (1600 if hinted else 1850) or years.max() > (2200 if hinted else 2100):
        return False
    if found.layout == "%Y%m":
        quarters = times.month.max() <= 4 and years.nunique() > 1
        other_part = not {"week", "wk", "quarter", "qtr"}.isdisjoint(words_of(heading))
        return not quarters and not other_part and (hinted or (len(distinct) > 5 and years.nunique() > 1))
    if found.width == 6:
        months = len(set(zip(times.year, times.month, strict=True)))
        return hinted or (len(distinct) > 20 and months > 3 and times.day.nunique() > 12 and distinct[0] >= 1e5)
    return hinted or len(distinct) > (2 if found.layout and found.layout.startswith("%Y") else 10)


def centred_window(times: pd.Series) -> int:
    """The first of a hundred years around these dates. A round one tells of no one date, and leaves room ahead."""
    earliest, latest = int(times.dt.year.min()), int(times.dt.year.max())
    first = round((earliest + latest) / 2 - 50, -1)
    return int(np.clip(first, latest - 99, earliest))


def _with_century(found: DateNumbers, distinct: np.ndarray, heading: object) -> DateNumbers:
    if "%y" not in (found.layout or ""):
        return found
    times = pd.Series(found.times(distinct), name=heading)
    return replace(found, first_year=centred_window(in_window(times, first_year_of(times))))


def _are_times_of_events(heading: object, first_year: float) -> bool:
    """A `time` in nanoseconds may be how long something took."""
    return first_year > 2000 or not {"ms", "us", "ns", "micro", "nano", "cpu"} & set(words_of(heading))


def _spread_like_times(seconds: np.ndarray, may_repeat: bool) -> bool:
    """Serial numbers lie close together, and keys repeat without being whole minutes."""
    distinct = np.unique(seconds)
    if len(distinct) < 10 or distinct[-1] - distinct[0] < 86_400 or not (distinct % 1000).any():
        return len(distinct) >= 10 and not (distinct % 3600).any()
    scattered = np.median(np.diff(distinct)) > 2 and (may_repeat or len(distinct) > 0.7 * len(seconds))
    return bool(scattered or not (distinct % 60).any())


def _width(letter: str) -> int:
    return 4 if letter == "Y" else 2
