"""Whether synthetic rows lie nearer to the training rows than unseen real rows do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from sgm_jax.evaluation.table_scores import some_rows

PROBES, FEWEST_PROBES, PAIRS = 10_000, 2000, 2 * 10**9
"""Every real row is searched, so a large table gets fewer probes."""
COVERAGE_NEIGHBOURS = 5


def copying(real: np.ndarray, synthetic: np.ndarray, holdout: np.ndarray | None = None) -> dict[str, float]:
    """`copied`, `exact_copies` and, with a holdout, `memorised`. Without, real rows are left out in turn."""
    count = int(np.clip(PAIRS // len(real), FEWEST_PROBES, PROBES))
    probes = some_rows(synthetic, count)
    to_real, nearest = (found[:, 0] for found in _nearest(real, probes, 1))
    if holdout is None:
        usual, usual_nearest = (found[:, 1] for found in _nearest(real, some_rows(real, count), 2))
        # Around its neighbour lie the neighbour itself, perhaps the row left out, and then the others.
        around = _nearest(real, real[usual_nearest], 3)[0]
        isolation = np.where(around[:, 1] == usual, around[:, 2], around[:, 1])
    else:
        usual, usual_nearest = (found[:, 0] for found in _nearest(real, some_rows(holdout, count), 1))
        isolation = _isolation(real, usual_nearest)
    scores = {
        "copied": np.mean(3 * to_real < _isolation(real, nearest)) - np.mean(3 * usual < isolation),
        "exact_copies": np.mean(to_real == 0),
        "exact_copies_real": np.mean(usual == 0),
    }
    if holdout is not None:
        to_holdout, chance = _nearest(holdout, probes, 1)[0][:, 0], len(real) / (len(real) + len(holdout))
        nearer_to_training = np.where(to_real == to_holdout, chance, to_real < to_holdout).mean()
        scores["memorised"] = (nearer_to_training - chance) / (1 - chance)
    return {name: float(value) for name, value in scores.items()}


def repeated_identifiers(real: pd.DataFrame, synthetic: pd.DataFrame, names: Sequence[Any]) -> float:
    """The largest share, in any identifier column, of synthetic cells that the real column holds too."""
    shares = [
        synthetic[name].dropna().astype("str").isin(real[name].dropna().astype("str")).mean()
        for name in names
        # Two tables that each number their rows share numbers, and nobody is exposed by it.
        if name in synthetic and not (real[name].dtype.kind in "iuf" and real[name].max() <= len(real))
    ]
    return float(np.nanmax([0.0, *shares]))


def coverage(real: np.ndarray, other: np.ndarray) -> float:
    """The share of real rows with one of as many other rows inside their five-nearest-neighbour ball."""
    count = min(len(real), len(other), PROBES)
    real, other = some_rows(real, count), some_rows(other, count)
    radius = _nearest(real, real, min(count, COVERAGE_NEIGHBOURS + 1))[0][:, -1]
    return float(np.mean(_nearest(other, real, 1)[0][:, 0] <= radius))


def _isolation(real: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return _nearest(real, real[rows], 2)[0][:, 1]


def _nearest(reference: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    distances, indices = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(reference).kneighbors(queries)
    return distances.round(5), indices
