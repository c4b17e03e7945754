"""Fitting a table with any recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.field_fitting import Detail
from sgm_jax.data.codec.fitting import Encoded, fit_codec
from sgm_jax.data.codec.ownership import as_names
from sgm_jax.data.columns.inference import Kind
from sgm_jax.data.columns.markers import Markers
from sgm_jax.rows.redrawing import TIME_SHARE, owned_fields, with_owners_redrawn
from sgm_jax.rows.settings import MOST_TRAINING_ROWS, RowTraining
from sgm_jax.runtime.keys import generator_from, key_from, subkey
from sgm_jax.tables.fast.fitting import fit_fast_table
from sgm_jax.tables.fast.settings import FastTable
from sgm_jax.tables.model import TableModel
from sgm_jax.tables.stasy.settings import STaSy
from sgm_jax.tables.stasy.training import fit_stasy
from sgm_jax.training import Monitor
from sgm_jax.training.progress import showing_progress
from sgm_jax.training.recipes import choose_recipe, with_limits


@dataclass(frozen=True)
class TablePlan:
    """A table that has been understood, and is ready to train on."""

    recipe: FastTable | STaSy
    encoded: Encoded

    def fit(self, seed: int = 0, monitor: Monitor = Monitor()) -> TableModel:
        key, recipe, encoded = key_from(seed), self.recipe, self.encoded
        rows, limit = len(encoded.values[0]), recipe.train.minutes
        if isinstance(recipe, FastTable) and rows > MOST_TRAINING_ROWS:
            encoded = encoded.take(np.sort(generator_from(key).choice(rows, MOST_TRAINING_ROWS, replace=False)))
        redrawing = recipe.train if isinstance(recipe, FastTable) else RowTraining(minutes=limit)
        table = with_owners_redrawn(encoded, redrawing, subkey(key, 2), monitor)

        if limit and owned_fields(encoded):
            limit *= 1 - TIME_SHARE
        fit: Any = fit_fast_table if isinstance(recipe, FastTable) else fit_stasy
        in_time_left = with_limits(recipe, minutes=limit)
        return replace(fit(in_time_left, encoded.codec, table, encoded.owners, key, monitor), config=recipe)


def plan_table(
    frame: pd.DataFrame,
    recipe: str | FastTable | STaSy = "fast",
    hints: Hints = Hints(),
    steps: int | None = None,
    minutes: float | None = None,
) -> TablePlan:
    chosen = choose_recipe(recipe, {"fast": FastTable(), "stasy": STaSy()}, "a table", steps, minutes)
    detail = Detail() if isinstance(chosen, FastTable) else Detail(spikes=0, references=0, exclusions=False)
    return TablePlan(chosen, fit_codec(frame, hints, detail=detail))


def fit_table(
    frame: pd.DataFrame,
    *,
    recipe: Literal["fast", "stasy"] | FastTable | STaSy = "fast",
    seed: int = 0,
    kinds: Mapping[Any, Kind] | None = None,
    owner: Any = None,
    public: Any = None,
    missing: Markers = None,
    rules: Sequence[str] = (),
    date_format: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    progress: bool = False,
    monitor: Monitor = Monitor(),
) -> TableModel:
    """Learns a table whose rows come in no order. docs/tables.md describes the options."""
    hints = Hints(kinds or {}, missing, date_format, rules, as_names(owner), as_names(public))
    plan = plan_table(frame, recipe, hints, steps, minutes)
    with showing_progress(monitor, progress) as monitor:
        return plan.fit(seed, monitor)
