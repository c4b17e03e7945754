"""From draws of a frame's missing cells to what `impute` returns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sgm_jax.data.codec import Codec, Column, Values
from sgm_jax.data.conditions import fill
from sgm_jax.drawing import require_count

GUESS_DRAWS = 16


def draws_needed(draws: int | None, best: bool) -> int:
    return (GUESS_DRAWS if best else 1) if draws is None else require_count("draws", draws, 1)


def imputed(
    codec: Codec,
    columns: Sequence[Column],
    frame: pd.DataFrame,
    rows: np.ndarray,
    known: Values,
    drawn: Values,
    draws: int | None,
    best: bool,
    generator: np.random.Generator,
) -> pd.DataFrame | list[pd.DataFrame]:
    """`known` is of the frame's numbered `rows`, and `drawn` has one draw of them after another."""
    stacked = [values.reshape(draws_needed(draws, best), len(rows)) for values in drawn]

    def filled(values: Values) -> pd.DataFrame:
        return fill(frame, columns, codec.frame(values, generator).set_axis(rows))

    if best:
        return filled(_best_guess(codec, stacked, known))
    frames = [filled(list(values)) for values in zip(*stacked, strict=True)]
    return frames[0] if draws is None else frames


def _best_guess(codec: Codec, draws: Values, fixed: Values) -> Values:
    """A number takes the draws' mean, on its column's grid, and a category their mode."""
    from scipy.stats import mode  # slow to import

    guesses = [
        column.extent.snap(values.mean(0)) if column.extent else mode(values, 0).mode
        for column, values in zip(codec.columns, draws, strict=True)
    ]
    guesses = [np.where(np.isnan(given), guess, given) for guess, given in zip(guesses, fixed, strict=True)]
    return codec.obeying_rules(codec.recomputed(guesses, fixed), fixed, bounded=False)
