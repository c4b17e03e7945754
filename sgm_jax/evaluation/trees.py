"""The boosted trees behind several scores, set like XGBoost's defaults so that figures compare with published ones."""

from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def boosted_trees(*, regression: bool = False, trees: int = 100, depth: int = 6) -> Any:
    return (HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier)(
        learning_rate=0.3,
        max_iter=trees,
        max_depth=depth,
        max_leaf_nodes=None,
        min_samples_leaf=5,
        l2_regularization=1,
        early_stopping=False,
        random_state=0,
    )
