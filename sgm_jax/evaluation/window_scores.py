"""Scores for synthetic windows, against every stride-1 window of one real series. docs/evaluation.md defines them."""

from collections.abc import Callable

import jax
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import euclidean_distances, roc_auc_score

from sgm_jax.evaluation.timegan import discriminative, predictive

COPYING_PROBES = 1000


def score_windows(real: np.ndarray, synthetic: np.ndarray, seeds: int = 5) -> dict[str, float]:
    """Both are shaped (count, time, channel), and `real` is in time order."""
    low, span = real.min((0, 1)), np.ptp(real, axis=(0, 1)) + 1e-7
    real, synthetic = (((windows - low) / span).astype(np.float32) for windows in (real, synthetic))
    keys = jax.random.split(jax.random.key(0), seeds)

    def over_seeds(score: Callable[..., jax.Array], keys: jax.Array) -> dict[str, float]:
        values = np.asarray(jax.jit(jax.vmap(score, (0, None, None)))(keys, real, synthetic))
        return {score.__name__: float(values.mean()), f"{score.__name__}_std": float(values.std())}

    return {
        **over_seeds(discriminative, keys),
        **over_seeds(predictive, keys[:3]),
        "texture": texture(real, synthetic),
        **copying(real, synthetic),
    }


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

    trees = HistGradientBoostingClassifier(learning_rate=0.3, max_iter=60, max_depth=4, l2_regularization=1, early_stopping=False)
    trees.fit(*dataset(real_train, fake_train[: len(real_train)]))
    features, labels = dataset(real_test, fake_test[-len(real_test) :])
    return float(roc_auc_score(labels, trees.decision_function(features)))


def copying(real: np.ndarray, synthetic: np.ndarray) -> dict[str, float]:
    """`novelty` and `copied`, from distances between windows' steps, so that a shifted copy is still a copy."""
    generator = np.random.default_rng(0)
    step_size = np.diff(real, axis=1).std((0, 1), dtype=float) + 1e-9

    def steps(windows: np.ndarray) -> np.ndarray:
        return (np.diff(windows, axis=1) / step_size).reshape(len(windows), -1)

    real_steps = steps(real)

    def to_real(queries: np.ndarray) -> np.ndarray:
        # Rounding lets identical windows tie at zero.
        return euclidean_distances(queries, real_steps).round(4)

    def to_other_periods(starts: np.ndarray) -> np.ndarray:
        apart = np.abs(np.subtract.outer(starts, np.arange(len(real)))) >= real.shape[1]
        return to_real(real_steps[starts]).min(1, where=apart, initial=np.inf)

    distances = to_real(steps(synthetic[generator.permutation(len(synthetic))[:COPYING_PROBES]]))
    usual = np.median(to_other_periods(generator.permutation(len(real))[:COPYING_PROBES]))
    return {
        "novelty": float(np.median(distances.min(1)) / usual) if 0 < usual < np.inf else float("nan"),
        "copied": float(np.mean(3 * distances.min(1) < to_other_periods(distances.argmin(1)))),
    }


def _step_features(windows: np.ndarray) -> np.ndarray:
    steps = np.diff(windows, axis=1)
    momentum = np.sum(steps[:, 1:] * steps[:, :-1], 1) / (np.sum(steps**2, 1) + 1e-11)
    return np.hstack([np.abs(steps).mean(1), np.abs(steps).max(1), momentum, steps.sum(1)])
