"""Working out a frame's codec."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec import WEEK, Codec, Column, Values, date_parts
from sgm_jax.data.describing import Hints, describe_columns
from sgm_jax.data.fields import Detail, Field, fit_label_field, fit_number_field
from sgm_jax.data.forms import DateForm, LabelForm
from sgm_jax.data.formulas import Formula, find_formulas, find_offsets
from sgm_jax.data.lookups import find_lookups
from sgm_jax.data.marginal import fit_extent, grid_step
from sgm_jax.data.rare import replace_rare
from sgm_jax.data.rules import Rule, find_orderings, parse_rules
from sgm_jax.data.surrogates import Surrogate
from sgm_jax.errors import InputError

ALL_SPIKES = 1024
"""Shared out among the columns, so that a wide table's vocabulary stays small."""


def fit_codec(
    frame: pd.DataFrame,
    hints: Hints = Hints(),
    *,
    owners: np.ndarray | None = None,
    detail: Detail = Detail(),
    static: Collection[int] = (),
    clock: bool = False,
) -> tuple[Codec, Values]:
    """The codec, and the columns' values with rare levels replaced.

    With `owners`, privacy counts them and not rows. A `static` column is computed only from others like it. With
    `clock`, the first column gets no fields, since the caller will always supply it.
    """
    columns, values = describe_columns(frame, hints)
    column_owners = [owners] * len(columns)
    names = frame.columns.tolist()
    rules = [rule for text in hints.rules for rule in parse_rules(text, names)]
    formulas = _stated_formulas(rules, columns, values)
    ruled = {index for rule in rules for index in rule.columns}
    varying = {
        index: array
        for index, array in enumerate(values)
        if columns[index].form.kind != "identifier"
        and not np.array_equal(array, np.full(len(array), array[0]), equal_nan=True)
    }
    unruled = {
        index: array for index, array in varying.items() if index not in ruled or columns[index].form.kind == "datetime"
    }

    def computable(index: int, sources: Iterable[int]) -> bool:
        return detail.relations and not (clock and index == 0) and (index not in static or set(sources) <= set(static))

    lookups = find_lookups(unruled, [column.form for column in columns], column_owners)
    lookups = {
        index: lookup for index, lookup in lookups.items() if index not in ruled and computable(index, [lookup.source])
    }

    def free(wanted: str) -> dict[int, np.ndarray]:
        forms = {index: columns[index].form for index in varying if index not in lookups and index not in formulas}
        return {
            i: values[i] for i, form in forms.items() if form.kind == wanted and not getattr(form, "day_of_month", None)
        }

    if detail.relations:
        rules += [rule for kind in ("number", "datetime") for rule in find_orderings(free(kind), names)]
    found = find_formulas(free("number")) | find_offsets(free("datetime"))
    stated_terms = {index for formula in formulas.values() for index, _ in formula.terms}
    formulas |= {
        index: formula
        for index, formula in found.items()
        if index not in stated_terms and computable(index, dict(formula.terms))
    }

    generator = np.random.default_rng(0)
    for index in free("category"):
        others = [(values[other], columns[other].form.kind == "category") for other in varying if other != index]
        values[index] = replace_rare(values[index], others, generator)

    plain = free("number")
    detail = replace(detail, spikes=min(detail.spikes, max(2, ALL_SPIKES // max(1, len(plain)))))
    for index, column in enumerate(columns):
        if index in lookups or (clock and index == 0):
            columns[index] = replace(column, lookup=lookups.get(index))
            continue
        column = replace(column, formula=formulas.get(index, Formula()))
        earlier = {other: array for other, array in plain.items() if other < index and index in plain}
        left = column.formula.remainder(values[index], values.__getitem__)
        measured = column.form.kind in ("number", "datetime")
        columns[index] = replace(
            column,
            fields=_fit_fields(column, left, column_owners[index], earlier, detail),
            extent=fit_extent(values[index], column_owners[index]) if measured else None,
        )
    # A rule on a copy says nothing that the rule on its source doesn't.
    copies = {index for index, formula in formulas.items() if formula.exact and len(formula.terms) == 1} - ruled
    distinct = {replace(rule, text=""): rule for rule in reversed(rules) if copies.isdisjoint(rule.columns)}
    return Codec(tuple(columns), tuple(reversed(distinct.values()))), values


def _stated_formulas(rules: list[Rule], columns: list[Column], values: Values) -> dict[int, Formula]:
    """Checks the user's rules against the data, and gives the columns that they define."""
    formulas: dict[int, Formula] = {}
    for rule in rules:
        for column in (columns[index] for index in rule.columns):
            if column.form.kind not in ("number", "datetime"):
                raise InputError(
                    f"the rule {rule.text!r} needs numbers or dates, and {column.name!r} is a {column.form.kind}"
                )
        rounding = 0.0
        if rule.relation == "=":
            target = rule.right.terms[0][0]
            if target in {*formulas, *(i for formula in (*formulas.values(), rule.left) for i, _ in formula.terms)}:
                raise InputError(f"the rule {rule.text!r} defines a column that a rule has already used; put it first")
            formulas[target], present = rule.left, values[target][~np.isnan(values[target])]
            rounding = 0.501 * grid_step(present) + 1e-9 * np.abs(present).max()
        if (broken := rule.broken(values, rounding)).any():
            raise InputError(f"{broken.sum():,} row(s) break the rule {rule.text!r}, such as row {broken.argmax() + 1}")
    return formulas


def _fit_fields(
    column: Column, values: np.ndarray, owners: np.ndarray | None, others: Mapping[int, np.ndarray], detail: Detail
) -> tuple[Field, ...]:
    form = column.form
    if isinstance(form, LabelForm | Surrogate):
        return (fit_label_field(values, len(form.levels) if isinstance(form, LabelForm) else 1),)
    by_weeks = isinstance(form, DateForm) and not form.day_of_month and not column.formula.terms
    if by_weeks and np.nanmax(values) - np.nanmin(values) > WEEK / 3 and len(np.unique(values)) > 20:
        return tuple(fit_number_field(part, owners, detail=detail) for part in date_parts(values))
    return (fit_number_field(values, owners, others, detail),)
