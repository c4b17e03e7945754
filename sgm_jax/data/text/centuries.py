"""Giving two-digit years their century.

A column's years are put in one window of a hundred: the one in which they lie closest together and nearest the present.
"""

import re

import numpy as np
import pandas as pd

POSIX_FIRST_YEAR = 1969
"""Where the window starts for `strptime`."""

_BIRTH = r"birth|b(?:irt)?h?day|(?<![a-z])(?:born|d\W?o\W?b)(?![a-z])|geb(?:urt|oren|oorte)|naiss|nac(?:im|id)|nasc"
_DUE = r"(?<![a-z])(?:due|exp)(?![a-z])|expir|matur|deadline|until|renew|retire|planned|f[aä]llig|[eé]ch[eé]ance|venc"
# Fixed, so that a file reads the same next year. Records look back, and what falls due looks ahead.
_USUAL_YEAR, _USUAL_DUE_YEAR = 1990, 2030


def first_year_of(times: pd.Series) -> int:
    """Where the column's window starts. Its name tells birth dates, which are never in the future, from due dates."""
    name = re.sub(r"([a-z])([A-Z][a-zA-Z])", r"\1 \2", str(times.name)).lower()
    if times.isna().all():
        return POSIX_FIRST_YEAR
    starts = np.arange(1901, 2001)
    years = _within(times.dt.year.dropna().unique().astype(int), starts[:, None])
    earliest, latest = years.min(1), years.max(1)
    usual = _USUAL_DUE_YEAR if re.search(_DUE, name) else _USUAL_YEAR
    cost = latest - earliest + np.abs((earliest + latest) / 2 - usual) / 2
    if re.search(_BIRTH, name) and usual == _USUAL_YEAR:
        today = pd.Timestamp.today()
        later_this_year = ((times.dt.year == today.year) & (times.dt.day_of_year > today.day_of_year)).any()
        cost[latest > today.year - later_this_year] = np.inf
    return int(starts[cost.argmin()])


def in_window(times: pd.Series, first_year: int) -> pd.Series:
    shifts = _within(times.dt.year, first_year) - times.dt.year
    for shift in (-100, 100):
        if (shifts == shift).any():
            times = times.mask(shifts == shift, times + pd.DateOffset(years=shift))
    return times


def _within(years: np.ndarray, first_year: np.ndarray | int) -> np.ndarray:
    return first_year + (years - first_year) % 100
