"""Stand-ins for identifiers.

Only whether a cell is filled is modelled. A surrogate lies outside everything that the real column held.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype
from pydantic import Discriminator

from sgm_jax.data.columns.dates import DAY, DateType, date_type_of
from sgm_jax.data.columns.dtypes import dtype_from, dtype_name, number_type, plain
from sgm_jax.data.columns.numbers import NumberType
from sgm_jax.data.identifiers.contacts import EMAIL, UUID_TEXT
from sgm_jax.data.identifiers.in_text import NAMES, find_in_text
from sgm_jax.data.identifiers.public_lists import probes
from sgm_jax.data.text.headings import topic_of
from sgm_jax.data.text.patterns import matches
from sgm_jax.errors import InputError

_BLOCK = 10**10
"""More than any output has rows."""
_CENTURIES = (2100, 2200, 1700, 1800)
"""Those that every unit of timestamp can hold."""
_PATTERNS = {"e-mail addresses": "person{}@example.com", "phone numbers": "555-{:07d}", NAMES.reason: "Name {}"}


@dataclass(frozen=True)
class IdentifierType:
    dtype: str
    pattern: str | None
    """Text with {} for a serial number, "uuid", or None for the bare number."""
    start: int
    rows_per_value: float
    reason: str
    personal: bool = False
    """Whether it points at a person, and not at a record, a thing or a text."""
    writer: Annotated[NumberType | DateType, Discriminator("kind")] | None = None
    """Writes the bare number, times `step`, as a decimal, a duration or a date."""
    step: float = 1.0
    kind: Literal["identifier"] = "identifier"

    def encode(self, column: pd.Series) -> np.ndarray:
        return np.where(column.isna(), np.nan, 0.0)

    def holding(self, highest: int) -> "IdentifierType":
        """There may be more surrogates than a narrow type can hold."""
        held_as, precision = number_type(self.dtype), getattr(dtype_from(self.dtype), "pyarrow_dtype", None)
        if pa.types.is_decimal(precision or pa.null()):
            fits = highest < 10 ** (precision.precision - precision.scale)  # type: ignore[union-attr]
            return self if fits else replace(self, dtype="object")
        if held_as is None:
            return self
        if held_as.kind == "f":
            return self if highest <= 2 ** np.finfo(held_as).nmant else replace(self, dtype=self._widened("float64"))
        return self if highest <= np.iinfo(held_as).max else replace(self, dtype=self._widened("int64"))

    def _widened(self, wide: str) -> str:
        if self.dtype.endswith("[pyarrow]"):
            return f"{wide}[pyarrow]"
        return wide.title() if self.dtype[0].isupper() else wide

    def decode(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        return self.written(self.serials(len(values), generator), generator).mask(np.isnan(values))

    def serials(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """They repeat about as often as the real values did."""
        fresh = generator.random(count) * self.rows_per_value < 1
        fresh[:1] = True
        return generator.permutation(fresh.cumsum() - 1)

    def written(self, serials: np.ndarray, generator: np.random.Generator) -> pd.Series:
        """Equal serials, which count from 0, give equal surrogates."""
        if self.writer:
            return self.writer.decode((serials + self.start) * self.step, generator)
        if self.pattern is None:
            return pd.Series(serials + self.start, dtype="Int64")
        numbers = range(self.start, self.start + serials.max(initial=-1) + 1)
        if self.pattern == "uuid":
            texts = [str(UUID(bytes=generator.bytes(16), version=4)) for _ in numbers]
        else:
            texts = [self.pattern.format(number) for number in numbers]
        return pd.Series(np.array(texts, object)[serials], dtype=object)


def fit_identifier_type(column: pd.Series, reason: str, personal: bool = False) -> IdentifierType:
    distinct = plain(column).dropna().drop_duplicates()
    repeats = round(column.count() / max(1, len(distinct)), 1)
    surrogate = IdentifierType(dtype_name(column), None, 1, float(repeats), reason, personal)
    cells = infer_dtype(distinct)
    if cells in ("integer", "floating", "mixed-integer-float", "empty"):
        return replace(surrogate, start=_free_number(distinct.to_numpy(float)))
    if cells in ("decimal", "timedelta", "timedelta64"):
        writer = NumberType(surrogate.dtype, "decimal" if cells == "decimal" else "duration")
        return replace(surrogate, writer=writer, start=_free_number(writer.encode(distinct)))
    if cells in ("datetime", "datetime64", "date", "period"):
        return _as_dates(surrogate, distinct)
    if cells == "boolean" or isinstance(column.dtype, pd.IntervalDtype):
        raise InputError(
            f"column {column.name!r} is an identifier ({reason}), and {column.dtype} can't hold surrogates; "
            "convert it to text or numbers"
        )
    return _as_text(surrogate, distinct.astype("str"))


def _free_number(real: np.ndarray) -> int:
    """The first of a long run of numbers that no real cell holds. It is round, and so tells of none."""
    top = np.abs(real).max(initial=0)
    if top < 1e15 and real.min(initial=np.inf) <= 1e9:
        return int(10 ** len(f"{top:.0f}"))
    if real.min(initial=np.inf) > 1e9:
        return 1
    taken = np.unique(real // _BLOCK)
    return int(np.setdiff1d(np.arange(len(taken) + 1), taken)[0]) * _BLOCK + 1


def _as_dates(surrogate: IdentifierType, distinct: pd.Series) -> IdentifierType:
    """In a century that the real dates avoid, as close together as the dtype can tell apart."""
    writer = replace(date_type_of(distinct), dtype=surrogate.dtype)
    taken = set(writer.timestamps(distinct).dt.year // 100 * 100)
    century = next((year for year in _CENTURIES if year not in taken), max(taken) + 100)
    first = np.datetime64(f"{century}-01-02", "s").astype(float)
    for step in (1.0, 3600.0, DAY, 7 * DAY, 31 * DAY, 92 * DAY, 366 * DAY):
        start = int(first // step) + 1
        if writer.decode((start + np.arange(3)) * step, np.random.default_rng(0)).is_unique:
            break
    return replace(surrogate, writer=writer, start=start, step=step)


def _as_text(surrogate: IdentifierType, text: pd.Series) -> IdentifierType:
    if matches(text.head(1000), UUID_TEXT).all():
        return replace(surrogate, pattern="uuid")
    if matches(text, r"^[0-9]{1,17}$").all():
        return replace(surrogate, pattern="{}", start=10 ** int(text.str.len().max()))
    pattern = _pattern(text, surrogate.reason)
    prefix = pattern.partition("{")[0]
    # As many x's as it takes for no real cell to start like a surrogate.
    taken = text[matches(text, f"^x*{prefix}")].str.replace(f"(?s){prefix}.*", "", regex=True).str.len()
    spare = np.setdiff1d(np.arange(len(taken) + 1), taken)[0]
    return replace(surrogate, pattern="x" * spare + pattern)


def _pattern(text: pd.Series, reason: str) -> str:
    """Like the real cells in sort, though in nothing else."""
    if reason not in _PATTERNS and (found := find_in_text(text.name, text, len(text))):
        reason = found.reason
    cells = probes(text) or [""]
    if reason in _PATTERNS:
        return _PATTERNS[reason]
    if matches(cells, EMAIL).mean() > 0.5:
        return _PATTERNS["e-mail addresses"]
    if topic_of(text.name) in ("name", "person's name"):
        return _PATTERNS[NAMES.reason]
    return "Text {}" if reason == "free text" or np.mean([cell.count(" ") for cell in cells]) > 1.5 else "SYN-{:06d}"
