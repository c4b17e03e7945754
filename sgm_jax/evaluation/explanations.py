"""Why a table scores as it does: the columns that give it away, and any that give its target away."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sgm_jax.data.columns.names import Scalar
from sgm_jax.evaluation.comparison import Comparison
from sgm_jax.evaluation.points import as_points
from sgm_jax.evaluation.table_scores import some_rows
from sgm_jax.evaluation.trees import boosted_trees

MOST_NAMED = 5
_TRAINED_ROWS, _TESTED_ROWS = 10_000, 1000
_SMALLEST_DROP = 0.01
LEAKING = 0.8
"""The share of the target's variation that one other column must explain."""
_BINS = 32


def telling_columns(comparison: Comparison) -> list[Scalar]:
    """Those whose shuffling costs the classifier most of its AUC on rows that it hasn't seen."""
    count = min(len(comparison.real), len(comparison.synthetic), _TRAINED_ROWS)
    rows = np.vstack([some_rows(comparison.real, count), some_rows(comparison.synthetic, count)])
    labels, generator = np.repeat([0, 1], count), np.random.default_rng(0)
    tested = np.tile(np.arange(count) < min(count // 3, _TESTED_ROWS), 2)
    blocks = [
        as_points([cells[:, None]], [category])[0]
        for cells, category in zip(rows.T, comparison.categories, strict=True)
    ]
    points, stops = np.hstack(blocks), np.cumsum([block.shape[1] for block in blocks])
    trees = boosted_trees().fit(points[~tested], labels[~tested])

    def auc(features: np.ndarray) -> float:
        return float(roc_auc_score(labels[tested], trees.decision_function(features)))

    whole, drops = auc(points[tested]), {}
    for column, block, stop in zip(comparison.columns, blocks, stops, strict=True):
        shuffled = points[tested]
        shuffled[:, stop - block.shape[1] : stop] = generator.permutation(block[tested])
        drops[column.name] = whole - auc(shuffled)
    ranked = sorted(drops, key=lambda name: -drops[name])[:MOST_NAMED]
    return [name for name in ranked if drops[name] > _SMALLEST_DROP]


def leaking_column(comparison: Comparison, target: int) -> Scalar | None:
    """The column that alone all but settles the target in the real rows, so that predicting it proves nothing."""
    rows = some_rows(comparison.real[~np.isnan(comparison.real[:, target])], _TRAINED_ROWS)
    answers = as_points([rows[:, [target]]], [comparison.is_category(target)])[0]
    variation, explained = np.sum(answers.var(0)) if len(rows) > 1 else 0, {}
    for index, column in enumerate(comparison.columns):
        if index != target and variation:
            errors = answers - _mean_of_the_others(answers, _groups(rows[:, index], comparison.is_category(index)))
            explained[column.name] = 1 - np.sum(np.mean(errors**2, 0)) / variation
    return max((name for name in explained if explained[name] > LEAKING), key=explained.__getitem__, default=None)


def _groups(cells: np.ndarray, category: bool) -> np.ndarray:
    if category:
        return np.unique(cells, return_inverse=True)[1]
    ranks = pd.Series(cells).rank(method="min", pct=True).to_numpy()
    return np.nan_to_num(np.ceil(_BINS * ranks)).astype(int)


def _mean_of_the_others(answers: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """In each row's group, with the overall mean standing in for the row itself."""
    sums = pd.DataFrame(answers).groupby(groups).transform("sum").to_numpy()
    return (sums - answers + answers.mean(0, keepdims=True)) / np.bincount(groups)[groups, None]
