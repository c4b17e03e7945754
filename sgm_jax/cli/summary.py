"""What `inspect` prints, and `fit` before it trains."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sgm_jax.cli.shell import printable
from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.fields import ABSENT
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.data.time.order import RowOrder
from sgm_jax.data.time.series_codec import SeriesCodec
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping
from sgm_jax.series.fit import SeriesPlan
from sgm_jax.tables.fit import TablePlan


def print_summary(frame: pd.DataFrame, plan: TablePlan | SeriesPlan) -> None:
    codec, owners = plan.encoded.codec, plan.encoded.owners
    groupings = [grouping for grouping in owners.groupings if not grouping.duplicates]
    holders = "owners" if groupings else "rows"
    rows = {column.name: _describe(column, codec, holders) for column in codec.columns if column.role != "time"}
    notes = [f"{len(frame):,} rows and {frame.shape[1]:,} columns"]
    if isinstance(plan, SeriesPlan):
        series = plan.data.series
        rows |= {column.name: (column.type.kind, "", "the time") for column in series.timeline.axis.columns}
        if series.entity:
            rows[series.entity.name] = "identifier", "", "the entity, replaced"
        notes += _series_notes(series, plan.data.order)
    notes += [_describe_owners(grouping) for grouping in groupings] or ["Owners: none found, so each row counts as one"]
    if owners.public:
        notes.append(f"Public: {', '.join(str(name) for name in frame if name in owners.public)}")
    notes += [f"Left out: {count:,} row(s) that {why}" for why, count in plan.encoded.left_out.items()]
    rules = [rule.text for rule in codec.rules] + [rule.text for rule in codec.implications]
    notes += [f"Rule: {text}" for text in dict.fromkeys(rules)]
    if pairs := sum(len(exclusion.pairs) for exclusion in codec.exclusions):
        notes.append(f"Never together: {pairs:,} pair(s) of states, in {len(codec.exclusions):,} pair(s) of columns")
    notes += _range_notes(codec)
    notes += [f"Skipped: {what}" for what in frame.attrs.get("skipped", ())]

    table = Table("column", "kind", "missing", "treatment", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in frame.columns:
        table.add_row(*(Text(printable(cell), overflow="fold") for cell in (name, *rows[name])))
    console = Console()
    console = console if console.is_terminal else Console(width=200)
    console.print(table, *(Text(printable(note)) for note in notes), sep="\n")


def _range_notes(codec: Codec) -> Iterator[str]:
    names = [str(column.name) for column in codec.columns]
    field_names = [names[index] for index in codec.field_columns]
    if pairs := dict.fromkeys(f"{field_names[limit.field]} by {names[limit.number]}" for limit in codec.ranges):
        yield f"States that keep to a range: {', '.join(pairs)}"
    for regions in codec.regions:
        yield f"Regions: {field_names[regions.field]}, by {' and '.join(names[index] for index in regions.numbers)}"


def _series_notes(series: SeriesCodec, order: RowOrder) -> Iterator[str]:
    lengths = order.lengths
    if series.entity:
        yield f"Entities: {len(lengths):,}, of {lengths.min():,} to {lengths.max():,} rows"
    yield f"Time grid: {series.timeline.describe()}"
    yield f"Window: {series.window} steps"
    if long_gaps := np.sum(~order.follows(series.timeline)) - len(lengths):
        yield f"Long gaps: {long_gaps:,}; no training window spans one"


def _describe_owners(grouping: Grouping) -> str:
    keys = f", by {' and '.join(map(str, grouping.keys))}" if grouping.keys else ""
    columns = f"; their own: {', '.join(map(str, grouping.own_columns))}" if grouping.own_columns else ""
    return f"Owners: {grouping.count:,}{keys} ({grouping.reason}){columns}"


def _describe(column: Column, codec: Codec, holders: str) -> tuple[str, str, str]:
    column_type, formula, names = column.type, column.formula, [other.name for other in codec.columns]
    if isinstance(column_type, IdentifierType):
        treatment = f"replaced with surrogates ({column_type.reason})"
        if column.link is not None:
            treatment += f", in step with {codec.columns[column.link.source].name}"
    elif column.missing_share < 1 and (column.fields == (ABSENT,) or getattr(column_type, "levels", None) == ()):
        return (
            column_type.kind,
            _percent(column.missing_share),
            f"left empty: fewer than {MIN_SUPPORT} {holders} fill it",
        )
    elif lookup := column.lookup:
        part = f"'s {lookup.part.replace('_', ' ')}" if lookup.part else ""
        treatment = f"computed from {codec.columns[lookup.source].name}{part}"
    elif formula.terms:
        treatment = f"computed: {column.written_formula(names)}"
    elif all(field.token_count == 1 and not field.marginal for field in column.fields):
        treatment = "computed: always empty" if column.missing_share == 1 else "computed: constant"
    else:
        treatment = (
            f"modelled, {len(column_type.levels):,} levels" if isinstance(column_type, CategoryType) else "modelled"
        )
    if column.references:
        treatment += f"; in some rows {', or '.join(formula.written(names) for formula in column.references)}"
    if column.rare_share and isinstance(column_type, CategoryType):
        fate = f"are pooled as {column_type.levels[-1]!r}" if column_type.pooled else "are left out"
        treatment += f"; levels that fewer than {MIN_SUPPORT} {holders} hold ({_percent(column.rare_share)}) {fate}"
    if column.role == "static":
        treatment += "; static"
    return column_type.kind, _percent(column.missing_share), treatment


def _percent(share: float) -> str:
    return "" if share == 0 else "<0.1%" if share < 0.001 else f"{share:.1%}"
