"""How faithful and how useful a synthetic table is. docs/evaluation.md defines each score."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, r2_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from sgm_jax.evaluation.comparison import Comparison
from sgm_jax.evaluation.trees import boosted_trees

MAX_ROWS = 50_000
MAX_PAIRS = 2000
MAX_CLASSES = 20
_BINS = 10


def some_rows(table: np.ndarray, count: int = MAX_ROWS) -> np.ndarray:
    return table[np.random.default_rng(0).permutation(len(table))[:count]]


def detection(real: np.ndarray, other: np.ndarray) -> float:
    """2 - 2 AUC of trees that tell equally many rows of each apart: 1 if they can't, 0 if they always can."""
    count = min(len(real), len(other), MAX_ROWS)
    rows, labels = np.vstack([some_rows(real, count), some_rows(other, count)]), np.repeat([0, 1], count)
    auc = cross_val_score(boosted_trees(), rows, labels, cv=StratifiedKFold(3), scoring="roc_auc").mean()
    return float(2 - 2 * max(auc, 0.5))


def distance(real: np.ndarray, other: np.ndarray, category: bool = False) -> float:
    """Total variation between categories, or Kolmogorov-Smirnov between numbers. Missing counts as a value."""
    levels, codes = np.unique(np.concatenate([real, other]), return_inverse=True)
    ours, theirs = (
        np.bincount(part, minlength=len(levels)) / max(1, len(part)) for part in np.split(codes, [len(real)])
    )
    return float(np.abs(ours - theirs).sum() / 2 if category else np.abs((ours - theirs).cumsum()).max(initial=0))


def shape_errors(comparison: Comparison, other: np.ndarray) -> np.ndarray:
    """For each column, in percent."""
    pairs = enumerate(zip(comparison.real.T, other.T, strict=True))
    return 100 * np.array([distance(ours, theirs, comparison.is_category(index)) for index, (ours, theirs) in pairs])


def pair_error(comparison: Comparison, other: np.ndarray) -> float:
    """The mean over column pairs, in percent: half the gap in correlation, or with a category, total variation."""
    real, other = some_rows(comparison.real), some_rows(other)
    gaps = np.abs(correlations(real) - correlations(other)) / 2
    binned = [
        _binned(*pair, comparison.is_category(index)) for index, pair in enumerate(zip(real.T, other.T, strict=True))
    ]

    def error(first: int, second: int) -> float:
        if not (comparison.is_category(first) or comparison.is_category(second)):
            return gaps[first, second]
        cells = binned[first] * (binned[second].max() + 1) + binned[second]
        return distance(cells[: len(real)], cells[len(real) :], category=True)

    pairs = some_rows(np.array(list(combinations(range(real.shape[1]), 2))), MAX_PAIRS)
    return 100 * float(np.mean([error(*pair) for pair in pairs])) if len(pairs) else float("nan")


def correlations(table: np.ndarray) -> np.ndarray:
    return pd.DataFrame(table).corr().fillna(0).to_numpy()


def usefulness(comparison: Comparison, target: int) -> dict[str, float]:
    """Trees learn the target from the synthetic rows (or, for `_real`, the real ones) and are scored on the holdout."""
    if comparison.holdout is None or len(comparison.columns) < 2:
        return {}
    tables = comparison.real, comparison.synthetic, comparison.holdout
    real, synthetic, (features, truth) = (
        (some_rows(points[known]), some_rows(table[known, target]))
        for points, table in zip(comparison.points(without=target), tables, strict=True)
        for known in [~np.isnan(table[:, target])]
    )
    classes = np.unique(real[1])
    regression = not comparison.is_category(target) and len(classes) > 2
    if len(np.unique(truth)) < 2 or (not regression and len(classes) > MAX_CLASSES):
        return {}
    scores = {}
    for suffix, (rows, answers) in {"": synthetic, "_real": real}.items():
        if len(answers) == 0:
            continue
        if regression:
            scores[f"r2{suffix}"] = r2_score(truth, boosted_trees(regression=True).fit(rows, answers).predict(features))
        else:
            scores |= {name + suffix: value for name, value in _classify(rows, answers, features, truth).items()}
    return {name: float(value) for name, value in scores.items()}


def _classify(rows: np.ndarray, answers: np.ndarray, features: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    classes, counts = np.unique(truth, return_counts=True)
    taught = np.where(np.isin(answers, classes), np.searchsorted(classes, answers), -1)
    trees, actual = boosted_trees().fit(rows, taught), np.searchsorted(classes, truth)
    chances = dict(zip(trees.classes_, trees.predict_proba(features).T, strict=False))
    # With two classes, F1 is the rarer one's. With more, both scores are means over the classes.
    scored = [counts.argmin()] if len(classes) == 2 else range(len(classes))
    return {
        "auroc": np.mean([roc_auc_score(actual == k, chances.get(k, np.zeros(len(truth)))) for k in scored]),
        "f1": f1_score(actual, trees.predict(features), labels=list(scored), average="macro", zero_division=0),
    }


def _binned(real: np.ndarray, other: np.ndarray, category: bool) -> np.ndarray:
    both = np.concatenate([real, other])
    if category:
        return np.unique(both, return_inverse=True)[1]
    edges = np.nanquantile(real, np.arange(1, _BINS) / _BINS)
    return np.where(np.isnan(both), _BINS, np.searchsorted(edges, both))
