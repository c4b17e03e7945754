"""What a column of written cells means: numbers in any usual spelling, booleans, dates or text."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from sgm_jax.data.dates import find_format, parse_dates
from sgm_jax.errors import InputError

Mark = Literal[".", ","]

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
BLANKS = ("", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "--", *"?-.\u2013\u2014", *_SPREADSHEET_ERRORS)
"""Missing, in a column of numbers, dates or booleans. Among text, only the empty cell is."""

_UNITS = "[$€£¥₹%]|\\b(?:USD|EUR|GBP|CHF)\\b"
_GROUPS = " '\u2019\u00a0\u202f"
_SPELLINGS = {
    mark: (
        rf"[-+]?(?:(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{other}{_GROUPS}]\d{{2,3}})*[{other}{_GROUPS}]\d{{3}})(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?|[-+]?(?i:inf|infinity)"
    )
    for mark, other in (".,", ",.")
}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}
_PROBES = 500


def is_blank(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(BLANKS)


def looks_numeric(text: pd.Series) -> pd.Series:
    bare = _bare(text)
    return bare.str.fullmatch(_SPELLINGS["."]) | bare.str.fullmatch(_SPELLINGS[","])


def decimal_marks(text: pd.Series) -> set[Mark]:
    """The decimal marks under which every cell is a number. Both, for 12 or 1.234; neither, for text or codes."""
    marks = _marks_of(text.head(_PROBES), {".", ","})
    return marks and _marks_of(text[~_is_plain(text, marks == {"."})], marks)


def _marks_of(text: pd.Series, candidates: set[Mark]) -> set[Mark]:
    # A long run of digits is a code that a float would change, and a plus sign before one is a phone number.
    if text.str.fullmatch(r"-?\d{16,}|\+\d{9,}").any():
        return set()
    bare = _bare(text[~is_blank(text)])
    return {mark for mark in candidates if bare.str.fullmatch(_SPELLINGS[mark]).all()}


def _is_plain(text: pd.Series, pointed: bool) -> pd.Series:
    """Most cells are, and one pass finds them, where every other spelling takes a dozen."""
    return text.str.fullmatch(r"-?(?:0|[1-9][0-9]{0,14})" + r"(?:\.[0-9]+)?" * pointed)


def file_mark(columns: Iterable[set[Mark]], delimiter: str) -> Mark | None:
    """The mark for columns that could have either, or None if the file doesn't tell."""
    certain = {mark for marks in columns if len(marks) == 1 for mark in marks}
    return "." if delimiter == "," else certain.pop() if len(certain) == 1 else None


def parse_numbers(text: pd.Series, marks: set[Mark], usual: Mark | None, delimiter: str) -> pd.Series:
    odd = ~_is_plain(text, marks == {"."})
    plain = text.mask(odd, _made_plain(text[odd], marks, usual, delimiter)) if odd.any() else text
    numbers = pd.Series(plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan), text.index)
    whole = numbers.notna().any() and not (numbers % 1).any() and not plain.str.contains("[.eEfF]").any()
    return numbers.astype("Int64" if numbers.hasnans else "int64") if whole else numbers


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
    """Booleans, dates or text, and the dates' format."""
    distinct = pd.Series(text.unique(), name=text.name)
    filled = distinct[~is_blank(distinct)]
    if len(filled) <= 8 and filled.str.lower().isin(["true", "false"]).all():
        truth = (text.str.lower() == "true").astype(bool)
        return truth if len(filled) == len(distinct) else truth.astype("boolean").mask(is_blank(text)), None
    found = find_format(filled, date_format)
    # A time of day with no date stays as it is written.
    if found and not found.startswith(("%H", "%I")):
        return parse_dates(text, found), found
    return text.mask(text == ""), None


def _bare(text: pd.Series) -> pd.Series:
    """Without units, with ordinary digits, and with a minus sign for an accountant's brackets or trailing minus."""
    decorated = text.str.contains(f"{_UNITS}|[()\u2212\uff10-\uff19]|.-$")
    if not decorated.any():
        return text
    if text.str.contains("[\uff10-\uff19]").any():
        text = text.str.translate(_FULL_WIDTH)
    text = text.str.replace(f"[ \u00a0\u202f]*(?:{_UNITS})[ \u00a0\u202f]*", "", regex=True).str.replace("\u2212", "-")
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
