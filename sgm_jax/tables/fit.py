"""Fitting a table with any recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from sgm_jax.data.codec import Codec, Values
from sgm_jax.data.codec_fitting import fit_codec
from sgm_jax.data.describing import Hints
from sgm_jax.data.fields import Detail
from sgm_jax.data.kinds import Kind
from sgm_jax.data.markers import Markers
from sgm_jax.drawing import key_from
from sgm_jax.rows.budget import choose_recipe
from sgm_jax.tables.fast import FastTable
from sgm_jax.tables.fast_fitting import fit_fast
from sgm_jax.tables.model import TableModel
from sgm_jax.tables.stasy import STaSy, STaSyModel
from sgm_jax.tables.stasy_training import train_stasy
from sgm_jax.training import Monitor
from sgm_jax.training.progress import showing_progress


@dataclass(frozen=True)
class TablePlan:
    """A table that has been understood, and is ready to train on."""

    recipe: FastTable | STaSy
    codec: Codec
    values: Values

    def fit(self, seed: int = 0, monitor: Monitor = Monitor()) -> TableModel:
        key = key_from(seed)
        if isinstance(self.recipe, FastTable):
            return fit_fast(self.recipe, self.codec, self.values, key, monitor)
        cells = self.codec.split(self.values)
        return STaSyModel(train_stasy(self.recipe, self.codec.fields, cells, key, monitor), self.codec, self.recipe)


def plan_table(
    frame: pd.DataFrame,
    recipe: str | FastTable | STaSy = "fast",
    hints: Hints = Hints(),
    steps: int | None = None,
    minutes: float | None = None,
) -> TablePlan:
    chosen = choose_recipe(recipe, {"fast": FastTable(), "stasy": STaSy()}, "a table", steps, minutes)
    detail = Detail() if isinstance(chosen, FastTable) else Detail(spikes=0, twins=0)
    return TablePlan(chosen, *fit_codec(frame, hints, detail=detail))


def fit_table(
    frame: pd.DataFrame,
    *,
    recipe: Literal["fast", "stasy"] | FastTable | STaSy = "fast",
    seed: int = 0,
    kinds: Mapping[Any, Kind] | None = None,
    missing: Markers = None,
    rules: Sequence[str] = (),
    date_format: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    progress: bool = False,
    monitor: Monitor = Monitor(),
) -> TableModel:
    """Learns a table whose rows are independent. docs/tables.md describes the options."""
    plan = plan_table(frame, recipe, Hints(kinds or {}, missing, date_format, rules), steps, minutes)
    with showing_progress(monitor, progress) as monitor:
        return plan.fit(seed, monitor)
