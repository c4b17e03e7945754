"""Redrawing what belongs to an owner, in each of their rows, before a recipe sees the table.

A person's age, height and home stand in every one of their rows, so a network learns them by heart long before it has
learned the columns that change. A small row model therefore learns those cells first, given the rest of the row. It
counts each owner once, and stops as soon as it does worse on owners that it hasn't seen. Each row then gets a draw
of its own from it, so the recipe can train in full and never meet a real owner's combination.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.fitting import Encoded
from sgm_jax.data.codec.stages import Tokenised
from sgm_jax.diffusion import Sampler
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping, Owners
from sgm_jax.rows.encoding import RowEncoding
from sgm_jax.rows.fitting import Examples, row_jobs, sized_model
from sgm_jax.rows.model import RowModel
from sgm_jax.rows.sampling import RowSampler
from sgm_jax.rows.settings import RowNetwork, RowTraining
from sgm_jax.runtime.keys import generator_from, subkey
from sgm_jax.training import Monitor
from sgm_jax.training.jobs import train_jobs
from sgm_jax.training.splits import Split, hold_out_owners, split_rows

WORK, TIME_SHARE = 4e12, 0.3
FEWEST_ROWS_EACH = 1.5
"""With fewer on average, an owner is seen hardly more often than any row is."""
MOST_GROUPINGS, MOST_CONTEXT_TOKENS, MOST_EXAMPLES = 3, 32, 200_000
NETWORK = RowNetwork(observed_share=0.0)
SAMPLER, BATCH = Sampler("angular", steps=16), 1024


def owned_fields(encoded: Encoded) -> list[tuple[Grouping, list[int]]]:
    """The fields to redraw for each grouping. A customer's come before an order's, which would include them."""
    codec, rows = encoded.codec, len(encoded.values[0])
    names = [codec.columns[index].name for index in codec.field_columns]
    unclaimed = [place for place, field in enumerate(codec.fields) if field.token_count > 1 or field.marginal]
    owned = []
    for grouping in sorted(encoded.owners.groupings, key=lambda grouping: grouping.count):
        private = set(grouping.own_columns) - encoded.owners.public
        places = [place for place in unclaimed if names[place] in private]
        if len(places) > 1 and MIN_SUPPORT <= grouping.count <= rows / FEWEST_ROWS_EACH:
            owned.append((grouping, places))
            unclaimed = [place for place in unclaimed if place not in places]
    return owned[:MOST_GROUPINGS]


def with_owners_redrawn(encoded: Encoded, training: RowTraining, key: Array, monitor: Monitor) -> Tokenised:
    """It takes `TIME_SHARE` of any time limit, if there is anything to redraw."""
    fields, owned = encoded.codec.fields, owned_fields(encoded)
    table = encoded.codec.tokenise(encoded.values)
    for turn, (grouping, places) in enumerate(owned):
        others = [place for place in range(len(fields)) if place not in places]
        others_encoding = RowEncoding(tuple(fields[place] for place in others))
        indicators, z = others_encoding.features(table.of_fields(others), MOST_CONTEXT_TOKENS)
        context = np.hstack([z, indicators])

        model = sized_model([fields[place] for place in places], NETWORK, grouping.count)
        allowance = replace(
            training, work=WORK, minutes=training.minutes and TIME_SHARE * training.minutes / len(owned)
        )
        turn_key = subkey(key, turn)
        examples, split = _examples(model, table.of_fields(places), context, grouping, generator_from(turn_key))
        jobs = row_jobs(model, examples, split, allowance, prefix=f"owners-{turn}-")
        weights = train_jobs(jobs, allowance.seconds, subkey(turn_key, 0), monitor)
        redrawn = RowSampler(model, SAMPLER, BATCH).draw(weights, subkey(turn_key, 1), context)
        table.tokens[:, places], table.numbers[:, places] = redrawn
    return table


def _examples(
    model: RowModel, owned: Tokenised, context: np.ndarray, grouping: Grouping, generator: np.random.Generator
) -> tuple[Examples, Split]:
    rows = _evenly_by_owner(grouping, generator)
    owners = Owners((grouping,)).take(rows)
    examples = Examples(model.encoding.encode(Tokenised(owned.tokens[rows], owned.numbers[rows])), context[rows])
    return examples, split_rows(hold_out_owners(owners, len(rows), generator), owners)


def _evenly_by_owner(grouping: Grouping, generator: np.random.Generator) -> np.ndarray:
    """As many rows of each owner, with those of a small one repeated."""
    shuffled = generator.permutation(len(grouping.owner))
    by_owner = shuffled[np.argsort(grouping.owner[shuffled], kind="stable")]
    sizes = pd.Series(grouping.owner[by_owner]).value_counts(sort=False).to_numpy()
    rows_each = int(np.clip(np.ceil(sizes.mean()), 1, max(1, MOST_EXAMPLES // len(sizes))))
    starts = sizes.cumsum() - sizes
    return by_owner[(starts[:, None] + np.arange(rows_each) % sizes[:, None]).ravel()]
