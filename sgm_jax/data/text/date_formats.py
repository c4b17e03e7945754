"""Finding the one format that a column of written dates or times follows."""

import re
from datetime import datetime
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from sgm_jax.data.text.centuries import first_year_of, in_window
from sgm_jax.errors import InputError

ISO = "ISO8601"
"""pandas' name for year-first dates whose time part varies in length."""

_NUMERIC_DATES = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%Y-%m", "%m-%Y")
_NAMED_DATES = (
    *("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%d %b %y", "%d-%b-%y", "%d/%b/%y", "%d%b%y"),
    *("%b %d, %Y", "%b %d %Y", "%b-%d-%Y", "%Y-%b-%d", "%b %Y", "%b-%Y", "%b-%y"),
    *("%a, %d %b %Y", "%A, %b %d, %Y", "%A, %d %b %Y"),
)
_OTHER_DATES = ("%d. %m. %Y", "%Y年%m月%d日", "%Y년 %m월 %d일")
_UNIX_DATE = "%a %b %d %H:%M:%S %Y"
UNBROKEN_DATES = {6: ("%y%m%d", "%d%m%y", "%m%d%y"), 8: ("%Y%m%d", "%d%m%Y", "%m%d%Y")}
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "%H.%M.%S")
_UTC = (" UTC", " GMT", "Z")
DURATION = r"[-+]?\d+(?::\d\d){1,2}(?:\.\d+)?"
LOOKS_LIKE_A_DATE = (
    r"(?i)\d(?:[-/.年]|[.년] )\d{1,2}(?:[-/.月]|[.월] )\d|^\d\d?[-/]\d{4}$|^\d{4}[-/]\d\d?$|\d:\d\d"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).{0,9}\d\d"
)


def parse_dates(text: pd.Series, date_format: str, first_year: int | None = None) -> pd.Series:
    """Cells that don't follow the format become missing. Times with offsets are put in UTC.

    Two-digit years fall in the hundred from `first_year`, or else in the hundred that suits the column.
    """
    times = _parsed(text.str.strip(), date_format)
    if "%y" in date_format:
        return in_window(times, first_year or first_year_of(times.rename(text.name)))
    return times


def _parsed(text: pd.Series, date_format: str) -> pd.Series:
    if suffix := next((suffix for suffix in _UTC if date_format.endswith(suffix) and "%Z" not in date_format), None):
        bare, bare_format = text.where(text.str.endswith(suffix)).str.removesuffix(suffix), date_format[: -len(suffix)]
        times = pd.to_datetime(bare, format=bare_format, errors="coerce", utc=True)
        if bare_format.endswith(".%f"):  # a fraction of zero is often left out
            whole = pd.to_datetime(bare, format=bare_format.removesuffix(".%f"), errors="coerce", utc=True)
            return times.fillna(whole)
        return times
    offsets = date_format == ISO and text.str.contains(r":\d\d.*(?:Z|[+-]\d\d(?::?\d\d)?)$").any()
    return pd.to_datetime(text, format=date_format, errors="coerce", utc=bool(offsets or "%z" in date_format))


def find_format(text: pd.Series, stated: str | None = None, *, required: bool = False) -> str | None:
    """The format that reads every cell, or None if the column doesn't hold dates.

    `stated` is tried first, and otherwise says in which order day, month and year come. A column that is nearly all
    dates, or `required` to be dates, can't pass as text.
    """
    distinct = pd.Series(text.dropna().unique(), dtype="str", name=text.name).str.strip()
    if distinct.empty:
        return None
    if stated and _reads(distinct, stated).all():
        return stated
    if not required and _are_versions(distinct):
        return None
    read = _cells_read(distinct, required)
    if complete := [form for form, cells in read.items() if cells.all()]:
        return _unambiguous(distinct, complete, stated)
    # A few codes that happen to read year first, or durations that read as times of day, are no sign of a typo.
    durations = distinct.str.fullmatch(DURATION)
    telling = [
        cells
        for form, cells in read.items()
        if not form.startswith("%y") and ("%m" in form or not (durations & ~cells).any())
    ]
    if required or (telling and pd.concat(telling, axis=1).any(axis=1).mean() >= 0.9):
        best = max(read, key=lambda form: read[form].sum(), default=stated)
        odd = distinct[~_reads(distinct, best)].iloc[0] if best else distinct.iloc[0]
        like = f" like the others ({best})" if best else ""
        raise InputError(
            f"column {text.name!r}: {odd!r} is not a date{like}; correct it, mark it with --missing, "
            "or give --date-format"
        )
    return None


def is_date(text: str) -> bool:
    return any(form != ISO for form in _formats_of(text, required=False))


def _are_versions(distinct: pd.Series) -> bool:
    """1.2.10 would pass for a date or a time. Those have leading zeros, many days, or a name that says so."""
    name = str(distinct.name).lower()
    if not distinct.str.fullmatch(r"\d\d?\.\d\d?\.\d\d?").all() or re.search("dat(?:e|um)|day|time|zeit|dob", name):
        return False
    if re.search(r"version|firmware|(?<![a-z])ver(?![a-z])", name):
        return True
    firsts = distinct.str.replace(r"\..*", "", regex=True).astype(int)
    padded = (distinct.str.len() == 8).all() and firsts.max() > 12
    return not (padded or distinct.str.contains(r"\b0\d").any() or firsts.nunique() > 12)


def _cells_read(distinct: pd.Series, required: bool) -> dict[str, pd.Series]:
    """For each format worth trying, which cells it reads."""
    longest = distinct.iloc[distinct.str.len().argmax()]
    probes = [*distinct.iloc[:: max(1, len(distinct) // 3)], longest]
    candidates = dict.fromkeys(form for probe in probes for form in _formats_of(probe, required))
    sample = distinct.iloc[:: max(1, len(distinct) // 200)]
    # A date such as 31.12.24 would also pass for a time of day.
    likely = [
        form for form in sorted(candidates, key=lambda form: "%m" not in form) if _reads(sample, form).mean() > 0.3
    ]
    read = {form: _reads(distinct, form) for form in likely}
    year_last = [form for form in read if _order(form) in ("dmy", "mdy") and "%y" in form]
    return {
        form: cells
        for form, cells in read.items()
        if not (form.startswith("%y") and any(_outweighs(distinct, other, form, read) for other in year_last))
    }


def _outweighs(distinct: pd.Series, year_last: str, year_first: str, read: dict[str, pd.Series]) -> bool:
    """Whether 13-03-24 can be taken to end in its year. The wrong reading scatters a month's days over 30 years."""
    both = distinct[read[year_last] & read[year_first]]
    if len(both) <= len(distinct) / 2:
        return bool(read[year_last].all())
    last, first = (np.ptp(parse_dates(both, form).dt.year) + 1 for form in (year_last, year_first))
    # With slashes or dots the year nearly always comes last.
    usual = read[year_last].all() and not year_first.startswith("%y-")
    return bool(first > 2 * last or (usual and last <= 3 * first))


def _unambiguous(distinct: pd.Series, formats: list[str], stated: str | None) -> str:
    if stated and not stated.startswith("%Y"):
        formats = [form for form in formats if _order(form) == _order(stated)] or formats
    first = formats[0]
    for other in formats[1:]:
        if len(_order(other)) == len(_order(first)) == 3 and _order(other) != _order(first):
            differs = parse_dates(distinct, first) != parse_dates(distinct, other)
            if differs.any():
                one, another = ({"d": "day", "m": "month", "y": "year"}[_order(form)[0]] for form in (first, other))
                options = " or ".join(f"'{form}'" for form in formats if len(_order(form)) == 3)
                raise InputError(
                    f"column {distinct.name!r}: {distinct[differs].iloc[0]!r} could be {one} first or {another} first; "
                    f"say which with --date-format {options} (date_format in Python)"
                )
    return first


def _order(date_format: str) -> str:
    """Such as "dmy"."""
    return "".join(re.findall("%([dmyY])", date_format)).lower()


def _reads(distinct: pd.Series, date_format: str) -> pd.Series:
    try:
        return _parsed(distinct, date_format).notna()
    except (ValueError, re.error) as error:
        raise InputError(f"{date_format!r} is not a date format that can be used: {error}") from None


def _formats_of(text: str, required: bool) -> list[str]:
    if len(text) > 45 or not (required or re.search(LOOKS_LIKE_A_DATE, text)):
        return []
    if suffix := next((suffix for suffix in _UTC if text.endswith(suffix)), None):
        bare = _formats_of(text.removesuffix(suffix), required)
        # ISO8601 reads a Z by itself.
        named = [form + suffix for form in bare if "%d" in form and "%M" in form and "%z" not in form]
        return [*named, ISO] if suffix == "Z" and ISO in bare else named
    marks = _marks(text)
    compact = ["%Y%m%d", "%Y%m%d%H%M%S", "%Y"] if required and text.isdigit() else []
    if unbroken := re.match(r"(\d{6}|\d{8})([ T])", text):
        compact = [day + unbroken[2] + clock for day, clock in product(UNBROKEN_DATES[len(unbroken[1])], _CLOCKS)]
    fitting = [form for form in (*compact, *_all_formats().get(marks, ())) if _parses(text, form)]
    if not re.match(r"\d\d\D\d\d\D\d\d|\d{6}", text):  # whoever puts the year first pads the rest
        fitting = [form for form in fitting if not form.startswith("%y")]
    return [*fitting, ISO] if re.match(r"\d{4}-\d\d-\d\d", text) else fitting


def _parses(text: str, date_format: str) -> bool:
    try:
        datetime.strptime(text, date_format)
    except ValueError:
        return False
    return True


def _marks(text: str) -> str:
    """The punctuation, less that of a UTC offset. Only formats with the same are worth trying."""
    return re.sub(r"[\w%\s]", "", re.sub(r"(:\d\d(?:\.\d+)?) ?[+-]\d\d:?\d\d$", r"\1", text))


@cache
def _all_formats() -> dict[str, list[str]]:
    numeric = [form.replace("-", mark) for form, mark in product(_NUMERIC_DATES, "-/.")]
    # Dotted dates put the day first everywhere, and two dotted numbers are a decimal.
    dates = [form for form in numeric if not form.startswith("%m.") and form != "%Y.%m"]
    dates += [*_OTHER_DATES, *_NAMED_DATES, *(form.replace("%b", "%B") for form in _NAMED_DATES)]
    joined = map("".join, product(dates, (" ", "T", ", "), _CLOCKS, ("", "%z", " %z")))
    by_marks: dict[str, list[str]] = {}
    for form in (*dates, *_CLOCKS, *joined, _UNIX_DATE):
        by_marks.setdefault(_marks(form), []).append(form)
    return by_marks
