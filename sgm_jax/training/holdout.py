"""Setting real data aside, to judge synthetic data by."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.codec.describing import Hints, check_frame, describe_columns
from sgm_jax.data.codec.ownership import find_owners
from sgm_jax.data.columns.names import require_columns
from sgm_jax.data.time.axis import fit_time_axis
from sgm_jax.data.time.fitting import entity_grouping, hints_without
from sgm_jax.data.time.order import entity_codes, with_entity
from sgm_jax.privacy.units import units
from sgm_jax.training.splits import hold_out_units

SHARE = 0.1
BLOCK_ROWS = 200


def choose_holdout(
    frame: pd.DataFrame, series: bool, times: Sequence[Any], entity: Any, hints: Hints, seed: int
) -> np.ndarray:
    """A mask over a tenth of the rows: whole owners or entities, or blocks of time."""
    check_frame(frame)
    require_columns(frame.columns, with_entity(times, entity))
    if not series or entity is not None:
        known = entity_grouping(entity_codes(frame, entity), entity)
        rest = frame.drop(columns=with_entity(times, entity))
        rest_hints = hints_without(hints, times, entity)
        owners = find_owners(rest, *describe_columns(rest, rest_hints), rest_hints, known)
        return hold_out_units(units(owners, len(frame)), SHARE, np.random.default_rng(seed))
    moments = fit_time_axis(frame, times, dict(hints.kinds), hints.date_format).moments(frame)
    through = moments.argsort(kind="stable").argsort() / len(frame)
    # With no time column a cut would leave no trace, so only the end is taken.
    blocks = int(np.clip(SHARE * len(frame) // BLOCK_ROWS, 1, 8)) if times else 1
    return through * blocks % 1 >= 1 - SHARE


def without_holdout(real: pd.DataFrame, holdout: pd.DataFrame) -> pd.DataFrame:
    """If `real` is the whole file that the holdout was cut from, the rows that are left."""
    if not set(real.columns) <= set(holdout.columns):
        return real

    def numbered(frame: pd.DataFrame) -> pd.MultiIndex:
        plain = frame[real.columns].apply(
            lambda cells: cells.astype(float) if cells.dtype.kind in "biuf" else cells.astype("str")
        )
        hashes = pd.util.hash_pandas_object(plain, index=False).reset_index(drop=True)
        return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])

    held = numbered(real).isin(numbered(holdout))
    return real[~held] if 0.98 * len(holdout) <= held.sum() < 0.9 * len(real) else real
