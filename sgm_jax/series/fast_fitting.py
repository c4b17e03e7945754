"""Fitting the fast series recipe: a row model for first rows, and the recursion for all the later ones."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import Array

from sgm_jax.data.codec import Values
from sgm_jax.data.fields import Field, fit_number_field, split_cells, with_shares
from sgm_jax.data.sequences import Order, Schema, counting_up
from sgm_jax.data.windows import held_out_rows, window_starts
from sgm_jax.errors import InputError
from sgm_jax.rows.budget import Budget
from sgm_jax.rows.fitting import Examples, architecture_for, fit_rows
from sgm_jax.rows.layout import Layout
from sgm_jax.rows.model import Architecture, Size
from sgm_jax.series.channel_tables import ChannelTables
from sgm_jax.series.channels import LEVEL_DETAIL, fit_channel
from sgm_jax.series.fast_engine import Engine, Runner
from sgm_jax.series.fast_training import Series, train_recursion
from sgm_jax.training import Monitor

WORK = 8e12
OPENING_SHARE = 0.3
MAX_OPENING_ROWS = 200_000


def fit_engine(schema: Schema, order: Order, values: Values) -> Engine:
    fields, parts, follows = schema.codec.fields, schema.codec.parts(values), order.follows(schema.timeline)
    owners = order.entities if schema.entity else None
    channels = [fit_channel(fields[place], parts[place], follows, owners) for place in schema.changing_fields]
    if not schema.timeline.regular:
        gaps = order.gaps(schema.timeline)
        channels.append(fit_channel(fit_number_field(gaps, owners, detail=LEVEL_DETAIL), gaps, follows, owners))
    if not channels:
        raise InputError("no column changes within an entity, so there is no series to learn; fit it as a table")
    opening = fields
    if schema.entity:
        firsts = [_refitted(field, part[order.firsts]) for field, part in zip(fields, parts, strict=True)]
        opening = (*firsts, fit_number_field(order.lengths.astype(float), detail=LEVEL_DETAIL))
    examples = len(order.firsts if schema.entity else order.rows)
    width = 64 if len(order.rows) < 3000 else 128 if len(channels) < 64 else 256
    architecture = Architecture(Size(width * 3 // 4, 1), Size(width, 2))
    tables = ChannelTables(tuple(channels), ())
    rows = tables.centred(channel_parts(schema, order, parts))[:: -(-len(follows) // MAX_OPENING_ROWS)]
    contrasts = tuple(map(tuple, tables.fit_contrasts(rows).tolist()))
    return Engine(opening, architecture_for(Layout(opening), examples), tables.channels, contrasts, architecture)


def series_arrays(runner: Runner, order: Order, parts: Values) -> Series:
    """All but the windows."""
    schema, tables = runner.schema, runner.recursion.tables
    changing = channel_parts(schema, order, parts)
    return Series(
        tables.centred(changing),
        *tables.targets(changing, order.follows(schema.timeline)),
        runner.phases(order.positions, counting_up(order.lengths)),
        runner.places(order.lengths),
        order.entities.astype(np.int32),
        runner.entity_features([part[order.firsts] for part in parts]),
        None,
        None,
    )


def channel_parts(schema: Schema, order: Order, parts: Values) -> Values:
    return [parts[place] for place in schema.changing_fields] + (
        [] if schema.timeline.regular else [order.gaps(schema.timeline)]
    )


def train_engine(
    runner: Runner, order: Order, values: Values, budget: Budget, key: Array, monitor: Monitor
) -> dict[str, Any]:
    schema, parts = runner.schema, runner.schema.codec.parts(values)
    opening_key, recursion_key = jax.random.split(key)
    held = held_out_rows(order, schema.window, 0.05 if len(order.rows) > 5000 else 0.1)

    rows = order.firsts if schema.entity else np.arange(0, len(held), -(-len(held) // MAX_OPENING_ROWS))
    first_parts = [part[rows] for part in parts] + ([order.lengths.astype(float)] if schema.entity else [])
    examples = Examples(
        runner.opener.layout.intervals(split_cells(runner.engine.opening, first_parts)),
        runner.opening_context(order.positions[rows]),
        np.flatnonzero(~held[rows]),
        np.flatnonzero(held[rows]),
    )
    opening_budget = replace(budget, minutes=budget.minutes and OPENING_SHARE * budget.minutes)
    opening = fit_rows(runner.opener, examples, OPENING_SHARE * WORK, opening_budget, opening_key, monitor, "first-")

    windows = np.column_stack(window_starts(order.follows(schema.timeline), held, schema.window))
    windows = windows[windows[:, 1] - windows[:, 0] > 1]
    held_windows = held[windows[:, 0]]
    data = series_arrays(runner, order, parts)._replace(training=windows[~held_windows], held_out=windows[held_windows])
    work, seconds = (1 - OPENING_SHARE) * WORK, budget.seconds(1 - OPENING_SHARE)
    return {
        "opening": opening,
        "recursion": train_recursion(
            runner.recursion, data, schema.window, work, budget, seconds, recursion_key, monitor
        ),
    }


def _refitted(field: Field, values: np.ndarray) -> Field:
    return fit_number_field(values, detail=LEVEL_DETAIL) if field.ordered else with_shares(field, values, {})
