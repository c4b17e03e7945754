"""Whether synthetic rows lie nearer to the training rows than unseen real rows do."""

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from sgm_jax.evaluation.table_scores import some_rows

PROBES, FEWEST_PROBES, PAIRS = 10_000, 2000, 2 * 10**9
"""Every real row is searched, so a large table gets fewer probes."""
COVERAGE_NEIGHBOURS = 5


def copying(real: np.ndarray, synthetic: np.ndarray, holdout: np.ndarray | None = None) -> dict[str, float]:
    """`copied`, `exact_copies` and, with a holdout, `memorised` and `membership`.

    Without one, real rows are left out in turn.
    """
    count = probe_count(len(real))
    probes = some_rows(synthetic, count)
    to_real, closest = (found[:, 0] for found in nearest(real, probes, 1))
    if holdout is None:
        usual, usual_closest = (found[:, 1] for found in nearest(real, some_rows(real, count), 2))
        # Around its neighbour lie the neighbour itself, perhaps the row left out, and then the others.
        around = nearest(real, real[usual_closest], 3)[0]
        isolation = np.where(around[:, 1] == usual, around[:, 2], around[:, 1])
    else:
        usual, usual_closest = (found[:, 0] for found in nearest(real, some_rows(holdout, count), 1))
        isolation = _isolation(real, usual_closest)
    scores = {
        "copied": np.mean(3 * to_real < _isolation(real, closest)) - np.mean(3 * usual < isolation),
        "exact_copies": np.mean(to_real == 0),
        "exact_copies_real": np.mean(usual == 0),
    }
    if holdout is not None:
        to_holdout, chance = nearest(holdout, probes, 1)[0][:, 0], len(real) / (len(real) + len(holdout))
        nearer_to_training = np.where(to_real == to_holdout, chance, to_real < to_holdout).mean()
        scores["memorised"] = (nearer_to_training - chance) / (1 - chance)
        scores["membership"] = membership(real, synthetic, holdout)
    return {name: float(value) for name, value in scores.items()}


def membership(real: np.ndarray, synthetic: np.ndarray, holdout: np.ndarray) -> float:
    """AUC of telling training rows from held-out ones by how near the synthetic rows come to each."""
    count = min(len(holdout), probe_count(len(synthetic)) // 2)
    trained, unseen = (nearest(synthetic, some_rows(rows, count), 1)[0][:, 0] for rows in (real, holdout))
    return float(roc_auc_score(np.repeat([0, 1], [len(trained), len(unseen)]), np.append(trained, unseen)))


def probe_count(rows: int) -> int:
    return int(np.clip(PAIRS // rows, FEWEST_PROBES, PROBES))


def coverage(real: np.ndarray, other: np.ndarray) -> float:
    """The share of real rows with one of as many other rows inside their five-nearest-neighbour ball."""
    count = min(len(real), len(other), PROBES)
    real, other = some_rows(real, count), some_rows(other, count)
    radius = nearest(real, real, min(count, COVERAGE_NEIGHBOURS + 1))[0][:, -1]
    return float(np.mean(nearest(other, real, 1)[0][:, 0] <= radius))


def _isolation(real: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return nearest(real, real[rows], 2)[0][:, 1]


def nearest(reference: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    distances, indices = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(reference).kneighbors(queries)
    return distances.round(5), indices
