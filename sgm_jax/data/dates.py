"""Finding the one format that a column of written dates or times follows."""

import re
from datetime import datetime
from functools import cache
from itertools import product

import pandas as pd

from sgm_jax.errors import InputError

ISO = "ISO8601"
"""pandas' name for year-first dates whose time part varies in length."""

_NUMERIC_DATES = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%Y-%m", "%m-%Y")
_NAMED_DATES = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%d%b%Y", "%b %d, %Y", "%b %d %Y", "%b %Y", "%b-%y")
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "%H.%M.%S")
LOOKS_LIKE_A_DATE = (
    r"(?i)\d[-/.]\d{1,2}[-/.]\d|^\d\d?[-/]\d{4}$|^\d{4}[-/]\d\d?$|\d:\d\d"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).{0,9}\d\d"
)


def parse_dates(text: pd.Series, date_format: str) -> pd.Series:
    """Cells that don't follow the format become missing. Times with offsets are put in UTC."""
    zoned = "%z" in date_format or (date_format == ISO and text.str.contains(r":\d\d.*(?:Z|[+-]\d\d:?\d\d)$").any())
    return pd.to_datetime(text.str.strip(), format=date_format, errors="coerce", utc=bool(zoned))


def find_format(text: pd.Series, stated: str | None = None, *, required: bool = False) -> str | None:
    """The format that reads every cell, or None if the column doesn't hold dates.

    `stated` is tried first. A column that is nearly all dates, or `required` to be dates, can't pass as text.
    """
    distinct = pd.Series(text.dropna().unique(), dtype="str").str.strip()
    if distinct.empty:
        return None
    if stated and _reads(distinct, stated).all():
        return stated
    probes = distinct.iloc[:: max(1, len(distinct) // 3)]
    candidates = dict.fromkeys(form for probe in probes for form in _formats_of(probe, required))
    # A date such as 31.12.24 would also pass for a time of day.
    candidates = dict.fromkeys(sorted(candidates, key=lambda form: "%m" not in form))
    sample = distinct.iloc[:: max(1, len(distinct) // 200)]
    read = {form: _reads(distinct, form) for form in candidates if _reads(sample, form).mean() > 0.3}
    complete = [form for form, cells in read.items() if cells.all()]
    if complete:
        return _unambiguous(text.name, distinct, complete)
    readable = pd.concat(read.values(), axis=1).any(axis=1).mean() if read else 0
    if required or readable >= 0.9:
        best = max(read, key=lambda form: read[form].sum(), default=stated)
        odd = distinct[~_reads(distinct, best)].iloc[0] if best else distinct.iloc[0]
        like = f" like the others ({best})" if best else ""
        raise InputError(
            f"column {text.name!r}: {odd!r} is not a date{like}; correct it, mark it with --missing, "
            "or give --date-format"
        )
    return None


def _unambiguous(name: object, distinct: pd.Series, formats: list[str]) -> str:
    first = formats[0]
    swapped = first.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
    if swapped in formats and swapped != first:
        differs = parse_dates(distinct, first) != parse_dates(distinct, swapped)
        if differs.any():
            raise InputError(
                f"column {name!r}: {distinct[differs].iloc[0]!r} could be day first or month first; "
                f"say which with --date-format '{first}' or '{swapped}' (date_format in Python)"
            )
    return first


def _reads(distinct: pd.Series, date_format: str) -> pd.Series:
    try:
        return parse_dates(distinct, date_format).notna()
    except (ValueError, re.error) as error:
        raise InputError(f"{date_format!r} is not a date format that can be used: {error}") from None


def _formats_of(text: str, required: bool) -> list[str]:
    if len(text) > 45 or not (required or re.search(LOOKS_LIKE_A_DATE, text)):
        return []
    marks = _marks(text)
    compact = ("%Y%m%d", "%Y%m%d%H%M%S", "%Y") if required and text.isdigit() else ()
    fitting = [form for form in (*compact, *_all_formats().get(marks, ())) if _parses(text, form)]
    return fitting + [ISO] * bool(re.match(r"\d{4}-\d\d-\d\d", text))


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
    dates += [*_NAMED_DATES, *(form.replace("%b", "%B") for form in _NAMED_DATES)]
    joined = map("".join, product(dates, (" ", "T", ", "), _CLOCKS, ("", "%z", " %z")))
    by_marks: dict[str, list[str]] = {}
    for form in (*dates, *_CLOCKS, *joined):
        by_marks.setdefault(_marks(form), []).append(form)
    return by_marks
