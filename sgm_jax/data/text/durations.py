"""Lengths of time written as on a stopwatch, such as 47:05 or 1:02:03.5."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgm_jax.data.text.heading_words import DURATIONS
from sgm_jax.data.text.headings import words_of
from sgm_jax.data.text.patterns import all_match

_WRITTEN = r"-?[0-9]{1,6}(?::[0-5][0-9]){0,2}(?:\.[0-9]{1,6})?"


@dataclass(frozen=True)
class Stopwatch:
    """Two parts are read as minutes and seconds. Hours and minutes then come back just as well."""

    fewest_parts: int = 2
    most_parts: int = 2
    """Where these differ, hours or minutes are written only if there are any."""
    padded: bool = False
    decimals: int = 0

    def seconds(self, text: pd.Series) -> np.ndarray:
        """NaN for text that is no duration."""
        codes, distinct = pd.factorize(text.str.strip())
        readable = distinct.str.fullmatch(_WRITTEN)
        seconds = [_seconds(cell) if fits else np.nan for cell, fits in zip(distinct, readable, strict=True)]
        return np.array([*seconds, np.nan])[codes]

    def text(self, seconds: float) -> str:
        whole, fraction = divmod(round(abs(seconds) * 10**self.decimals), 10**self.decimals)
        minutes, second = divmod(whole, 60)
        with_hours = self.fewest_parts == 3 or (self.most_parts == 3 and minutes >= 60)
        first, *rest = (*divmod(minutes, 60), second) if with_hours else (minutes, second)
        if self.fewest_parts == 1 and minutes == 0:
            first, rest = second, []
        # Hours that come and go are not padded, even where the minutes are.
        width = 2 if self.padded and (self.fewest_parts == 3 or not with_hours) else 1
        text = ":".join([f"{first:0{width}d}", *(f"{part:02d}" for part in rest)])
        if self.decimals:
            text += f".{fraction:0{self.decimals}d}"
        return f"-{text}" if seconds < 0 else text


def find_stopwatch(distinct: pd.Series) -> Stopwatch | None:
    """How these texts are durations, unless they are not, or are better read as times of day."""
    if distinct.empty or not all_match(distinct, rf"^\s*{_WRITTEN}\s*$"):
        return None
    text = distinct.str.strip().str.removeprefix("-")
    # Bare seconds pass only where every cell has a fraction.
    with_colon = text.str.contains(":")
    if not with_colon.any() or not (with_colon.all() or text.str.contains(".", regex=False).all()):
        return None
    parts, first = text.str.count(":") + 1, text.str.replace("[:.].*", "", regex=True)
    decimals = int(text.str.replace(r"^[^.]*\.?", "", regex=True).str.len().max())
    on_a_clock = first.astype(int).max() < 24 and parts.nunique() == 1 and not distinct.str.contains("-").any()
    if on_a_clock and not (decimals and parts.max() == 2) and DURATIONS.isdisjoint(words_of(distinct.name)):
        return None
    padded = (first[parts <= max(2, parts.min())].str.len() > 1).all()
    return Stopwatch(int(parts.min()), int(parts.max()), bool(padded), decimals)


def _seconds(text: str) -> float:
    total = 0.0
    for part in text.removeprefix("-").split(":"):
        total = 60 * total + float(part)
    return round(-total if text.startswith("-") else total, 6)
