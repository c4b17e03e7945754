"""TSGM with data frames in and out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from sgm_jax.data.marginal import Extent, fit_extent
from sgm_jax.data.windows import split_starts
from sgm_jax.drawing import in_batches, key_from, require_count
from sgm_jax.errors import DivergedError, InputError
from sgm_jax.series.tsgm import TSGM, generate
from sgm_jax.series.tsgm_training import Windows, train_tsgm
from sgm_jax.storage.models import StoredModel
from sgm_jax.training import Monitor, Progress

SAMPLING_BATCH = 256


@dataclass(frozen=True)
class Channel:
    name: str | int
    dtype: str
    mean: float
    deviation: float
    extent: Extent


@dataclass(frozen=True, eq=False)
class TSGMModel(StoredModel):
    config: TSGM
    channels: tuple[Channel, ...]

    def sample_array(
        self, n: int, *, length: int | None = None, seed: int | None = None, monitor: Monitor = Monitor()
    ) -> np.ndarray:
        """n sequences shaped (count, time, channel), in the data's units, precision and range."""
        steps = require_count("length", self.config.window if length is None else length, 1)
        scaled = in_batches(
            lambda key: generate(self.config, self.weights, key, SAMPLING_BATCH, steps, len(self.channels)),
            key_from(seed),
            require_count("n", n),
            SAMPLING_BATCH,
            lambda done: monitor.report(Progress("sampling", done)),
        )
        if not np.isfinite(scaled).all():
            raise DivergedError("sampling gave values that aren't finite; train for longer or take more sampler steps")
        columns = [
            channel.extent.conform(channel.mean + channel.deviation * scaled[..., index].astype(float))
            for index, channel in enumerate(self.channels)
        ]
        return np.stack(columns, -1)

    def sample(
        self, n: int, *, length: int | None = None, seed: int | None = None, monitor: Monitor = Monitor()
    ) -> pd.DataFrame:
        """The same as one long table, with a first column that numbers the sequences."""
        windows = self.sample_array(n, length=length, seed=seed, monitor=monitor)
        frame = pd.DataFrame(windows.reshape(-1, len(self.channels)), columns=[c.name for c in self.channels])
        frame = frame.astype({channel.name: channel.dtype for channel in self.channels})
        frame.insert(0, "sequence", np.repeat(np.arange(n), windows.shape[1]))
        return frame


def fit_tsgm(frame: pd.DataFrame, config: TSGM = TSGM(), *, seed: int = 0, monitor: Monitor = Monitor()) -> TSGMModel:
    """Fits one long series: a row for each time step, oldest first, and a number in every cell."""
    rows = _numbers(frame, config.window)
    means, deviations = rows.mean(0), np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 1)
    scaled = ((rows - means) / deviations).astype(np.float32)
    data = Windows(scaled, *split_starts(len(rows), config.window, config.train.held_out))
    channels = tuple(
        Channel(name, str(dtype), float(mean), float(deviation), fit_extent(values))
        for name, dtype, mean, deviation, values in zip(frame.columns.tolist(), frame.dtypes, means, deviations, rows.T, strict=True)
    )
    return TSGMModel(train_tsgm(config, data, key_from(seed), monitor), config, channels)


def _numbers(frame: pd.DataFrame, window: int) -> np.ndarray:
    if len(frame) < window:
        raise InputError(f"the series has {len(frame)} rows, fewer than the window of {window}; pass a shorter window")
    if repeated := frame.columns[frame.columns.duplicated() | (frame.columns == "sequence")].tolist():
        raise InputError(f"column {repeated[0]!r} would stand twice in the samples; rename it")
    for name, column in frame.items():
        if not is_numeric_dtype(column) or is_bool_dtype(column):
            raise InputError(f"column {name!r} holds {column.dtype}, and TSGM takes only numbers")
        if not np.isfinite(column.to_numpy(float, na_value=np.nan)).all():
            raise InputError(f"column {name!r} has missing or infinite cells, which TSGM can't take")
    return frame.to_numpy(float)
