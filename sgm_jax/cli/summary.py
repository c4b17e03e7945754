"""What `inspect` prints, and `fit` before it trains."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sgm_jax.cli.shell import printable
from sgm_jax.data.codec.codec import Codec, Column
from sgm_jax.data.codec.fields import ABSENT
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping
from sgm_jax.series.fit import SeriesPlan
from sgm_jax.tables.fit import TablePlan


def print_summary(frame: pd.DataFrame, plan: TablePlan | SeriesPlan) -> None:
    notes = [f"{len(frame):,} rows and {frame.shape[1]:,} columns"]
    codec, owners = plan.encoded.codec, plan.encoded.owners
    groupings = [own for own in owners.groupings if not own.duplicates]
    holders = "owners" if groupings else "rows"
    if isinstance(plan, TablePlan):
        rows = {column.name: _describe(column, codec, holders) for column in codec.columns}
    else:
        schema, order = plan.schema, plan.order
        rows = {column.name: (column.type.kind, "", "the time") for column in schema.timeline.axis.columns}
        for index, column in enumerate(codec.columns[1:], 1):
            kind, missing, treatment = _describe(column, codec, holders)
            rows[column.name] = kind, missing, treatment + "; static" * (index in schema.static)
        if schema.entity:
            rows[schema.entity.name] = "identifier", "", "the entity, replaced"
            notes.append(
                f"Entities: {len(order.lengths):,}, of {order.lengths.min():,} to {order.lengths.max():,} rows"
            )
        breaks = int((~order.follows(schema.timeline)).sum()) - len(order.lengths)
        notes += [f"Time grid: {schema.timeline.describe()}", f"Window: {schema.window} steps"]
        notes += [f"Long gaps: {breaks:,}; no training window spans one"] * bool(breaks)
    notes += [_describe_owners(own) for own in groupings] or ["Owners: none found, so each row counts as one"]
    notes += [f"Public: {', '.join(str(name) for name in frame if name in owners.public)}"] * bool(owners.public)
    notes += [f"Left out: {count:,} row(s) that {why}" for why, count in plan.encoded.left_out.items()]
    notes += [f"Rule: {text}" for text in dict.fromkeys(rule.text for rule in codec.rules)]
    notes += [f"Skipped: {what}" for what in frame.attrs.get("skipped", ())]

    table = Table("column", "kind", "missing", "treatment", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in frame.columns:
        table.add_row(*(Text(printable(cell), overflow="fold") for cell in (name, *rows[name])))
    console = Console()
    console = console if console.is_terminal else Console(width=200)
    console.print(table, *(Text(printable(note)) for note in notes), sep="\n")


def _describe_owners(grouping: Grouping) -> str:
    keys = f", by {' and '.join(map(str, grouping.keys))}" if grouping.keys else ""
    own = f"; their own: {', '.join(map(str, grouping.own))}" if grouping.own else ""
    return f"Owners: {grouping.count:,}{keys} ({grouping.reason}){own}"


def _describe(column: Column, codec: Codec, holders: str) -> tuple[str, str, str]:
    column_type, formula = column.type, column.formula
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
        terms = [f"{weight:.6g} * " * (weight != 1) + str(codec.columns[index].name) for index, weight in formula.terms]
        written = (" * " if formula.product else " + ").join(terms).replace("+ -1 * ", "- ")
        constant = column.fields[0].levels[0] if formula.exact else 0
        treatment = f"computed: {written}{f' {constant:+.6g}' if constant else ''}" + " + a modelled remainder" * (
            not formula.exact
        )
    elif all(field.tokens == 1 and not field.marginal for field in column.fields):
        treatment = "computed: always empty" if column.missing_share == 1 else "computed: constant"
    else:
        treatment = (
            f"modelled, {len(column_type.levels):,} levels" if isinstance(column_type, CategoryType) else "modelled"
        )
    if column.rare_share and isinstance(column_type, CategoryType):
        fate = f"are pooled as {column_type.levels[-1]!r}" if column_type.pooled else "are left out"
        treatment += f"; levels that fewer than {MIN_SUPPORT} {holders} hold ({_percent(column.rare_share)}) {fate}"
    return column_type.kind, _percent(column.missing_share), treatment


def _percent(share: float) -> str:
    return "" if share == 0 else "<0.1%" if share < 0.001 else f"{share:.1%}"
