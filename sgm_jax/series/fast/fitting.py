"""Fitting the fast series recipe: a row model for first rows, and the recursion for all the later ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jax import Array

from sgm_jax.data.codec.field_fitting import fit_number_field, with_frequencies
from sgm_jax.data.codec.fields import Field, tokenise_fields
from sgm_jax.data.codec.stages import FieldValues
from sgm_jax.data.time.fitting import EncodedSeries
from sgm_jax.data.time.order import RowOrder
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import Owners
from sgm_jax.privacy.units import units
from sgm_jax.rows.fitting import DISTILLED_ROWS, Examples, distil, row_jobs, sized_model
from sgm_jax.rows.model import Network
from sgm_jax.rows.settings import MOST_TRAINING_ROWS, Architecture
from sgm_jax.runtime.arrays import Weights
from sgm_jax.runtime.batches import ceil_div
from sgm_jax.runtime.devices import in_threads
from sgm_jax.runtime.keys import generator_from, subkey
from sgm_jax.series.fast.calibration import calibrate
from sgm_jax.series.fast.channel_codec import ChannelCodec
from sgm_jax.series.fast.channels import LEVEL_DETAIL, Channel, fit_channel, fit_lattice
from sgm_jax.series.fast.features import choose_features
from sgm_jax.series.fast.model import FastSeriesModel
from sgm_jax.series.fast.recursion import Gap, ReaderSizes, Recursion
from sgm_jax.series.fast.sequences import CHANNEL_ROLES, FIRST_ROW_ROLES, channel_values, first_row_context
from sgm_jax.series.fast.settings import FastSeries, SeriesNetwork
from sgm_jax.series.fast.training import distil_recursion, recursion_job, series_examples
from sgm_jax.series.windows import rows_to_train_on
from sgm_jax.training.jobs import Job, train_jobs
from sgm_jax.training.monitor import Monitor
from sgm_jax.training.splits import (
    VALIDATED_ROWS,
    hold_out_owners,
    hold_out_stretches,
    owners_left,
    split_from,
    split_rows,
    split_windows,
    windows_within,
)

MOST_FIRST_ROWS = 200_000
FIRST_ROW_HALF_BLOCK = 6
"""First rows are held out in short blocks. They have no steps to copy, and should keep close to the levels."""
FEWEST_VALIDATED_WINDOWS = 8
FEWEST_PERIODS = 3
"""A season is remembered only if some entity has more than this many of it."""
_FEW_ROWS, _MANY_ROWS, _MANY_CHANNELS = 3000, 5000, 64


class SeriesJobs(NamedTuple):
    recursion: Job
    first_row: dict[Network, Job]


def fit_fast_series(config: FastSeries, data: EncodedSeries, key: Array, monitor: Monitor) -> FastSeriesModel:
    model = untrained_model(config, data)
    jobs = series_jobs(model, data)
    trained = train_jobs({"recursion": jobs.recursion, **jobs.first_row}, config.train.seconds, subkey(key, 0), monitor)
    distils = config.distil and not config.train.trial

    def finish_first_row() -> Weights:
        weights: Weights = {network: trained[network] for network in jobs.first_row}
        if not distils or "numbers" not in weights:
            return weights
        examples, split = jobs.first_row["numbers"].data
        rows = generator_from(key).choice(split.examples, DISTILLED_ROWS)
        return distil(model.first_row, weights, subkey(key, 1), examples.rows.tokens[rows], examples.context[rows])

    def finish_recursion() -> Weights:
        weights, (examples, split) = trained["recursion"], jobs.recursion.data
        if distils:
            weights = distil_recursion(model.recursion, weights, examples, split, config.train, subkey(key, 2))
        if not config.train.brief:
            weights = calibrate(model.rollout, weights, examples.sequences, split.examples, subkey(key, 3), monitor)
        return weights

    first_row, recursion = in_threads(lambda finish: finish(), (finish_first_row, finish_recursion))
    return replace(model, weights={"first_row": first_row, "recursion": recursion})


def untrained_model(config: FastSeries, data: EncodedSeries) -> FastSeriesModel:
    """Everything but the weights, from all of the rows."""
    values = data.field_values
    first_rows = len(data.order.firsts if data.series.entity else data.order.rows)
    first_row = sized_model(_first_row_fields(data, values), config.first_row.network, first_rows)
    return FastSeriesModel({}, data.series, config, first_row, _recursion(config.network, data, values))


def series_jobs(model: FastSeriesModel, data: EncodedSeries) -> SeriesJobs:
    data = data.take(rows_to_train_on(data.order, MOST_TRAINING_ROWS))
    values, owners = data.field_values, data.encoded.owners.of(None)
    held_share = 0.05 if len(data.order.rows) > _MANY_ROWS else 0.1
    return SeriesJobs(
        _recursion_job(model, data.order, values, owners, held_share),
        _first_row_jobs(model, data.order, values, owners, held_share),
    )


def _first_row_fields(data: EncodedSeries, values: FieldValues) -> list[Field]:
    """In one long series, any row may be a first. A panel's first rows have distributions of their own."""
    series, firsts, owners = data.series, data.order.firsts, data.field_owners
    if series.entity is None:
        return list(series.codec.fields)
    fields = []
    for place in series.fields_with(*FIRST_ROW_ROLES):
        if series.field_roles[place] == "length" or series.codec.fields[place].ordered:
            fields.append(fit_number_field(values[place][firsts], owners[place].take(firsts), detail=LEVEL_DETAIL))
        else:
            fields.append(with_frequencies(series.codec.fields[place], values[place][firsts]))
    return fields


def _recursion(network: SeriesNetwork, data: EncodedSeries, values: FieldValues) -> Recursion:
    series, order, owners = data.series, data.order, data.field_owners
    follows, fields, channels, gap = order.follows(series.timeline), series.codec.fields, list[Channel](), None
    for place in series.fields_with(*CHANNEL_ROLES):
        if series.field_roles[place] == "gap":
            gap = Gap(len(channels), tuple(series.timeline.phase_rates.tolist()))
            field, lattice = fit_number_field(values[place], owners[place], detail=LEVEL_DETAIL), tuple[float, ...]()
        else:
            field, lattice = fields[place], fit_lattice(fields[place])
        channels.append(replace(fit_channel(field, values[place], follows, owners[place]), lattice=lattice))
    if not channels:
        raise InputError("no column changes within an entity, so there is no series to learn; fit it as a table")

    codec = ChannelCodec(tuple(channels))
    rows = codec.centred([cells[_evenly_spread(len(follows))] for cells in channel_values(series, values)])
    periods = [period for period in series.timeline.periods if FEWEST_PERIODS * period < order.lengths.max()]
    features = choose_features(codec, rows, series.window, series.timeline.cycles, periods)
    width = network.width or _width(len(follows), len(channels))
    architecture = Architecture(
        width, network.blocks, width, network.token_blocks, observed_share=0.0, token_dropout=0.0
    )
    sizes = ReaderSizes(max(1, width * 3 // 4), network.state_width, network.reader_width)
    return Recursion(codec, features, architecture, sizes, gap)


def _width(rows: int, channels: int) -> int:
    if rows < _FEW_ROWS:
        return 64
    return 128 if channels < _MANY_CHANNELS else 256


def _first_row_jobs(
    model: FastSeriesModel, order: RowOrder, values: FieldValues, owners: Owners, held_share: float
) -> dict[Network, Job]:
    series, encoding = model.series, model.first_row.encoding
    rows = order.firsts if series.entity else _evenly_spread(len(order.rows))
    first_rows = FieldValues([values[place][rows] for place in series.fields_with(*FIRST_ROW_ROLES)])
    context = first_row_context(series, model.recursion, order.positions[rows])
    examples = Examples(encoding.encode(tokenise_fields(encoding.fields, first_rows)), context)
    owners = owners.take(rows)
    if owners.groupings:
        held = hold_out_owners(owners, len(rows), np.random.default_rng(0))
    else:
        held = hold_out_stretches(order.entities, FIRST_ROW_HALF_BLOCK, held_share)[rows]
    return row_jobs(
        model.first_row, examples, split_rows(held, owners), model.config.first_row_training, prefix="first-"
    )


def _recursion_job(
    model: FastSeriesModel, order: RowOrder, values: FieldValues, owners: Owners, held_share: float
) -> Job:
    series, follows = model.series, order.follows(model.series.timeline)
    examples = series_examples(series, model.recursion, order, values)
    validated = max(FEWEST_VALIDATED_WINDOWS, VALIDATED_ROWS // series.window)
    if owners.groupings and not series.entity:
        # Owners' rows may be scattered through one long series, so rows are held out where windows can't be.
        held = hold_out_owners(owners, len(follows), np.random.default_rng(0))
        examples = examples._replace(held_out=held)
        windows = windows_within(follows, series.window, shortest=2)
        ending_held = windows[held[windows[:, 1] - 1]]
        split = split_from(windows, windows[:0], ending_held, owners_left(held, owners), validated)
    else:
        unit = units(owners, len(follows)) if series.entity else order.entities
        held = hold_out_stretches(unit, series.window, held_share)
        split = split_windows(follows, held, series.window, shortest=2, validated=validated)
    return recursion_job(model.recursion, examples, split, model.config.train)


def _evenly_spread(rows: int) -> np.ndarray:
    return np.arange(0, rows, ceil_div(rows, MOST_FIRST_ROWS))
