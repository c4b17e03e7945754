"""Fitting the fast series recipe: a row model for first rows, and the recursion for all the later ones."""

from typing import Any

import numpy as np
from jax import Array

from sgm_jax.data.codec.codec import Values
from sgm_jax.data.codec.fields import Field, fit_number_field, split_cells, with_shares
from sgm_jax.data.codec.fitting import Encoded
from sgm_jax.data.time.series_codec import RowOrder, Schema, counting_up
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import Owners
from sgm_jax.privacy.splits import Split, split_by_owner, units
from sgm_jax.rows.encoding import Layout
from sgm_jax.rows.fitting import VALIDATION_ROWS, Examples, architecture_for, pool_of_rows, row_courses
from sgm_jax.rows.model import DISTILLED_ROWS, Architecture, Size
from sgm_jax.rows.settings import MOST_TRAINING_ROWS, Budget
from sgm_jax.runtime.batches import generator_from, subkey
from sgm_jax.runtime.devices import in_threads
from sgm_jax.series.fast.calibration import calibrated
from sgm_jax.series.fast.channel_codec import ChannelTables
from sgm_jax.series.fast.channels import LEVEL_DETAIL, fit_channel
from sgm_jax.series.fast.features import fit_contrasts
from sgm_jax.series.fast.rollout import Engine, Runner
from sgm_jax.series.fast.training import Series, distilled, recursion_course
from sgm_jax.series.windows import held_out_rows, rows_to_train_on, window_starts
from sgm_jax.training import Monitor, Params
from sgm_jax.training.jobs import Course, pool_of, train_courses

WORK, OPENING_WORK = 5e12, 4e12
OPENING, OPENING_PASSES = "first-", 150
OPENING_BLOCK = 6
"""First rows are held out in blocks of twice this. They have no steps to copy, and should keep close to the levels."""
MAX_OPENING_ROWS = 200_000


def fit_engine(schema: Schema, order: RowOrder, encoded: Encoded) -> Engine:
    fields, parts, follows = schema.codec.fields, schema.codec.parts(encoded.values), order.follows(schema.timeline)
    owners, everyone = encoded.field_owners, encoded.owners.of(None)
    channels = [fit_channel(fields[place], parts[place], follows, owners[place]) for place in schema.changing_fields]
    if not schema.timeline.regular:
        gaps = order.gaps(schema.timeline)
        channels.append(fit_channel(fit_number_field(gaps, everyone, detail=LEVEL_DETAIL), gaps, follows, everyone))
    if not channels:
        raise InputError("no column changes within an entity, so there is no series to learn; fit it as a table")
    opening = fields
    if schema.entity:
        firsts = [_refitted(*own, order.firsts) for own in zip(fields, parts, owners, strict=True)]
        lengths = fit_number_field(order.lengths.astype(float), everyone.take(order.firsts), detail=LEVEL_DETAIL)
        opening = (*firsts, lengths)
    examples = len(order.firsts if schema.entity else order.rows)
    width = 64 if len(order.rows) < 3000 else 128 if len(channels) < 64 else 256
    architecture = Architecture(Size(width, 0), Size(width, 2))
    tables = ChannelTables(tuple(channels), ())
    rows = tables.centred(channel_parts(schema, order, parts))[:: -(-len(follows) // MAX_OPENING_ROWS)]
    periods = tuple(period for period in schema.timeline.periods if 3 * period < order.lengths.max())
    contrasts = tuple(map(tuple, fit_contrasts(tables, rows).tolist()))
    return Engine(
        opening, architecture_for(Layout(opening), examples), tables.channels, contrasts, architecture, periods
    )


def series_arrays(runner: Runner, order: RowOrder, parts: Values) -> Series:
    schema, tables = runner.schema, runner.recursion.tables
    changing = channel_parts(schema, order, parts)
    rows = tables.centred(changing)
    return Series(
        rows,
        *tables.targets(changing, order.follows(schema.timeline)),
        runner.phases(order.positions, counting_up(order.lengths)),
        runner.places(order.lengths),
        runner.seasons(order.entities, order.positions, order, rows),
        order.entities.astype(np.int32),
        runner.entity_features([part[order.firsts] for part in parts]),
    )


def channel_parts(schema: Schema, order: RowOrder, parts: Values) -> Values:
    return [parts[place] for place in schema.changing_fields] + (
        [] if schema.timeline.regular else [order.gaps(schema.timeline)]
    )


def train_engine(
    runner: Runner, order: RowOrder, encoded: Encoded, budget: Budget, distil: bool, key: Array, monitor: Monitor
) -> dict[str, Any]:
    steps, *firsts = courses = prepare(runner, order, encoded, budget)
    trained = train_courses(courses, budget.seconds, subkey(key, 0), monitor)

    def opening() -> Params:
        weights = {course.name.removeprefix(OPENING): trained[course.name] for course in firsts}
        if not (distil and firsts):
            return weights
        examples, picks = firsts[0].data, generator_from(key).choice(firsts[0].pool.members, DISTILLED_ROWS)
        return runner.opener.distilled(weights, subkey(key, 1), examples.rows.tokens[picks], examples.context[picks])

    def recursion() -> Params:
        params = trained[steps.name]
        params = distilled(runner.recursion, params, steps, subkey(key, 2)) if distil else params
        if budget.brief:
            return params
        return calibrated(runner, params, steps.data, steps.pool.members, subkey(key, 3), monitor)

    return dict(zip(("opening", "recursion"), in_threads(lambda part: part(), (opening, recursion)), strict=True))


def prepare(runner: Runner, order: RowOrder, encoded: Encoded, budget: Budget) -> list[Course]:
    """The recursion's course, and then those of the first rows."""
    schema, kept = runner.schema, rows_to_train_on(order, runner.schema.entity is not None, MOST_TRAINING_ROWS)
    order, parts = order.among(kept), schema.codec.parts([column[kept] for column in encoded.values])
    share, follows = 0.05 if len(order.rows) > 5000 else 0.1, order.follows(schema.timeline)
    owners = encoded.owners.of(None).take(kept)

    rows = order.firsts if schema.entity else np.arange(0, len(follows), -(-len(follows) // MAX_OPENING_ROWS))
    first_parts = [part[rows] for part in parts] + ([order.lengths.astype(float)] if schema.entity else [])
    examples = Examples(
        runner.opener.layout.intervals(split_cells(runner.engine.opening, first_parts)),
        runner.opening_context(order.positions[rows]),
    )
    if owners.groupings:
        first_rows = split_by_owner(owners.take(rows), len(rows), np.random.default_rng(0))
    else:
        held = held_out_rows(order.entities, OPENING_BLOCK, share)[rows]
        first_rows = Split(held, int(np.sum(~held)))

    def windows(held: np.ndarray) -> np.ndarray:
        found = np.column_stack(window_starts(follows, held, schema.window))
        return found[found[:, 1] - found[:, 0] > 1]

    data, every = series_arrays(runner, order, parts), windows(np.zeros(len(follows), bool))
    validated = max(8, VALIDATION_ROWS // schema.window)
    if owners.groupings and not schema.entity:
        # Owners' rows may be scattered through one long series, so rows are held out where windows can't be.
        split = split_by_owner(owners, len(follows), np.random.default_rng(0))
        data = data._replace(counted=np.stack([split.held_out, ~split.held_out]))
        pool = pool_of(every, every[:0], every[split.held_out[every[:, 1] - 1]], validated, split.owners)
    else:
        held = held_out_rows(units(owners, len(follows)) if schema.entity else order.entities, schema.window, share)
        apart = windows(held)
        training = apart[~held[apart[:, 0]]]
        rest = every[~np.isin(every[:, 0], training[:, 0])]
        pool = pool_of(training, rest, apart[held[apart[:, 0]]], validated, len(follows))
    return [
        recursion_course(runner.recursion, data, pool, WORK, budget),
        *row_courses(runner.opener, examples, pool_of_rows(first_rows), OPENING_WORK, budget, OPENING, OPENING_PASSES),
    ]


def _refitted(field: Field, values: np.ndarray, owners: Owners, rows: np.ndarray) -> Field:
    if not field.ordered:
        return with_shares(field, values[rows], {})
    return fit_number_field(values[rows], owners.take(rows), detail=LEVEL_DETAIL)
