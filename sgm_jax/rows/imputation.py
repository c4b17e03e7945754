"""From draws of a frame's missing cells to what `impute` returns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sgm_jax.data.codec.codec import Codec, Column, Values
from sgm_jax.data.codec.conditions import fill
from sgm_jax.runtime.batches import require_count

GUESS_DRAWS = 32


def draws_needed(draws: int | None, best: bool) -> int:
    return (GUESS_DRAWS if best else 1) if draws is None else require_count("draws", draws, 1)


def filled_frames(
    codec: Codec,
    columns: Sequence[Column],
    frame: pd.DataFrame,
    rows: np.ndarray,
    drawn: Values,
    count: int,
    generator: np.random.Generator,
) -> list[pd.DataFrame]:
    """`drawn` has `count` draws of the frame's numbered `rows`, one after another."""
    draws = zip(*(values.reshape(count, len(rows)) for values in drawn), strict=True)
    return [fill(frame, columns, codec.decode(list(values), generator).set_axis(rows)) for values in draws]


def summarise_draws(codec: Codec, drawn: Values, fixed: Values) -> Values:
    """A number takes the draws' mean, on its column's grid, and a category their mode."""
    from scipy.stats import mode  # slow to import

    draws = [values.reshape(-1, len(fixed[0])) for values in drawn]
    guesses = [
        column.extent.snap(values.mean(0)) if column.extent else mode(values, 0).mode
        for column, values in zip(codec.columns, draws, strict=True)
    ]
    guesses = [np.where(np.isnan(given), guess, given) for guess, given in zip(guesses, fixed, strict=True)]
    return codec.obeying_rules(codec.recomputed(guesses, fixed), fixed, bounded=False)
