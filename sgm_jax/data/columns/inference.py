"""Deciding what each column is: a number, a category, a date or an identifier."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sgm_jax.data.columns.categories import CategoryType, fit_category_type, require_labels
from sgm_jax.data.columns.dates import DATE_CELLS, DateType, as_text, fit_date_type
from sgm_jax.data.columns.dtypes import ORDERED, dtype_name, plain
from sgm_jax.data.columns.identifiers import IdentifierType, fit_identifier_type
from sgm_jax.data.columns.numbers import (
    DURATION_CELLS,
    NUMBER_CELLS,
    NumberType,
    are_amounts,
    digits_as_numbers,
    fit_number_type,
    require_plain_numbers,
)
from sgm_jax.data.identifiers.contacts import holds_a_contact
from sgm_jax.data.identifiers.in_numbers import ASSIGNED, are_codes, are_whole, find_in_numbers, find_private_numbers
from sgm_jax.data.identifiers.in_text import FREE_TEXT, Finding, find_in_text
from sgm_jax.data.text.date_formats import find_format, parse_dates
from sgm_jax.data.text.durations import find_stopwatch
from sgm_jax.data.text.headings import topic_of
from sgm_jax.data.text.number_dates import centred_window, find_date_numbers
from sgm_jax.data.text.patterns import matches
from sgm_jax.errors import InputError

Kind = Literal["number", "category", "datetime", "identifier"]
KINDS: tuple[Kind, ...] = get_args(Kind)
ColumnType = NumberType | DateType | CategoryType | IdentifierType


def infer_type(
    column: pd.Series, kind: Kind | None = None, date_format: str | None = None, *, public: bool = False
) -> ColumnType:
    """`kind` overrides the guess, though not for personal data. A `public` column is never an identifier."""
    present = plain(column).dropna()
    if present.empty:
        return CategoryType(dtype_name(column), ())
    if kind == "identifier" and public:
        raise InputError(f"column {column.name!r} can't be both an identifier and public")
    cells = infer_dtype(present)
    if kind == "identifier":
        found = _identifier(present, cells)
        return fit_identifier_type(
            column, "you marked it as one", found.personal if found else topic_of(column.name) == "person"
        )
    column_type = _time_type(present, cells, kind, date_format)
    if column_type is None and not public and (found := _identifier(present, cells, kind)):
        return fit_identifier_type(column, found.reason, found.personal)
    return in_dtype_of(column, column_type or _ordinary_type(column, present, cells, kind, public))


def infer_time_type(column: pd.Series, kind: Kind | None, date_format: str | None) -> ColumnType:
    """For a series' time, which is dates if it can be, and else plain numbers."""
    present = plain(column).dropna()
    cells = infer_dtype(present)
    if kind is None and cells in NUMBER_CELLS:
        dated = find_date_numbers(column.name, present.to_numpy(float), date_format, expected=True)
        kind = "datetime" if dated else "number"
    elif cells in DURATION_CELLS or (cells == "string" and kind != "datetime" and find_stopwatch(_distinct(present))):
        kind = "number"
    return infer_type(column, "number" if kind == "number" else "datetime", date_format, public=True)


def in_dtype_of[AnyType: ColumnType](column: pd.Series, column_type: AnyType) -> AnyType:
    ordered = getattr(column.dtype, "ordered", False) and not isinstance(column_type, CategoryType | IdentifierType)
    return replace(column_type, dtype=ORDERED if ordered else dtype_name(column))


def looks_assigned(column: pd.Series) -> bool:
    """Whether only the way its numbers are spread makes it an identifier."""
    numbers = plain(column).dropna().to_numpy(float)
    return find_in_numbers(column.name, numbers) == ASSIGNED and not find_date_numbers(column.name, numbers)


def _time_type(present: pd.Series, cells: str, kind: Kind | None, date_format: str | None) -> ColumnType | None:
    """For dates, times of day and written durations."""
    if cells in DATE_CELLS and kind != "number":
        return fit_date_type(present, None)
    distinct = _distinct(present) if cells == "string" else None
    if distinct is not None and kind is None and not date_format and not matches(distinct, r"\d").any():
        return None
    if distinct is not None and kind in (None, "number") and (stopwatch := find_stopwatch(distinct)):
        return NumberType("", "duration", stopwatch)
    if kind not in (None, "datetime"):
        return None
    numbers = _as_numbers(present, cells)
    if numbers is not None and (found := find_date_numbers(present.name, numbers, date_format, expected=bool(kind))):
        return fit_date_type(present, DateType("", "number" if distinct is None else "digits", numbers=found))
    text = as_text(present) if distinct is None and kind else distinct
    if text is None or not (text_format := find_format(text, date_format, required=bool(kind))):
        return None
    padded = not text_format.startswith(("%H", "%I")) or not text.str.match(r"\d\D").any()
    first_year = centred_window(parse_dates(text, text_format)) if "%y" in text_format else None
    return fit_date_type(present, DateType("", "text", text_format, padded=padded, first_year=first_year))


def _identifier(present: pd.Series, cells: str, kind: Kind | None = None) -> Finding | None:
    numbers = _as_numbers(present, cells)
    if kind == "number":
        whole = numbers is not None and are_whole(numbers)
        return find_private_numbers(present.name, np.unique(numbers)) if whole else None  # type: ignore[arg-type]
    found = None if numbers is None else find_in_numbers(present.name, numbers)
    if found == ASSIGNED and cells == "string" and present.str.startswith("0").any():
        found = None  # it may be a postcode, which only the text can show
    if found is None and (cells == "string" or (kind and cells.startswith("mixed"))):
        distinct = _distinct(present)
        found = None if are_amounts(distinct) else find_in_text(present.name, distinct, len(present))
    overridden = kind == "category" and found and not found.personal and found != FREE_TEXT
    return None if overridden else found


def _ordinary_type(column: pd.Series, present: pd.Series, cells: str, kind: Kind | None, public: bool) -> ColumnType:
    if kind == "number" or cells in DURATION_CELLS:
        return fit_number_type(column, cells)
    if kind is None and not isinstance(column.dtype, pd.CategoricalDtype):
        if cells in NUMBER_CELLS and (cells == "decimal" or not are_codes(column.name, present.to_numpy(float))):
            return fit_number_type(column, cells)
        if cells == "string" and are_amounts(distinct := _distinct(present)):
            require_plain_numbers(distinct)
            return fit_number_type(column, cells)
    if cells == "decimal":
        return fit_number_type(column, cells)
    if cells not in {"boolean", "string", "interval", *NUMBER_CELLS}:
        require_labels(present, allow_mixed=kind == "category")
    column_type = fit_category_type(column, present)
    if cells == "interval":
        edges = dtype_name(pd.Series(pd.IntervalIndex(present).left))
        return replace(column_type, levels=tuple(map(str, column_type.levels)), bins=True, edges=edges)
    if public or cells in {"boolean", *NUMBER_CELLS}:
        return column_type
    # A level that is left out counts as rare.
    private = holds_a_contact(pd.Series(column_type.levels, dtype=object).astype("str"))
    return replace(
        column_type, levels=tuple(level for level, out in zip(column_type.levels, private, strict=True) if not out)
    )


def _as_numbers(present: pd.Series, cells: str) -> np.ndarray | None:
    if cells in NUMBER_CELLS:
        return present.to_numpy(float)
    return digits_as_numbers(present) if cells == "string" else None


def _distinct(present: pd.Series) -> pd.Series:
    return pd.Series(present.unique(), dtype="str", name=present.name)
