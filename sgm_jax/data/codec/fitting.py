"""Working out a frame's codec."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.codec.codec import WEEK, Codec, split_dates
from sgm_jax.data.codec.column import Column, Role
from sgm_jax.data.codec.describing import Hints, describe_columns
from sgm_jax.data.codec.exclusions import find_exclusions
from sgm_jax.data.codec.field_fitting import FEW_VALUES, Detail, fit_category_field, fit_number_field
from sgm_jax.data.codec.fields import ABSENT, Field
from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.links import find_links
from sgm_jax.data.codec.lookups import find_lookups
from sgm_jax.data.codec.marginal import fit_extent
from sgm_jax.data.codec.orderings import find_orderings
from sgm_jax.data.codec.ownership import find_owners
from sgm_jax.data.codec.pool_bounds import find_pool_bounds
from sgm_jax.data.codec.ranges import find_ranges
from sgm_jax.data.codec.rare import protect, rows_to_learn
from sgm_jax.data.codec.regions import find_regions
from sgm_jax.data.codec.relations import Relations, Searched, find_relations
from sgm_jax.data.codec.rules import Rule
from sgm_jax.data.codec.stages import ColumnValues
from sgm_jax.data.codec.stated_rules import defined_columns, read_rules, require_obeyed
from sgm_jax.data.codec.sums import find_sums
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import Grouping, Owners

ALL_SPIKES = 1024
"""Shared out among the columns, so that a wide table's vocabulary stays small."""


@dataclass(frozen=True)
class Encoded:
    """A frame that is ready to learn from."""

    codec: Codec
    values: ColumnValues
    owners: Owners
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many of the frame's rows are not among the values, by the reason."""

    def take(self, rows: np.ndarray) -> "Encoded":
        return replace(self, values=ColumnValues([cells[rows] for cells in self.values]), owners=self.owners.take(rows))

    @property
    def field_owners(self) -> list[Owners]:
        return [self.owners.of(self.codec.columns[index].name) for index in self.codec.field_columns]


def fit_codec(
    frame: pd.DataFrame,
    hints: Hints = Hints(),
    *,
    detail: Detail = Detail(),
    roles: Mapping[Any, Role] | None = None,
    entity: Grouping | None = None,
) -> Encoded:
    """`roles` are for a series, by the columns' names. It keeps every row, and its time gets no fields."""
    columns, values = describe_columns(frame, hints)
    if roles:
        columns = [replace(column, role=roles.get(column.name, "varying")) for column in columns]
    rules, implications = read_rules(hints.rules, columns)
    if roles and implications:
        raise InputError(f"the rule {implications[0].text!r} is for a table; a series takes only comparisons")
    require_obeyed(rules, implications, columns, values)
    owners = find_owners(frame, columns, values, hints, entity, series=bool(roles))
    columns, values = protect(frame, columns, values, owners)
    left_out: dict[str, int] = {}
    if not roles:
        kept, left_out = rows_to_learn(columns, values, owners)
        columns = find_links(frame, columns, values)
        if not kept.all():
            values, owners = ColumnValues([cells[kept] for cells in values]), owners.take(kept)

    codec = codec_for(columns, values, owners, rules, detail)
    if not roles:
        # Pooling has renumbered the levels that an implication names.
        _, implications = read_rules(hints.rules, columns)
        codec = replace(_with_pool_bounds(codec, values, owners), implications=tuple(implications))
    return Encoded(codec, values, owners, left_out)


def codec_for(
    columns: list[Column], values: ColumnValues, owners: Owners, rules: list[Rule], detail: Detail = Detail()
) -> Codec:
    """For columns whose types and levels are settled: their relations, their fields, and the tokens that never meet."""
    codec = _with_relations(columns, values, owners, rules, defined_columns(rules), detail)
    codec = _with_fields(codec, values, owners, detail)
    return _with_exclusions(codec, values, owners.of(None)) if detail.exclusions else codec


def _with_exclusions(codec: Codec, values: ColumnValues, owners: Owners) -> Codec:
    """With the tokens that never meet each other, and those that never meet some values of the numbers."""
    fields, tokens = codec.fields, codec.tokenise(values).tokens
    choices = {place: index for place, index in enumerate(codec.field_columns) if fields[place].token_count > 1}
    numbers = {
        index: values[index]
        for index, column in enumerate(codec.columns)
        if column.extent and len(pd.unique(values[index])) > FEW_VALUES
    }
    return replace(
        codec,
        exclusions=find_exclusions(fields, tokens, owners),
        ranges=find_ranges(numbers, tokens, choices, owners),
        regions=find_regions(numbers, tokens, choices, owners) if choices else (),
    )


def _with_relations(
    columns: list[Column],
    values: ColumnValues,
    owners: Owners,
    rules: list[Rule],
    stated_formulas: dict[int, Formula],
    detail: Detail,
) -> Codec:
    """With the lookups, formulas and orderings that the data shows, beside the stated `rules` and formulas."""
    ruled, varying = {index for rule in rules for index in rule.columns}, _varying(columns, values)

    def computable(index: int, sources: Iterable[int]) -> bool:
        """The time is always supplied, and a static column can't follow one that changes."""
        role = columns[index].role
        follows_static = all(columns[source].role == "static" for source in sources)
        return detail.relations and role != "time" and (role != "static" or follows_static)

    searched = {
        index: values[index] for index in varying if index not in ruled or columns[index].type.kind == "datetime"
    }
    holders = [owners.of(column.name) for column in columns]
    found_lookups = find_lookups(searched, [column.type for column in columns], holders)
    lookups = {
        index: lookup
        for index, lookup in found_lookups.items()
        if index not in ruled and computable(index, [lookup.source])
    }

    free = [index for index in varying if index not in lookups and index not in stated_formulas]
    numbers = {index: values[index] for index in free if _is_plain(columns[index], "number")}
    dates = {index: values[index] for index in free if _is_plain(columns[index], "datetime")}
    relations = Relations(dict(stated_formulas), {index: {lookup.source} for index, lookup in lookups.items()})
    if detail.relations:
        names = [column.name for column in columns]
        rules = rules + find_orderings(numbers, names) + find_orderings(dates, names)
        stated_terms = {index for formula in stated_formulas.values() for index in formula.columns}
        for index, formula in find_sums(numbers).items():
            if index not in stated_terms and computable(index, formula.columns):
                relations.formulas[index] = formula
        for index, formula in relations.formulas.items():
            relations.depend(index, formula)
        relations = find_relations(Searched(numbers, dates, holders, computable), relations, detail.references)
    formulas = relations.formulas

    # A rule on a copy says nothing that the rule on its source doesn't.
    copies = {index for index, formula in formulas.items() if formula.exact and len(formula.terms) == 1} - ruled
    distinct_rules = {replace(rule, text=""): rule for rule in reversed(rules) if copies.isdisjoint(rule.columns)}
    related = (
        replace(
            column,
            lookup=lookups.get(index),
            formula=formulas.get(index, Formula()),
            references=tuple(relations.references.get(index, ())),
        )
        for index, column in enumerate(columns)
    )
    return Codec(tuple(related), tuple(reversed(distinct_rules.values())))


def _with_fields(codec: Codec, values: ColumnValues, owners: Owners, detail: Detail) -> Codec:
    columns = list(codec.columns)
    numbers = {
        index: values[index]
        for index in _varying(columns, values)
        if not columns[index].computed and _is_plain(columns[index], "number")
    }
    spikes_each = max(2, ALL_SPIKES // max(1, len(numbers)))
    detail = replace(detail, spikes=min(detail.spikes, spikes_each))
    for index, column in enumerate(columns):
        if column.role == "time" or (column.lookup and column.lookup.pool is None):
            continue
        holders = owners.of(column.name)
        fields = _fit_fields(column, values[index], values, holders, detail)
        measured = column.type.kind in ("number", "datetime") and fields != (ABSENT,)
        columns[index] = replace(column, fields=fields, extent=fit_extent(values[index], holders) if measured else None)
    return replace(codec, columns=tuple(columns))


def _with_pool_bounds(codec: Codec, values: ColumnValues, owners: Owners) -> Codec:
    types = enumerate(column.type for column in codec.columns)
    pools = {
        index: len(column_type.levels) - 1.0
        for index, column_type in types
        if isinstance(column_type, CategoryType) and column_type.pooled
    }
    numbers = {index: owners.of(column.name) for index, column in enumerate(codec.columns) if column.extent}
    return replace(codec, pool_bounds=find_pool_bounds(pools, numbers, values))


def _varying(columns: list[Column], values: ColumnValues) -> list[int]:
    return [
        index
        for index, array in enumerate(values)
        if columns[index].type.kind != "identifier"
        and not np.array_equal(array, np.full(len(array), array[0]), equal_nan=True)
    ]


def _is_plain(column: Column, kind: str) -> bool:
    """Dates that count months take no part in arithmetic."""
    return column.type.kind == kind and not getattr(column.type, "day_of_month", None)


def _fit_fields(
    column: Column, cells: np.ndarray, values: ColumnValues, owners: Owners, detail: Detail
) -> tuple[Field, ...]:
    if isinstance(column.type, CategoryType):
        return (fit_category_field(cells, len(column.type.levels)),)
    if isinstance(column.type, IdentifierType):
        return (fit_category_field(cells, 1),)
    remainder = (
        _constant_left(column.formula, cells, values) if column.formula.exact else column.remainder(cells, values)
    )
    if not owners.enough(remainder):
        return (ABSENT,)
    stands_alone = _is_plain(column, "datetime") and not (column.formula.terms or column.references)
    if stands_alone and np.nanmax(cells) - np.nanmin(cells) > WEEK / 3 and len(np.unique(cells)) > FEW_VALUES:
        return tuple(fit_number_field(part, owners, detail=detail) for part in split_dates(cells))
    return (fit_number_field(remainder, owners, column.reference_remainders(values), detail),)


def _constant_left(formula: Formula, cells: np.ndarray, values: ColumnValues) -> np.ndarray:
    """What an exact formula leaves, without the rounding that makes it differ from row to row."""
    left = cells - formula.apply(values)
    if np.isnan(left).all():
        return left
    constant = np.nanmedian(left) if np.nanmin(left) * np.nanmax(left) > 0 else 0.0
    return np.where(np.isnan(left), np.nan, constant if abs(constant) > 1e-12 * np.nanmax(np.abs(cells)) else 0.0)
