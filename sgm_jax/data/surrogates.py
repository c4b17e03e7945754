"""Stand-ins for identifiers.

Only whether a cell is filled is modelled. A surrogate lies outside everything that the real column held.
"""

from dataclasses import dataclass, replace
from typing import Literal
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype, pandas_dtype

from sgm_jax.data.identifiers import _EMAIL, _PHONE, _UUID, _holds_names, words_of


@dataclass(frozen=True)
class Surrogate:
    dtype: str
    pattern: str | None
    """Text with {} for a serial number, "uuid", or None for the bare number."""
    start: int
    rows_per_value: float
    reason: str
    personal: bool = False
    """Whether it points at a person, and not at a record, a thing or a text."""
    kind: Literal["identifier"] = "identifier"

    def values(self, column: pd.Series) -> np.ndarray:
        return np.where(column.isna(), np.nan, 0.0)

    def holding(self, highest: int) -> "Surrogate":
        """There may be more surrogates than a narrow integer type can hold."""
        if not is_integer_dtype(self.dtype) or highest < 2 ** (8 * pandas_dtype(self.dtype).itemsize - 1):
            return self
        return replace(self, dtype="Int64" if self.dtype[0].isupper() else "int64")

    def restore(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        return self.written(self.serials(len(values), generator), generator).mask(np.isnan(values))

    def serials(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """They repeat about as often as the real values did."""
        fresh = generator.random(count) * self.rows_per_value < 1
        fresh[:1] = True
        return generator.permutation(fresh.cumsum() - 1)

    def written(self, serials: np.ndarray, generator: np.random.Generator) -> pd.Series:
        """Equal serials, which count from 0, give equal surrogates."""
        if self.pattern is None:
            return pd.Series(serials + self.start, dtype="Int64")
        numbers = range(self.start, self.start + serials.max(initial=-1) + 1)
        if self.pattern == "uuid":
            texts = [str(UUID(bytes=generator.bytes(16), version=4)) for _ in numbers]
        else:
            texts = [self.pattern.format(number) for number in numbers]
        return pd.Series(np.array(texts, object)[serials], dtype=object)


def fit_surrogate(column: pd.Series, reason: str) -> Surrogate:
    distinct = pd.Series(np.asarray(column.dropna().unique()))
    repeats = round(column.count() / max(1, len(distinct)), 1)
    if is_numeric_dtype(distinct):
        top = float(distinct.abs().max()) if len(distinct) else 0
        start = 1 if top and distinct.min() > 1e9 else 10 ** min(18, len(f"{top:.0f}"))
        return Surrogate(str(column.dtype), None, start, repeats, reason)
    text = distinct.astype("str")
    sample = text.head(1000)
    if sample.str.contains(_UUID).all():
        return Surrogate(str(column.dtype), "uuid", 1, repeats, reason)
    if sample.str.fullmatch(r"\d{1,17}").all():
        return Surrogate(str(column.dtype), "{}", 10 ** min(18, int(text.str.len().max())), repeats, reason)
    if sample.str.contains(_EMAIL).mean() > 0.5:
        pattern = "person{}@example.com"
    elif sample.str.contains(_PHONE).mean() > 0.5:
        pattern = "555-{:07d}"
    elif _holds_names(sample) or "".join(words_of(column.name)).endswith("name"):
        pattern = "Name {}"
    else:
        pattern = "Text {}" if sample.str.count(" ").mean() > 1.5 else "SYN-{:06d}"
    while text.str.startswith(pattern.partition("{")[0]).any():
        pattern = f"x{pattern}"
    return Surrogate(str(column.dtype), pattern, 1, repeats, reason)
