"""Columns of numbers, be they held as numbers, text, decimals or durations."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from sgm_jax.data.columns.dtypes import number_type, plain
from sgm_jax.data.identifiers.in_text import FEW_LEVELS
from sgm_jax.data.text.durations import Stopwatch
from sgm_jax.data.text.headings import topic_of
from sgm_jax.data.text.parsing import looks_numeric
from sgm_jax.data.text.patterns import all_match
from sgm_jax.errors import InputError

NUMBER_CELLS = {"integer", "floating", "mixed-integer-float", "decimal"}
DURATION_CELLS = {"timedelta64", "timedelta"}
"""As pandas infers them."""
_PLAIN_NUMBER = r"\s*[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?\s*"
_LONGEST_NUMBER = 400
_SECOND = pd.Timedelta(1, "s")


@dataclass(frozen=True)
class NumberType:
    dtype: str
    written_as: Literal["number", "text", "decimal", "duration"] = "number"
    stopwatch: Stopwatch | None = None
    """Set for durations that are written as text."""
    kind: Literal["number"] = "number"

    def encode(self, column: pd.Series) -> np.ndarray:
        column = plain(column)
        if self.stopwatch and column.dtype.kind != "m":
            return self.stopwatch.seconds(column.astype("str"))
        if self.written_as == "duration":
            column = pd.to_timedelta(column) / _SECOND
        elif not is_numeric_dtype(column):
            column = pd.to_numeric(column.astype(object))
        values = column.to_numpy(float, na_value=np.nan)
        held_as = number_type(self.dtype)
        if held_as in (np.float16, np.float32):
            # Finds the decimals that the short floats stand for.
            rounded = (values.round(decimals) for decimals in range(8))
            return next((r for r in rounded if np.array_equal(r.astype(held_as), values, equal_nan=True)), values)
        return values

    def decode(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        column = pd.Series(values)
        if self.stopwatch:
            return column.map(self.stopwatch.text, na_action="ignore")
        if self.written_as == "duration":
            return pd.Series(np.round(values * 1e6).astype("timedelta64[us]"))
        if self.written_as == "number":
            return column.convert_dtypes() if self.dtype in ("object", "category") else column
        text = column.map(lambda value: np.format_float_positional(value, trim="-"), na_action="ignore")
        return text.map(Decimal, na_action="ignore") if self.written_as == "decimal" else text


def fit_number_type(column: pd.Series, cells: str) -> NumberType:
    written = {"string": "text", "decimal": "decimal", "timedelta": "duration", "timedelta64": "duration"}
    column_type = NumberType("float64", written.get(cells, "number"))  # type: ignore[arg-type]
    try:
        values = column_type.encode(column)
    except (ValueError, TypeError) as error:
        raise InputError(f"column {column.name!r} can't be read as numbers: {error}") from None
    if np.isinf(values).any():
        raise InputError(
            f"column {column.name!r} holds an infinity (row {np.isinf(values).argmax() + 1}); "
            "replace it, or mark it with --missing=inf"
        )
    return column_type


def are_amounts(distinct: pd.Series) -> bool:
    """Whether text is nearly all numbers, and those neither codes nor keys."""
    if len(distinct) <= FEW_LEVELS or topic_of(distinct.name).endswith(("key", "code", "private number", "person")):
        return False
    starts = distinct.str[:_LONGEST_NUMBER]
    if not looks_numeric(starts.iloc[:: max(1, len(starts) // 200)]).mean() > 0.5:
        return False
    numeric = looks_numeric(starts)
    codes = starts.str.fullmatch(r"0\d+|\d{16,}|\+\d{9,}").any() or starts.str.fullmatch(r"\d{3} \d{3} \d{3}").all()
    return bool(numeric.sum() > FEW_LEVELS and numeric.mean() > 0.9 and not codes)


def require_plain_numbers(distinct: pd.Series) -> None:
    if not (is_plain := distinct.str.fullmatch(_PLAIN_NUMBER)).all():
        numeric = looks_numeric(distinct)
        odd = distinct[~(is_plain if numeric.all() else numeric)].iloc[0]
        raise InputError(
            f"column {distinct.name!r} mixes numbers with text such as {odd!r}; correct "
            "that, mark it with --missing, or give the column's --kind"
        )


def digits_as_numbers(text: pd.Series) -> np.ndarray | None:
    """The numbers, if every cell is a run of digits."""
    if all_match(text, "^[0-9]{1,19}$"):
        return text.astype("str").astype("float64[pyarrow]").to_numpy(float)
    return None
