"""Real, synthetic and held-out tables in one encoding, which the real table decides."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from sgm_jax.data.codec import Column
from sgm_jax.data.describing import Hints, describe_columns
from sgm_jax.data.forms import LabelForm
from sgm_jax.errors import InputError

MAX_ONE_HOT = 64


@dataclass(frozen=True)
class Comparison:
    """Each table is a matrix of the codec's values. Identifiers are left out, and rare levels are pooled."""

    columns: tuple[Column, ...]
    identifiers: tuple[Column, ...]
    real: np.ndarray
    synthetic: np.ndarray
    holdout: np.ndarray | None

    def is_category(self, index: int) -> bool:
        return isinstance(self.columns[index].form, LabelForm)

    def points(self, without: int | None = None) -> list[np.ndarray]:
        """The tables as points: a number is its rank from 0 to 2 (-1 if missing), and a category is one-hot."""
        tables = [table for table in (self.real, self.synthetic, self.holdout) if table is not None]
        blocks = [
            _one_hot(values) if self.is_category(index) else _ranks(values)
            for index, values in enumerate(np.vstack(tables).T)
            if index != without
        ]
        return np.split(np.hstack(blocks), np.cumsum([len(table) for table in tables[:-1]]))


def compare(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    holdout: pd.DataFrame | None = None,
    hints: Hints = Hints(),
    owners: np.ndarray | None = None,
) -> Comparison:
    described, values = describe_columns(real, hints)
    kept = [index for index, column in enumerate(described) if column.form.kind != "identifier"]
    if not kept:
        raise InputError("every column is an identifier, so there is nothing to compare")
    columns = tuple(described[index] for index in kept)
    return Comparison(
        columns,
        tuple(column for column in described if column.form.kind == "identifier"),
        np.column_stack([values[index] for index in kept]),
        _matrix(columns, synthetic, "synthetic"),
        None if holdout is None else _matrix(columns, holdout, "held-out"),
    )


def _matrix(columns: tuple[Column, ...], frame: pd.DataFrame, role: str) -> np.ndarray:
    if len(frame) < 5:
        raise InputError(f"the {role} data has {len(frame)} rows, too few to score")
    try:
        return np.column_stack([column.values(frame) for column in columns])
    except InputError as error:
        raise InputError(f"in the {role} data, {error}") from None


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = 2 * rankdata(values, nan_policy="omit") / max(1, np.sum(~np.isnan(values)))
    return np.nan_to_num(ranks, nan=-1).astype(np.float32)[:, None]


def _one_hot(values: np.ndarray) -> np.ndarray:
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) <= MAX_ONE_HOT:
        return np.eye(len(levels), dtype=np.float32)[codes]
    # Random unit vectors lie about as far apart as one-hot ones, in far fewer dimensions.
    signs = np.random.default_rng(0).choice([-1, 1], (len(levels), MAX_ONE_HOT // 2))
    return (signs / np.sqrt(signs.shape[1])).astype(np.float32)[codes]
