"""Deciding what each column is: a number, a category, a date or an identifier."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sgm_jax.data.cells import looks_numeric
from sgm_jax.data.dates import find_format
from sgm_jax.data.forms import DateForm, LabelForm, NumberForm, as_text
from sgm_jax.data.identifiers import FEW_LEVELS, named_as_key, number_identifier_reason, text_identifier_reason
from sgm_jax.data.surrogates import Surrogate, fit_surrogate
from sgm_jax.errors import InputError

Kind = Literal["number", "category", "datetime", "identifier"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Form = NumberForm | DateForm | LabelForm | Surrogate

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "timedelta64", "timedelta"}
_DATES = {"datetime64": "timestamp", "datetime": "timestamp", "date": "date", "time": "time", "period": "period"}
_PLAIN_NUMBER = r"\s*[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?\s*"


def infer_form(
    column: pd.Series, kind: Kind | None = None, date_format: str | None = None, *, public: bool = False
) -> Form:
    """`kind` overrides the guess, and a `public` column is never an identifier."""
    present = column.dropna()
    if present.empty:
        return LabelForm(str(column.dtype), ())
    if kind == "identifier":
        return fit_surrogate(column, "you marked it as one")
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    cells = infer_dtype(column.cat.categories if categorical else present)
    if cells in _DATES and kind != "number":
        return _date_form(column, DateForm(str(column.dtype), _DATES[cells]))  # type: ignore[arg-type]
    if kind == "datetime":
        return _date_form(
            column, DateForm(str(column.dtype), "text", find_format(as_text(present), date_format, required=True))
        )
    if kind == "number" or (kind is None and cells in _NUMBERS and not categorical):
        return _number_form(column, cells, guessed=kind is None)
    if kind is None and cells == "string":
        return _text_form(column, date_format)
    if (
        kind is None
        and cells == "integer"
        and (reason := number_identifier_reason(column.name, present.to_numpy(float)))
    ):
        return fit_surrogate(column, reason)
    if cells == "interval" and pd.IntervalIndex(present).left.dtype.kind in "iuf":
        form = _label_form(column)
        return replace(form, levels=tuple(map(str, form.levels)), bins=True)
    if cells not in {"boolean", "string", "integer", "floating", "mixed-integer-float"}:
        _require_labels(present, allow_mixed=kind == "category")
    return _label_form(column)


def _number_form(column: pd.Series, cells: str, guessed: bool) -> Form:
    written = {"string": "text", "decimal": "decimal", "timedelta": "duration", "timedelta64": "duration"}
    form = NumberForm(str(column.dtype), written.get(cells, "number"))  # type: ignore[arg-type]
    try:
        values = form.values(column)
    except (ValueError, TypeError) as error:
        raise InputError(f"column {column.name!r} can't be read as numbers: {error}") from None
    if np.isinf(values).any():
        raise InputError(
            f"column {column.name!r} holds an infinity (row {np.isinf(values).argmax() + 1}); "
            "replace it, or mark it with --missing=inf"
        )
    countable = guessed and form.cells in ("number", "text")
    reason = number_identifier_reason(column.name, values[~np.isnan(values)]) if countable else None
    return fit_surrogate(column, reason) if reason else form


def _date_form(column: pd.Series, form: DateForm) -> DateForm:
    try:
        times = form.timestamps(column).dropna()
    except ValueError as error:
        raise InputError(f"column {column.name!r} can't be read as dates: {error}") from None
    form = replace(form, zone=times.dt.tz and str(times.dt.tz))
    if (times == times.dt.normalize()).all() and times.nunique() > 1:
        day = 31 if times.dt.is_month_end.all() else int(times.dt.day.max())
        if (times.dt.day == times.dt.days_in_month.clip(upper=day)).all():
            return replace(form, day_of_month=day)
    return form


def _text_form(column: pd.Series, date_format: str | None) -> Form:
    distinct = pd.Series(column.dropna().unique(), name=column.name).astype("str")
    if text_format := find_format(distinct, date_format):
        return _date_form(column, DateForm(str(column.dtype), "text", text_format))
    numeric = looks_numeric(distinct)
    codes = distinct.str.fullmatch(r"0\d+|\d{16,}|\+\d{9,}").any()
    if (
        numeric.sum() > FEW_LEVELS
        and numeric.mean() > 0.9
        and not codes
        and not named_as_key(column.name, len(distinct))
    ):
        if (plain := distinct.str.fullmatch(_PLAIN_NUMBER)).all():
            return _number_form(column, "string", guessed=True)
        odd = distinct[~(plain if numeric.all() else numeric)].iloc[0]
        raise InputError(
            f"column {column.name!r} mixes numbers with text such as {odd!r}; correct "
            "that, mark it with --missing, or give the column's --kind"
        )
    reason = text_identifier_reason(column.name, distinct)
    return fit_surrogate(column, reason) if reason else _label_form(column)


def _label_form(column: pd.Series) -> LabelForm:
    # Sorted, because the order of first appearance would tell of the first rows.
    levels = pd.factorize(column, sort=True)[1].tolist()
    plain = tuple(level.item() if isinstance(level, np.generic) else level for level in levels)
    return LabelForm(str(column.dtype), plain, bool(getattr(column.dtype, "ordered", False)))


def _require_labels(present: pd.Series, allow_mixed: bool) -> None:
    examples = {type(cell): cell for cell in present.tolist()}
    odd = [kind for kind in examples if not issubclass(kind, str | int | float | np.integer | np.bool_)]
    if len(examples) > 1 and (odd or not allow_mixed):
        found = " and ".join(f"{cell!r} ({kind.__name__})" for kind, cell in list(examples.items())[:2])
        raise InputError(f"column {present.name!r} mixes types, such as {found}; convert it to one, or give its kind")
    if odd:
        raise InputError(f"column {present.name!r} holds {odd[0].__name__} objects; convert them to text or numbers")
