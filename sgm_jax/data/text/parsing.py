"""What a column of written cells means: numbers in any usual spelling, booleans, dates or text."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sgm_jax.data.text.date_formats import DURATION, find_format, parse_dates
from sgm_jax.data.text.patterns import all_match, matches
from sgm_jax.errors import InputError

Mark = Literal[".", ","]

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_DATABASE_NULLS = ("null", "\\n", "0000-00-00", "0000-00-00 00:00:00")
_WORDS = ("na", "n/a", "n.a.", "nan", "nat", "none", "<na>")
BLANKS = ("", "--", *"?-.\u2013\u2014", *_WORDS, *_DATABASE_NULLS, *_SPREADSHEET_ERRORS)
"""Missing, in a column of numbers, dates, durations or booleans. Among text, only the empty cell is."""

_UNITS = "[$€£¥₹%]|\\b(?:USD|EUR|GBP|CHF)\\b"
_GROUPS = " '\u2019\u00a0\u202f"
_SPELLINGS = {
    mark: (
        rf"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{other}{_GROUPS}]\d{{2,3}})*[{other}{_GROUPS}]\d{{3}})(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?|[-+]?(?i:inf|infinity)"
    )
    for mark, other in (".,", ",.")
}
_WHOLE = r"-?(?:0|[1-9]\d{0,14})"
_PLAIN_WHOLE, _PLAIN = f"^(?:{_WHOLE})?$", rf"^(?:{_WHOLE}(?:\.\d+)?)?$"
_PLAIN_EITHER_WAY = r"^-?(?:\d*|[1-9]\d{0,2}\.\d{3})$"
_FRACTION = r"^-?\d*[.,]\d+$|\d[eE]"
_LONG_CODE = r"^(?:-?\d{16,}|[1-9]\d{0,2}(?:[., ]\d{3}){5,}|\+\d{9,})$"
"""A float would change so many digits, and a plus sign starts a phone number."""
_TIMEDELTA = r"^-?\d{1,5} days \+?\d\d:\d\d:\d\d(?:\.\d+)?$"
"""As pandas writes one."""
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}
_PROBES = 500


def is_blank(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(BLANKS)


def looks_numeric(text: pd.Series) -> pd.Series:
    bare = _bare(text)
    return bare.str.fullmatch(_SPELLINGS["."]) | bare.str.fullmatch(_SPELLINGS[","])


def decimal_marks(text: pd.Series) -> set[Mark]:
    """The decimal marks under which every cell is a number. Both, for 12 or 1.234; neither, for text or codes."""
    if all_match(text, _PLAIN):
        return {".", ","} if all_match(text, _PLAIN_EITHER_WAY) else {"."}
    marks = _marks_of(text.head(_PROBES), {".", ","})
    if not marks:
        return marks
    odd = text[~_is_plain(text, marks)]
    codes = matches(odd, _LONG_CODE).sum()
    # Among measurements, a few long numbers are only large.
    return set() if codes and codes >= matches(text, _FRACTION).sum() else _marks_of(odd, marks)


def _marks_of(text: pd.Series, candidates: set[Mark]) -> set[Mark]:
    bare = _bare(text[~is_blank(text)])
    return {mark for mark in candidates if all_match(bare, f"^(?:{_SPELLINGS[mark]})$")}


def _is_plain(text: pd.Series, marks: set[Mark]) -> np.ndarray:
    """Most cells are, and one pass finds them, where every other spelling takes a dozen."""
    return matches(text, _PLAIN if marks == {"."} else _PLAIN_WHOLE)


def file_mark(columns: Iterable[set[Mark]], delimiter: str) -> Mark | None:
    """The mark for columns that could have either, or None if the file doesn't tell."""
    certain = {mark for marks in columns if len(marks) == 1 for mark in marks}
    return "." if delimiter == "," else certain.pop() if len(certain) == 1 else None


def parse_numbers(text: pd.Series, marks: set[Mark], usual: Mark | None, delimiter: str) -> pd.Series:
    odd = ~_is_plain(text, marks)
    plain = text.mask(odd, _made_plain(text[odd], marks, usual, delimiter)).fillna("") if odd.any() else text
    cells = pa.array(plain)
    numbers = np.asarray(pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()))
    present = numbers[~np.isnan(numbers)]
    if len(present) == 0 or np.abs(present).max() >= 2**53 or not all_match(plain, r"^[-+]?\d*$"):
        return pd.Series(numbers, text.index)
    return pd.Series(numbers, text.index).astype("Int64" if len(present) < len(numbers) else "int64")


def _made_plain(text: pd.Series, marks: set[Mark], usual: Mark | None, delimiter: str) -> pd.Series:
    bare = _bare(text.mask(is_blank(text)))
    # Only where semicolons hint at decimal commas is a point in doubt.
    if len(marks) == 2 and usual is None and (unclear := bare.str.contains("[.,]" if delimiter == ";" else ",")).any():
        raise InputError(
            f"column {text.name!r}: {text[unclear].iloc[0]!r} could have a decimal mark or a thousands separator; "
            "say which mark is the decimal one with --decimal . or --decimal ,"
        )
    mark = next(iter(marks)) if len(marks) == 1 else usual or "."
    return bare.str.replace(f"[{_GROUPS}{',' if mark == '.' else '.'}]", "", regex=True).str.replace(",", ".")


def parse_others(text: pd.Series, date_format: str | None) -> tuple[pd.Series, str | None]:
    """Booleans, dates, durations or text, and the dates' format."""
    distinct = pd.Series(text.unique(), name=text.name)
    filled = distinct[~is_blank(distinct)]
    if len(filled) <= 8 and filled.str.lower().isin(["true", "false"]).all():
        truth = (text.str.lower() == "true").astype(bool)
        return truth if len(filled) == len(distinct) else truth.astype("boolean").mask(is_blank(text)), None
    if all_match(filled, _TIMEDELTA):
        return pd.to_timedelta(text.mask(is_blank(text))), None
    found = find_format(filled, date_format)
    # A time of day with no date stays as it is written.
    if found and not found.startswith(("%H", "%I")):
        return parse_dates(text, found), found
    timed = found or all_match(filled, f"^{DURATION}$")
    return text.mask(is_blank(text) if timed else text == ""), None


def _bare(text: pd.Series) -> pd.Series:
    """Without units, with ordinary digits, and with a minus sign for an accountant's brackets or trailing minus."""
    decorated = text.str.contains(f"{_UNITS}|[()\u2013\u2212\uff10-\uff19]|.-$")
    if not decorated.any():
        return text
    if text.str.contains("[\uff10-\uff19]").any():
        text = text.str.translate(_FULL_WIDTH)
    text = text.str.replace(f"[ \u00a0\u202f]*(?:{_UNITS})[ \u00a0\u202f]*", "", regex=True)
    text = text.str.replace("[\u2013\u2212]", "-", regex=True)
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
