"""Deciding what each column is: a number, a category, a date or an identifier."""

from dataclasses import replace
from typing import Literal, TypeVar, get_args

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sgm_jax.data.columns.dtypes import ORDERED, dtype_name, plain, zone_name
from sgm_jax.data.columns.forms import DATE_CELLS, DateForm, LabelForm, NumberForm, Scalar, as_text, date_form_of
from sgm_jax.data.columns.identifiers import Surrogate, fit_surrogate
from sgm_jax.data.identifiers.contacts import holds_a_contact
from sgm_jax.data.identifiers.in_numbers import ASSIGNED, are_codes, are_whole, find_in_numbers, find_private_numbers
from sgm_jax.data.identifiers.in_text import FEW_LEVELS, FREE_TEXT, Finding, find_in_text
from sgm_jax.data.text.date_formats import find_format, parse_dates
from sgm_jax.data.text.durations import find_stopwatch
from sgm_jax.data.text.headings import hints_at_a_time, topic_of
from sgm_jax.data.text.number_dates import centred_window, find_date_numbers
from sgm_jax.data.text.parsing import looks_numeric
from sgm_jax.data.text.patterns import all_match, matches
from sgm_jax.errors import InputError

Kind = Literal["number", "category", "datetime", "identifier"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Form = NumberForm | DateForm | LabelForm | Surrogate
AnyForm = TypeVar("AnyForm", bound=Form)

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DURATIONS = {"timedelta64", "timedelta"}
_PLAIN_NUMBER = r"\s*[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?\s*"
_NO_DATE = (0, -1, 999_999, 99_999_999)
_LONGEST_NUMBER = 400


def infer_form(
    column: pd.Series, kind: Kind | None = None, date_format: str | None = None, *, public: bool = False
) -> Form:
    """`kind` overrides the guess, though not for personal data. A `public` column is never an identifier."""
    present = plain(column).dropna()
    if present.empty:
        return LabelForm(dtype_name(column), ())
    if kind == "identifier" and public:
        raise InputError(f"column {column.name!r} can't be both an identifier and public")
    cells = infer_dtype(present)
    if kind == "identifier":
        found = _identifier(present, cells)
        return fit_surrogate(
            column, "you marked it as one", found.personal if found else topic_of(column.name) == "person"
        )
    form = _time_form(present, cells, kind, date_format)
    if form is None and not public and (found := _identifier(present, cells, kind)):
        return fit_surrogate(column, found.reason, found.personal)
    return in_dtype_of(column, form or _ordinary_form(column, present, cells, kind, public))


def infer_time_form(column: pd.Series, kind: Kind | None, date_format: str | None) -> Form:
    """For a series' time, which is dates if it can be, and else plain numbers."""
    present = plain(column).dropna()
    cells = infer_dtype(present)
    if kind is None and cells in _NUMBERS:
        dated = find_date_numbers(column.name, present.to_numpy(float), date_format, expected=True)
        kind = "datetime" if dated else "number"
    elif cells in _DURATIONS or (cells == "string" and kind != "datetime" and find_stopwatch(_distinct(present))):
        kind = "number"
    return infer_form(column, "number" if kind == "number" else "datetime", date_format, public=True)


def in_dtype_of(column: pd.Series, form: AnyForm) -> AnyForm:
    ordered = getattr(column.dtype, "ordered", False) and not isinstance(form, LabelForm | Surrogate)
    return replace(form, dtype=ORDERED if ordered else dtype_name(column))


def placeholder_dates(column: pd.Series, kind: Kind | None) -> list[Scalar]:
    """Numbers such as 0 that stand for no date, in a column that is otherwise dates."""
    if column.dtype.kind not in "iuf" or kind not in (None, "datetime") or not (kind or hints_at_a_time(column.name)):
        return []
    numbers = plain(column).dropna().to_numpy(float)
    empty = np.isin(numbers, _NO_DATE)
    dated = empty.any() and find_date_numbers(column.name, numbers[~empty], expected=True)
    return np.unique(numbers[empty]).tolist() if dated else []


def looks_assigned(column: pd.Series) -> bool:
    """Whether only the way its numbers are spread makes it an identifier."""
    numbers = plain(column).dropna().to_numpy(float)
    return find_in_numbers(column.name, numbers) == ASSIGNED and not find_date_numbers(column.name, numbers)


def _time_form(present: pd.Series, cells: str, kind: Kind | None, date_format: str | None) -> Form | None:
    """For dates, times of day and written durations."""
    if cells in DATE_CELLS and kind != "number":
        return _date_form(present, None)
    distinct = _distinct(present) if cells == "string" else None
    if distinct is not None and kind is None and not date_format and not matches(distinct, r"\d").any():
        return None
    if distinct is not None and kind in (None, "number") and (stopwatch := find_stopwatch(distinct)):
        return NumberForm("", "duration", stopwatch)
    if kind not in (None, "datetime"):
        return None
    numbers = present.to_numpy(float) if cells in _NUMBERS else None if distinct is None else _digits(present)
    if numbers is not None and (found := find_date_numbers(present.name, numbers, date_format, expected=bool(kind))):
        return _date_form(present, DateForm("", "number" if distinct is None else "digits", numbers=found))
    text = as_text(present) if distinct is None and kind else distinct
    if text is None or not (text_format := find_format(text, date_format, required=bool(kind))):
        return None
    padded = not text_format.startswith(("%H", "%I")) or not text.str.match(r"\d\D").any()
    first_year = centred_window(parse_dates(text, text_format)) if "%y" in text_format else None
    return _date_form(present, DateForm("", "text", text_format, padded=padded, first_year=first_year))


def _date_form(present: pd.Series, form: DateForm | None) -> DateForm:
    try:
        form = form or date_form_of(present)
        times = form.timestamps(present).dropna()
    except ValueError as error:
        raise InputError(f"column {present.name!r} can't be read as dates: {error}") from None
    form = replace(form, zone=times.dt.tz and zone_name(times.dt.tz))
    # On the local clock, since in some zones a day can lack its midnight.
    times = times.dt.tz_localize(None)
    if (times == times.dt.normalize()).all() and times.nunique() > 1:
        day = 31 if times.dt.is_month_end.all() else int(times.dt.day.max())
        if (times.dt.day == times.dt.days_in_month.clip(upper=day)).all():
            return replace(form, day_of_month=day)
    return form


def _identifier(present: pd.Series, cells: str, kind: Kind | None = None) -> Finding | None:
    numbers = present.to_numpy(float) if cells in _NUMBERS else _digits(present) if cells == "string" else None
    if kind == "number":
        whole = numbers is not None and are_whole(numbers)
        return find_private_numbers(present.name, np.unique(numbers)) if whole else None  # type: ignore[arg-type]
    found = None if numbers is None else find_in_numbers(present.name, numbers)
    if found == ASSIGNED and cells == "string" and present.str.startswith("0").any():
        found = None  # it may be a postcode, which only the text can show
    if found is None and (cells == "string" or (kind and cells.startswith("mixed"))):
        distinct = _distinct(present)
        found = None if _are_amounts(distinct) else find_in_text(present.name, distinct, len(present))
    overridden = kind == "category" and found and not found.personal and found != FREE_TEXT
    return None if overridden else found


def _ordinary_form(column: pd.Series, present: pd.Series, cells: str, kind: Kind | None, public: bool) -> Form:
    if kind == "number" or cells in _DURATIONS:
        return _number_form(column, cells)
    if kind is None and not isinstance(column.dtype, pd.CategoricalDtype):
        if cells in _NUMBERS and (cells == "decimal" or not are_codes(column.name, present.to_numpy(float))):
            return _number_form(column, cells)
        if cells == "string" and _are_amounts(distinct := _distinct(present)):
            _require_plain_numbers(distinct)
            return _number_form(column, cells)
    if cells == "decimal":
        return _number_form(column, cells)
    if cells not in {"boolean", "string", "interval", *_NUMBERS}:
        _require_labels(present, allow_mixed=kind == "category")
    form = _label_form(column, present)
    if cells == "interval":
        edges = dtype_name(pd.Series(pd.IntervalIndex(present).left))
        return replace(form, levels=tuple(map(str, form.levels)), bins=True, edges=edges)
    if public or cells in {"boolean", *_NUMBERS}:
        return form
    # A level that is left out counts as rare.
    private = holds_a_contact(pd.Series(form.levels, dtype=object).astype("str"))
    return replace(form, levels=tuple(level for level, out in zip(form.levels, private, strict=True) if not out))


def _number_form(column: pd.Series, cells: str) -> NumberForm:
    written = {"string": "text", "decimal": "decimal", "timedelta": "duration", "timedelta64": "duration"}
    form = NumberForm("float64", written.get(cells, "number"))  # type: ignore[arg-type]
    try:
        values = form.values(column)
    except (ValueError, TypeError) as error:
        raise InputError(f"column {column.name!r} can't be read as numbers: {error}") from None
    if np.isinf(values).any():
        raise InputError(
            f"column {column.name!r} holds an infinity (row {np.isinf(values).argmax() + 1}); "
            "replace it, or mark it with --missing=inf"
        )
    return form


def _label_form(column: pd.Series, present: pd.Series) -> LabelForm:
    # Sorted, because the order of first appearance would tell of the first rows.
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = plain(pd.Series(column.cat.remove_unused_categories().cat.categories)).tolist()
    else:
        levels = pd.factorize(present, sort=True)[1].tolist()
    native = tuple(level.item() if isinstance(level, np.generic) else level for level in levels)
    return LabelForm("", native, bool(getattr(column.dtype, "ordered", False)))


def _distinct(present: pd.Series) -> pd.Series:
    return pd.Series(present.unique(), dtype="str", name=present.name)


def _digits(text: pd.Series) -> np.ndarray | None:
    """The numbers, if every cell is a run of digits."""
    if all_match(text, "^[0-9]{1,19}$"):
        return text.astype("str").astype("float64[pyarrow]").to_numpy(float)
    return None


def _are_amounts(distinct: pd.Series) -> bool:
    """Whether text is nearly all numbers, and those neither codes nor keys."""
    if len(distinct) <= FEW_LEVELS or topic_of(distinct.name).endswith(("key", "code", "private number", "person")):
        return False
    starts = distinct.str[:_LONGEST_NUMBER]
    if not looks_numeric(starts.iloc[:: max(1, len(starts) // 200)]).mean() > 0.5:
        return False
    numeric = looks_numeric(starts)
    codes = starts.str.fullmatch(r"0\d+|\d{16,}|\+\d{9,}").any() or starts.str.fullmatch(r"\d{3} \d{3} \d{3}").all()
    return bool(numeric.sum() > FEW_LEVELS and numeric.mean() > 0.9 and not codes)


def _require_plain_numbers(distinct: pd.Series) -> None:
    if not (is_plain := distinct.str.fullmatch(_PLAIN_NUMBER)).all():
        numeric = looks_numeric(distinct)
        odd = distinct[~(is_plain if numeric.all() else numeric)].iloc[0]
        raise InputError(
            f"column {distinct.name!r} mixes numbers with text such as {odd!r}; correct "
            "that, mark it with --missing, or give the column's --kind"
        )


def _require_labels(present: pd.Series, allow_mixed: bool) -> None:
    examples = {type(cell): cell for cell in present.tolist()}
    odd = [kind for kind in examples if not issubclass(kind, str | int | float | np.integer | np.bool_)]
    if len(examples) > 1 and (odd or not allow_mixed):
        found = " and ".join(f"{cell!r} ({kind.__name__})" for kind, cell in list(examples.items())[:2])
        raise InputError(f"column {present.name!r} mixes types, such as {found}; convert it to one, or give its kind")
    if odd:
        raise InputError(f"column {present.name!r} holds {odd[0].__name__} objects; convert them to text or numbers")
