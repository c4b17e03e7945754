"""Scores for synthetic windows, against every stride-1 window of one real series. docs/evaluation.md defines them."""

from collections.abc import Callable

import jax
import numpy as np
from sklearn.metrics import euclidean_distances, roc_auc_score

from sgm_jax.evaluation.timegan import discriminative, predictive
from sgm_jax.evaluation.trees import boosted_trees

COPYING_PROBES = 1000
_AT_ONCE = 5000


def score_windows(real: np.ndarray, synthetic: np.ndarray, seeds: int = 5) -> dict[str, float]:
    """Both are shaped (count, time, channel), and `real` is in time order."""
    real, synthetic = _scaled(real, synthetic)
    return {
        **timegan_scores(real, synthetic, seeds, min(3, seeds)),
        "texture": texture(real, synthetic),
        **copying(real.__getitem__, np.arange(len(real)), synthetic),
    }


def timegan_scores(real: np.ndarray, synthetic: np.ndarray, seeds: int, predictive_seeds: int) -> dict[str, float]:
    """The discriminative and predictive scores' means and deviations over their seeds."""
    keys, scores = jax.random.split(jax.random.key(0), seeds), dict[str, float]()
    wanted = {discriminative: keys, predictive: keys[:predictive_seeds]} if predictive_seeds else {discriminative: keys}
    for score, score_keys in wanted.items():
        values = np.asarray(jax.jit(jax.vmap(score, (0, None, None)))(score_keys, *_scaled(real, synthetic)))
        scores |= {score.__name__: float(values.mean()), f"{score.__name__}_std": float(values.std())}
    return scores


def _scaled(real: np.ndarray, synthetic: np.ndarray) -> list[np.ndarray]:
    low, span = real.min((0, 1)), np.ptp(real, axis=(0, 1)) + 1e-7
    return [((windows - low) / span).astype(np.float32) for windows in (real, synthetic)]


def texture(real: np.ndarray, synthetic: np.ndarray) -> float:
    """AUC of boosted trees that see only the sizes and momentum of each window's steps. NaN for a short series."""
    window = real.shape[1]
    # Every fourth block tests. The windows that run into the next block are left out, so no row is on both sides.
    block, place = np.divmod(np.arange(len(real)), 10 * window)
    tests, whole = block % 4 == 1, place < 9 * window
    real_train, real_test = real[whole & ~tests], real[whole & tests]
    if len(real_test) == 0 or len(synthetic) < 2:
        return float("nan")
    fake_train, fake_test = np.split(synthetic, [int(len(synthetic) * len(real_train) / whole.sum())])

    def dataset(*sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.vstack([_step_features(side) for side in sides]), np.repeat([0, 1], [len(side) for side in sides])

    trees = boosted_trees(trees=60, depth=4)
    trees.fit(*dataset(real_train, fake_train[: len(real_train)]))
    features, labels = dataset(real_test, fake_test[-len(real_test) :])
    return float(roc_auc_score(labels, trees.decision_function(features)))


def copying(cut: Callable[[np.ndarray], np.ndarray], places: np.ndarray, synthetic: np.ndarray) -> dict[str, float]:
    """`novelty` and `copied`, from distances between windows' steps, so that a shifted copy is still a copy.

    The real windows lie at `places`, and `cut` gives those with the indices asked for.
    """
    generator, window = np.random.default_rng(0), synthetic.shape[1]
    step_size = np.diff(cut(generator.permutation(len(places))[:_AT_ONCE]), axis=1).std((0, 1), dtype=float) + 1e-9

    def steps(windows: np.ndarray) -> np.ndarray:
        return (np.diff(windows, axis=1) / step_size).reshape(len(windows), -1)

    def nearest(queries: np.ndarray, own_places: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The distance to, and index of, the nearest real window that doesn't overlap the query."""
        least, which = np.full(len(queries), np.inf), np.zeros(len(queries), int)
        for chunk in np.array_split(np.arange(len(places)), -(-len(places) // _AT_ONCE)):
            # Rounding lets identical windows tie at zero.
            distances = euclidean_distances(steps(queries), steps(cut(chunk))).round(4)
            if own_places is not None:
                distances[np.abs(own_places[:, None] - places[chunk]) < window] = np.inf
            which = np.where(distances.min(1) < least, chunk[distances.argmin(1)], which)
            least = np.minimum(least, distances.min(1))
        return least, which

    def isolation(indices: np.ndarray) -> np.ndarray:
        return nearest(cut(indices), places[indices])[0]

    distances, neighbours = nearest(synthetic[generator.permutation(len(synthetic))[:COPYING_PROBES]])
    usual = np.median(isolation(generator.permutation(len(places))[:COPYING_PROBES]))
    return {
        "novelty": float(np.median(distances) / usual) if 0 < usual < np.inf else float("nan"),
        "copied": float(np.mean(3 * distances < isolation(neighbours))),
    }


def _step_features(windows: np.ndarray) -> np.ndarray:
    steps = np.diff(windows, axis=1)
    momentum = np.sum(steps[:, 1:] * steps[:, :-1], 1) / (np.sum(steps**2, 1) + 1e-11)
    return np.hstack([np.abs(steps).mean(1), np.abs(steps).max(1), momentum, steps.sum(1)])
