"""Fitting the fast recipe to a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.decoding import detokenise
from sgm_jax.data.codec.stages import Tokenised
from sgm_jax.privacy.linking import joined
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping, Owners
from sgm_jax.rows.encoding import Intervals
from sgm_jax.rows.fitting import DISTILLED_ROWS, Examples, distil, row_jobs, sized_model
from sgm_jax.rows.model import RowModel
from sgm_jax.rows.sampling import no_context
from sgm_jax.runtime.keys import generator_from, subkey
from sgm_jax.tables.fast.calibration import calibrate_tokens
from sgm_jax.tables.fast.chain import chain_job, with_chain
from sgm_jax.tables.fast.imputer import Imputer
from sgm_jax.tables.fast.model import FastTableModel
from sgm_jax.tables.fast.penalties import adaptive_ridge
from sgm_jax.tables.fast.settings import FastTable
from sgm_jax.training.jobs import Job, train_jobs
from sgm_jax.training.monitor import Monitor
from sgm_jax.training.splits import hold_out_owners, split_rows

EFFECT_ROWS = 20_000


def fit_fast_table(
    config: FastTable, codec: Codec, table: Tokenised, owners: Owners, key: Array, monitor: Monitor
) -> FastTableModel:
    model, rows, jobs = table_jobs(config, codec, table, owners, generator_from(key))
    weights = train_jobs(jobs, config.train.seconds, subkey(key, 0), monitor)
    if config.distil and not config.train.trial:
        tokens = rows.tokens[generator_from(key).integers(len(rows.tokens), size=DISTILLED_ROWS)]
        weights = distil(model, weights, subkey(key, 1), tokens, no_context(DISTILLED_ROWS))
    fitted = FastTableModel(weights, codec, config, model.architecture)
    return fitted if config.train.brief else calibrate_tokens(fitted, subkey(key, 3))


def table_jobs(
    config: FastTable, codec: Codec, table: Tokenised, owners: Owners, generator: np.random.Generator
) -> tuple[RowModel, Intervals, dict[Any, Job]]:
    """The row model, the table as it sees it, and a job for each of the weights."""
    count = len(table.tokens)
    model = with_chain(sized_model(codec.fields, config.network, count), config.chain)
    rows = model.encoding.encode(table)
    if not model.effort:
        return model, rows, {}
    owners = _with_equal_rows_together(owners, rows)
    split = split_rows(hold_out_owners(owners, count, generator), owners)
    priors = config.priors.per_owner(model.encoding.vocabulary.size, int(split.owners))
    examples = Examples(rows, no_context(count))
    some_training_rows = generator.permutation(split.examples[: split.training_count])[:EFFECT_ROWS]
    penalty = adaptive_ridge(model.encoding.vocabulary, rows.take(some_training_rows).middles(), priors)
    jobs: dict[Any, Job] = row_jobs(model, examples, split, config.train, penalty=penalty)
    if model.architecture.chain_width:
        jobs["chain"] = chain_job(model, rows.tokens, split, config, priors)
    if not config.train.brief:
        values = codec.field_values(detokenise(codec, table, bounded=False).values)
        jobs["imputer"] = Imputer(model.encoding, model.architecture.width).job(rows, values, split, config.train)
    return model, rows, jobs


def _with_equal_rows_together(owners: Owners, rows: Intervals) -> Owners:
    """A row's few duplicates are held out with it, or learning by heart would look like progress."""
    frames = (pd.DataFrame(array, copy=False) for array in (rows.tokens, rows.low) if array.size)
    group = pd.factorize(sum(pd.util.hash_pandas_object(frame, index=False).to_numpy() for frame in frames))[0]
    few = joined([np.where(np.bincount(group)[group] < MIN_SUPPORT, group, -1)])
    return replace(owners, groupings=(*owners.groupings, Grouping(few, "equal rows", duplicates=True)))
