"""Fitting a table with any recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.fields import Detail
from sgm_jax.data.codec.fitting import Encoded, fit_codec
from sgm_jax.data.codec.ownership import as_names
from sgm_jax.data.columns.inference import Kind
from sgm_jax.data.columns.markers import Markers
from sgm_jax.rows.redrawing import TIME_SHARE, owned_fields, with_owners_redrawn
from sgm_jax.rows.settings import MOST_TRAINING_ROWS, Budget, choose_recipe
from sgm_jax.runtime.batches import generator_from, key_from, subkey
from sgm_jax.tables.fast.fitting import fit_fast
from sgm_jax.tables.fast.model import FastTable
from sgm_jax.tables.model import TableModel
from sgm_jax.tables.stasy.model import STaSy, STaSyModel
from sgm_jax.tables.stasy.training import train_stasy
from sgm_jax.training import Monitor
from sgm_jax.training.progress import showing_progress


@dataclass(frozen=True)
class TablePlan:
    """A table that has been understood, and is ready to train on."""

    recipe: FastTable | STaSy
    encoded: Encoded

    def fit(self, seed: int = 0, monitor: Monitor = Monitor()) -> TableModel:
        key, recipe, encoded = key_from(seed), self.recipe, self.encoded
        if isinstance(recipe, FastTable) and len(encoded.values[0]) > MOST_TRAINING_ROWS:
            kept = generator_from(key).choice(len(encoded.values[0]), MOST_TRAINING_ROWS, replace=False)
            encoded = encoded.take(np.sort(kept))
        codec, owners = encoded.codec, encoded.owners
        budget = recipe.train if isinstance(recipe, FastTable) else Budget(minutes=recipe.train.minutes)
        cells = with_owners_redrawn(encoded, budget, subkey(key, 2), monitor)
        minutes = budget.minutes and budget.minutes * (1 - TIME_SHARE * bool(owned_fields(encoded)))
        if isinstance(recipe, FastTable):
            return fit_fast(recipe, codec, cells, owners, Budget(minutes=minutes).seconds, key, monitor)
        timed = replace(recipe, train=replace(recipe.train, minutes=minutes))
        return STaSyModel(train_stasy(timed, codec.fields, cells, owners, key, monitor), codec, recipe)


def plan_table(
    frame: pd.DataFrame,
    recipe: str | FastTable | STaSy = "fast",
    hints: Hints = Hints(),
    steps: int | None = None,
    minutes: float | None = None,
) -> TablePlan:
    chosen = choose_recipe(recipe, {"fast": FastTable(), "stasy": STaSy()}, "a table", steps, minutes)
    detail = Detail() if isinstance(chosen, FastTable) else Detail(spikes=0, twins=0)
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
