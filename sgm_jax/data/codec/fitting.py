"""Working out a frame's codec."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec.codec import WEEK, Codec, Column, Values, date_parts
from sgm_jax.data.codec.describing import Hints, describe_columns
from sgm_jax.data.codec.fields import ABSENT, Detail, Field, fit_category_field, fit_number_field, likely_twins
from sgm_jax.data.codec.formulas import Formula, find_formulas, find_offsets
from sgm_jax.data.codec.links import find_links
from sgm_jax.data.codec.lookups import find_lookups
from sgm_jax.data.codec.marginal import fit_extent, grid_step
from sgm_jax.data.codec.ownership import find_owners
from sgm_jax.data.codec.pool_bounds import find_reserves
from sgm_jax.data.codec.rare import protect, rows_to_learn
from sgm_jax.data.codec.rules import Rule, find_orderings, parse_rules
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.dates import DateType
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import Grouping, Owners

ALL_SPIKES = 1024
"""Shared out among the columns, so that a wide table's vocabulary stays small."""


@dataclass(frozen=True)
class Encoded:
    """A frame that is ready to learn from."""

    codec: Codec
    values: Values
    owners: Owners
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many of the frame's rows are not among the values, by the reason."""

    def take(self, rows: np.ndarray) -> "Encoded":
        return replace(self, values=[array[rows] for array in self.values], owners=self.owners.take(rows))

    @property
    def field_owners(self) -> list[Owners]:
        return [self.owners.of(self.codec.columns[index].name) for index in self.codec.field_columns]


def fit_codec(
    frame: pd.DataFrame,
    hints: Hints = Hints(),
    *,
    detail: Detail = Detail(),
    series: bool = False,
    entity: Grouping | None = None,
    static: Collection[int] = (),
) -> Encoded:
    """A `series` keeps every row, and its first column gets no fields, since the caller will always supply the time.

    A `static` column is computed only from others like it.
    """
    columns, values = describe_columns(frame, hints)
    rules = [rule for text in hints.rules for rule in parse_rules(text, frame.columns.tolist())]
    formulas = _stated_formulas(rules, columns, values)
    owners, left_out = find_owners(frame, columns, values, hints, entity, series, frame.columns[0]), dict[str, int]()
    columns, values = protect(frame, columns, values, owners)
    if not series:
        kept, left_out = rows_to_learn(columns, values, owners)
        columns = find_links(frame, columns, values)
        if not kept.all():
            values, owners = [array[kept] for array in values], owners.take(kept)

    def computable(index: int, sources: Iterable[int]) -> bool:
        return detail.relations and not (series and index == 0) and (index not in static or set(sources) <= set(static))

    codec = _related(columns, values, owners, rules, formulas, computable, detail.relations)
    codec = _with_fields(codec, values, owners, detail, series)
    return Encoded(codec if series else _with_reserves(codec, values, owners), values, owners, left_out)


def _related(
    columns: list[Column],
    values: Values,
    owners: Owners,
    rules: list[Rule],
    formulas: dict[int, Formula],
    computable: Callable[[int, Iterable[int]], bool],
    ordering: bool,
) -> Codec:
    """With the lookups, formulas and orderings that the data shows, beside the stated `rules` and `formulas`."""
    ruled, varying = {index for rule in rules for index in rule.columns}, _varying(columns, values)
    unruled = {
        index: values[index] for index in varying if index not in ruled or columns[index].type.kind == "datetime"
    }
    lookups = find_lookups(unruled, [own.type for own in columns], [owners.of(own.name) for own in columns])
    lookups = {index: own for index, own in lookups.items() if index not in ruled and computable(index, [own.source])}

    def free(kind: str) -> dict[int, np.ndarray]:
        return {
            index: values[index]
            for index in varying
            if index not in lookups and index not in formulas and _is_plain(columns[index], kind)
        }

    names = [column.name for column in columns]
    if ordering:
        rules = rules + [rule for kind in ("number", "datetime") for rule in find_orderings(free(kind), names)]
    found = find_formulas(free("number")) | find_offsets(free("datetime"))
    stated_terms = {index for formula in formulas.values() for index, _ in formula.terms}
    formulas = formulas | {
        index: formula
        for index, formula in found.items()
        if index not in stated_terms and computable(index, dict(formula.terms))
    }
    # A rule on a copy says nothing that the rule on its source doesn't.
    copies = {index for index, formula in formulas.items() if formula.exact and len(formula.terms) == 1} - ruled
    distinct = {replace(rule, text=""): rule for rule in reversed(rules) if copies.isdisjoint(rule.columns)}
    related = (
        replace(column, lookup=lookups.get(index), formula=formulas.get(index, Formula()))
        for index, column in enumerate(columns)
    )
    return Codec(tuple(related), tuple(reversed(distinct.values())))


def _with_fields(codec: Codec, values: Values, owners: Owners, detail: Detail, series: bool) -> Codec:
    columns = list(codec.columns)
    plain = {
        index: values[index]
        for index in _varying(columns, values)
        if not columns[index].computed and _is_plain(columns[index], "number")
    }
    twins = likely_twins(plain) if detail.twins else {}
    detail = replace(detail, spikes=min(detail.spikes, max(2, ALL_SPIKES // max(1, len(plain)))))
    for index, column in enumerate(columns):
        if (column.lookup and column.lookup.pool is None) or (series and index == 0):
            continue
        own, left = owners.of(column.name), column.formula.remainder(values[index], values.__getitem__)
        fields = _fit_fields(column, left, own, {other: values[other] for other in twins.get(index, ())}, detail)
        measured = column.type.kind in ("number", "datetime") and fields != (ABSENT,)
        columns[index] = replace(column, fields=fields, extent=fit_extent(values[index], own) if measured else None)
    return replace(codec, columns=tuple(columns))


def _with_reserves(codec: Codec, values: Values, owners: Owners) -> Codec:
    types = enumerate(column.type for column in codec.columns)
    pools = {
        index: len(column_type.levels) - 1.0
        for index, column_type in types
        if isinstance(column_type, CategoryType) and column_type.pooled
    }
    numbers = {index: owners.of(column.name) for index, column in enumerate(codec.columns) if column.extent}
    return replace(codec, reserves=find_reserves(pools, numbers, values))


def _varying(columns: list[Column], values: Values) -> list[int]:
    return [
        index
        for index, array in enumerate(values)
        if columns[index].type.kind != "identifier"
        and not np.array_equal(array, np.full(len(array), array[0]), equal_nan=True)
    ]


def _is_plain(column: Column, kind: str) -> bool:
    """Dates that count months take no part in arithmetic."""
    return column.type.kind == kind and not getattr(column.type, "day_of_month", None)


def _stated_formulas(rules: list[Rule], columns: list[Column], values: Values) -> dict[int, Formula]:
    """Checks the user's rules against the data, and gives the columns that they define."""
    formulas: dict[int, Formula] = {}
    for rule in rules:
        for column in (columns[index] for index in rule.columns):
            if column.type.kind not in ("number", "datetime"):
                raise InputError(
                    f"the rule {rule.text!r} needs numbers or dates, and {column.name!r} is a {column.type.kind}"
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
    column: Column, values: np.ndarray, owners: Owners, others: Mapping[int, np.ndarray], detail: Detail
) -> tuple[Field, ...]:
    column_type = column.type
    if isinstance(column_type, CategoryType | IdentifierType):
        return (fit_category_field(values, len(column_type.levels) if isinstance(column_type, CategoryType) else 1),)
    if not owners.enough(values):
        return (ABSENT,)
    by_weeks = isinstance(column_type, DateType) and not column_type.day_of_month and not column.formula.terms
    if by_weeks and np.nanmax(values) - np.nanmin(values) > WEEK / 3 and len(np.unique(values)) > 20:
        return tuple(fit_number_field(part, owners, detail=detail) for part in date_parts(values))
    return (fit_number_field(values, owners, others, detail),)
