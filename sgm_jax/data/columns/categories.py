"""Columns of categories. A value is its level's index."""

from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

import numpy as np
import pandas as pd

from sgm_jax.data.columns.dtypes import UUIDS, dtype_from, number_type, plain
from sgm_jax.data.columns.names import Scalar
from sgm_jax.data.text.date_formats import ISO
from sgm_jax.errors import InputError

RARE = -1.0
"""The value of a category's cell whose level is not kept."""


@dataclass(frozen=True)
class CategoryType:
    dtype: str
    levels: tuple[Scalar, ...]
    ordered: bool = False
    bins: bool = False
    """The levels spell intervals, as `pandas.cut` gives."""
    pooled: bool = False
    """The last level stands for all the rare ones."""
    edges: str | None = None
    """The dtype of the intervals' ends."""
    kind: Literal["category"] = "category"

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, seen = pd.factorize(plain(column))
        index = {level: float(position) for position, level in enumerate(self.levels)}
        if self.pooled:
            index[self._written_levels()[-1]] = len(self.levels) - 1.0
        # Another file may give as a number or a boolean what the first gave as text, and the command line gives text.
        spelt = {_spelling(level): position for level, position in index.items()}
        found = (index.get(level, spelt.get(_spelling(level), RARE)) for level in seen.tolist())
        return np.array([*found, np.nan])[codes]

    def decode(self, values: np.ndarray, generator: np.random.Generator) -> pd.Series:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        levels = pd.Index(self._written_levels(), dtype=None if self.dtype == "category" else object)
        return pd.Series(pd.Categorical.from_codes(codes, levels, self.ordered))

    def _written_levels(self) -> list[Any]:
        """A pool that the dtype can't hold is written as an empty interval, the nil UUID or the largest number."""
        real, held_as = list(self.levels[:-1] if self.pooled else self.levels), number_type(self.dtype)
        if self.bins and real:
            intervals = _intervals(list(map(str, real)), self.edges)
            first = intervals[0]
            return [*intervals, pd.Interval(first.left, first.left, first.closed)] if self.pooled else intervals
        if self.pooled and self.dtype == UUIDS:
            return [*real, str(UUID(int=0))]
        if self.pooled and held_as and held_as.kind == "u":
            top, taken = int(np.iinfo(held_as).max), set(real)
            return [*real, next(pool for pool in range(top, -1, -1) if pool not in taken)]
        return list(self.levels)


def fit_category_type(column: pd.Series, present: pd.Series) -> CategoryType:
    # Sorted, because the order of first appearance would tell of the first rows.
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = plain(pd.Series(column.cat.remove_unused_categories().cat.categories)).tolist()
    else:
        levels = pd.factorize(present, sort=True)[1].tolist()
    native = tuple(level.item() if isinstance(level, np.generic) else level for level in levels)
    return CategoryType("", native, bool(getattr(column.dtype, "ordered", False)))


def require_labels(present: pd.Series, allow_mixed: bool) -> None:
    examples = {type(cell): cell for cell in present.tolist()}
    odd = [kind for kind in examples if not issubclass(kind, str | int | float | np.integer | np.bool_)]
    if len(examples) > 1 and (odd or not allow_mixed):
        found = " and ".join(f"{cell!r} ({kind.__name__})" for kind, cell in list(examples.items())[:2])
        raise InputError(f"column {present.name!r} mixes types, such as {found}; convert it to one, or give its kind")
    if odd:
        raise InputError(f"column {present.name!r} holds {odd[0].__name__} objects; convert them to text or numbers")


def _intervals(spellings: list[str], edges: str | None) -> list[pd.Interval]:
    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[spellings[0][0] + spellings[0][-1]]
    ends = pd.Series([end for spelling in spellings for end in spelling[1:-1].split(", ")])
    dtype = dtype_from(edges or "float64")
    if dtype.kind == "M":
        ends = pd.to_datetime(ends, format=ISO, utc=isinstance(dtype, pd.DatetimeTZDtype))
    elif dtype.kind == "m":
        ends = pd.to_timedelta(ends)
    ends = ends.astype(dtype) if edges else pd.to_numeric(ends)
    return pd.IntervalIndex.from_arrays(ends[::2], ends[1::2], closed).tolist()


def _spelling(level: object) -> str:
    text = str(level)
    return text.lower() if text.lower() in ("true", "false") else text.removesuffix(".0")
