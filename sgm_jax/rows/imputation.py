"""From draws of a frame's missing cells to what `impute` returns."""

import numpy as np
import pandas as pd
lazy from scipy.stats import mode

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.conditions import fill
from sgm_jax.data.codec.constraints import enforce_on_guesses
from sgm_jax.data.codec.stages import ColumnValues, ObservedColumns, observed_or
from sgm_jax.runtime.settings import require_count

BEST_GUESS_DRAWS = 32


def draws_needed(draws: int | None, best: bool) -> int:
    if draws is not None:
        return require_count("draws", draws, 1)
    return BEST_GUESS_DRAWS if best else 1


def filled_frames(
    codec: Codec, frame: pd.DataFrame, rows: np.ndarray, drawn: ColumnValues, count: int, generator: np.random.Generator
) -> list[pd.DataFrame]:
    """`drawn` has `count` draws of the frame's numbered `rows`, one after another."""
    columns = [column for column in codec.columns if column.role != "time"]
    by_draw = [cells.reshape(count, len(rows)) for cells in drawn]
    draws = (ColumnValues([cells[draw] for cells in by_draw]) for draw in range(count))
    return [fill(frame, columns, codec.decode(values, generator).set_axis(rows)) for values in draws]


def best_of_draws(codec: Codec, drawn: ColumnValues, observed: ObservedColumns) -> ColumnValues:
    """A number takes the draws' mean, on its column's grid, and a category their mode."""
    guesses = []
    for column, cells in zip(codec.columns, drawn, strict=True):
        by_draw = cells.reshape(-1, len(observed[0]))
        guesses.append(column.extent.snap(by_draw.mean(0)) if column.extent else mode(by_draw, 0).mode)
    return enforce_on_guesses(codec, ColumnValues(observed_or(observed, guesses)), observed)
