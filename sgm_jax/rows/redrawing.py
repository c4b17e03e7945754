"""Redrawing what belongs to an owner, in each of their rows, before a recipe sees the table.

A person's age, height and home stand in every one of their rows, so a network learns them by heart long before it has
learned the columns that change. A small row model therefore learns those cells first, given the rest of the row. It
counts each owner once, and stops as soon as it does worse on owners that it hasn't seen. Each row then gets a draw
of its own from it, so the recipe can train in full and never meet a real owner's combination.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.fields import Cells, Field
from sgm_jax.data.codec.fitting import Encoded
from sgm_jax.diffusion import Sampler
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping, Owners
from sgm_jax.privacy.splits import split_by_owner
from sgm_jax.rows.encoding import Layout
from sgm_jax.rows.fitting import Examples, architecture_for, pool_of_rows, row_courses
from sgm_jax.rows.model import RowModel
from sgm_jax.rows.settings import Budget
from sgm_jax.runtime.batches import generator_from, map_batches, subkey
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.training import Monitor
from sgm_jax.training.jobs import train_courses

WORK, TIME_SHARE = 4e12, 0.3
FEWEST_ROWS_EACH = 1.5
"""With fewer on average, an owner is seen hardly more often than any row is."""
MOST_GROUPINGS, MOST_CONTEXT_TOKENS, MOST_EXAMPLES = 3, 32, 200_000
SAMPLER, BATCH = Sampler("angular", steps=16), 1024


def owned_fields(encoded: Encoded) -> list[tuple[Grouping, list[int]]]:
    """The fields to redraw for each grouping. A customer's come before an order's, which would include them."""
    codec, rows = encoded.codec, len(encoded.values[0])
    names = [codec.columns[index].name for index in codec.field_columns]
    left = [place for place, field in enumerate(codec.fields) if field.tokens > 1 or field.marginal]
    owned = []
    for grouping in sorted(encoded.owners.groupings, key=lambda own: own.count):
        own = [place for place in left if names[place] in set(grouping.own) - encoded.owners.public]
        if len(own) > 1 and MIN_SUPPORT <= grouping.count <= rows / FEWEST_ROWS_EACH:
            owned.append((grouping, own))
            left = [place for place in left if place not in own]
    return owned[:MOST_GROUPINGS]


def with_owners_redrawn(encoded: Encoded, budget: Budget, key: Array, monitor: Monitor) -> Cells:
    """It takes `TIME_SHARE` of the budget's minutes, if there is anything to redraw."""
    cells, owned = encoded.codec.split(encoded.values), owned_fields(encoded)
    for turn, (grouping, own) in enumerate(owned):
        share = replace(budget, minutes=budget.minutes and TIME_SHARE * budget.minutes / len(owned))
        drawn = _redrawn(
            encoded.codec.fields, cells, own, grouping, share, subkey(key, turn), f"owners-{turn}-", monitor
        )
        cells.tokens[:, own], cells.numbers[:, own] = drawn
    return cells


def _redrawn(
    fields: Sequence[Field],
    cells: Cells,
    own: list[int],
    grouping: Grouping,
    budget: Budget,
    key: Array,
    prefix: str,
    monitor: Monitor,
) -> Cells:
    layout, generator = Layout(tuple(fields[place] for place in own)), generator_from(key)
    model = RowModel(layout, replace(architecture_for(layout, grouping.count), revealing=0.0))
    context = _features(fields, cells, [place for place in range(len(fields)) if place not in own])
    rows = _evenly_by_owner(grouping, generator)
    examples = Examples(layout.intervals(Cells(*(part[:, own][rows] for part in cells))), context[rows])
    pool = pool_of_rows(split_by_owner(Owners((grouping,)).take(rows), len(rows), generator))
    courses = row_courses(model, examples, pool, WORK, budget, prefix)
    trained = train_courses(courses, budget.seconds, subkey(key, 0), monitor)
    weights = {name.removeprefix(prefix): params for name, params in trained.items()}
    sample = compiled_over_rows(lambda weights, key, context: model.sample(weights, SAMPLER, key, context))
    drawn = map_batches(lambda *inputs: sample(weights, *inputs), subkey(key, 1), context, scaled_for_device(BATCH))
    return layout.cells(drawn)


def _evenly_by_owner(grouping: Grouping, generator: np.random.Generator) -> np.ndarray:
    """As many rows of each owner, with those of a small one repeated."""
    shuffled = generator.permutation(len(grouping.owner))
    order = shuffled[np.argsort(grouping.owner[shuffled], kind="stable")]
    sizes = pd.Series(grouping.owner[order]).value_counts(sort=False).to_numpy()
    each = int(np.clip(np.ceil(sizes.mean()), 1, max(1, MOST_EXAMPLES // len(sizes))))
    return order[((sizes.cumsum() - sizes)[:, None] + np.arange(each) % sizes[:, None]).ravel()]


def _features(fields: Sequence[Field], cells: Cells, places: list[int]) -> np.ndarray:
    """Each number's normal score, and an indicator for each of a field's commonest tokens."""
    layout = Layout(tuple(fields[place] for place in places))
    tokens, scores = layout.intervals(Cells(*(part[:, places] for part in cells))).middles()
    features = [np.nan_to_num(scores)]
    for column, place in zip(tokens.T, layout.choices, strict=True):
        commonest = np.argsort(layout.fields[place].shares)[-MOST_CONTEXT_TOKENS:]
        features.append(column[:, None] == commonest[None])
    return np.hstack(features, dtype=np.float32)
