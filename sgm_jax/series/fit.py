"""Fitting a series with any recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.field_fitting import Detail
from sgm_jax.data.codec.fitting import Encoded
from sgm_jax.data.codec.ownership import as_names
from sgm_jax.data.columns.inference import Kind
from sgm_jax.data.columns.markers import Markers
from sgm_jax.data.columns.names import unused_name
from sgm_jax.data.time.fitting import EncodedSeries, fit_series_codec
from sgm_jax.data.time.order import time_columns, with_entity, with_index_as_columns
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import MIN_SUPPORT
from sgm_jax.runtime.keys import key_from
from sgm_jax.series.fast.channels import LEVEL_DETAIL
from sgm_jax.series.fast.fitting import fit_fast_series
from sgm_jax.series.fast.settings import FastSeries
from sgm_jax.series.model import SeriesModel
from sgm_jax.series.tsgm.model import check_columns, fit_tsgm
from sgm_jax.series.tsgm.settings import TSGM
from sgm_jax.training import Monitor
from sgm_jax.training.progress import showing_progress
from sgm_jax.training.recipes import choose_recipe


@dataclass(frozen=True)
class SeriesPlan:
    """A series that has been understood, and is ready to train on."""

    recipe: FastSeries | TSGM
    data: EncodedSeries

    @property
    def encoded(self) -> Encoded:
        return self.data.encoded

    def fit(self, seed: int = 0, monitor: Monitor = Monitor()) -> SeriesModel:
        if isinstance(self.recipe, TSGM):
            return fit_tsgm(self.recipe, self.data, key_from(seed), monitor)
        return fit_fast_series(self.recipe, self.data, key_from(seed), monitor)


def plan_series(
    frame: pd.DataFrame,
    window: int | None = None,
    time: Any = None,
    entity: Any = None,
    recipe: str | FastSeries | TSGM = "fast",
    hints: Hints = Hints(),
    steps: int | None = None,
    minutes: float | None = None,
) -> SeriesPlan:
    chosen = choose_recipe(recipe, {"fast": FastSeries(), "tsgm": TSGM()}, "a series", steps, minutes)
    if window is None and not isinstance(recipe, str) and entity is None:
        window = recipe.window
    # As published, TSGM learns every channel, even one that copies another.
    detail = (
        Detail(spikes=0, references=0, exclusions=False, relations=time is not None)
        if isinstance(chosen, TSGM)
        else LEVEL_DETAIL
    )
    data = fit_series_codec(frame, window, time, entity, hints, detail)
    if isinstance(chosen, TSGM):
        check_columns(data.series)
    return SeriesPlan(replace(chosen, window=data.series.window), data)


def fit_series(
    data: pd.DataFrame | np.ndarray,
    *,
    window: int | None = None,
    time: Any = None,
    entity: Any = None,
    recipe: Literal["fast", "tsgm"] | FastSeries | TSGM = "fast",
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
) -> SeriesModel:
    """Learns one long series, a panel, or an array shaped (count, time, channel). docs/series.md has the options."""
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if not isinstance(data, pd.DataFrame) and hasattr(data, "shape"):
        data, entity = _array_as_frame(np.asarray(data))
        numbers: dict[Any, Kind] = {name: "number" for name in data.columns if name != entity}
        kinds = numbers | dict(kinds or {})
    elif isinstance(data, pd.DataFrame):
        if time is None and isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex):
            time = data.index.name or unused_name("time", data.columns)
        data = with_index_as_columns(data, with_entity(time_columns(time), entity))
    hints = Hints(kinds or {}, missing, date_format, rules, as_names(owner), as_names(public))
    plan = plan_series(data, window, time, entity, recipe, hints, steps, minutes)
    with showing_progress(monitor, progress) as monitor:
        return plan.fit(seed, monitor)


def _array_as_frame(array: np.ndarray) -> tuple[pd.DataFrame, str | None]:
    """(time,) and (time, channel) are one long series, and so is a count of 1."""
    if array.ndim not in (1, 2, 3) or array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError(
            f"an array must hold numbers shaped (count, time, channel), not {array.dtype} shaped {array.shape}"
        )
    frame = pd.DataFrame(array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1))
    if array.ndim < 3 or len(array) == 1:
        return frame, None
    if len(array) < MIN_SUPPORT:
        raise InputError(
            f"the array has {len(array)} sequences; give one, or at least {MIN_SUPPORT} so that none stands out"
        )
    frame.insert(0, "sequence", np.repeat(np.arange(len(array)), array.shape[1]))
    return frame, "sequence"
