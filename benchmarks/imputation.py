"""Best guesses for a fifth of the cells of rows that were never seen, against scikit-learn's imputers and forests.

Error is the mean over columns of the root mean square error in deviations or, for a category, of the share wrong.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from study import bars, default_table_model, start, timed

from sgm_jax.experiments.datasets import load_split

TEST_ROWS, HIDDEN, ROUNDS = 2000, 0.2, 10


@dataclass(frozen=True)
class Encoding:
    """Standardised numbers and one-hot categories, for the baselines."""

    numbers: pd.DataFrame
    levels: dict

    @property
    def groups(self):
        sizes = [1] * self.numbers.shape[1] + [len(known) for known in self.levels.values()]
        return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])

    def encode(self, frame):
        blocks = [((frame[self.numbers.columns] - self.numbers.mean()) / self.numbers.std()).to_numpy(float)]
        for name, known in self.levels.items():
            blocks.append(np.where(frame[[name]].isna(), np.nan, np.eye(len(known))[known.get_indexer(frame[name])]))
        return np.hstack(blocks)

    def decode(self, matrix):
        count = self.numbers.shape[1]
        pairs = zip(self.levels.items(), self.groups[count:], strict=True)
        labels = {name: known[matrix[:, group].argmax(1)] for (name, known), group in pairs}
        numbers = pd.DataFrame(matrix[:, :count], columns=self.numbers.columns)
        return (numbers * self.numbers.std() + self.numbers.mean()).assign(**labels)


def iterative(whole, groups):
    return IterativeImputer(max_iter=ROUNDS, random_state=0).fit(whole).transform


def neighbours(whole, groups):
    return KNNImputer().fit(whole).transform


def forests(whole, groups):
    """MissForest's scheme: each column in turn from all the others. The forests learn from complete rows."""
    settings = {"max_features": "sqrt", "min_samples_leaf": 3, "n_jobs": -1, "random_state": 0}
    trees = [RandomForestRegressor(**settings).fit(np.delete(whole, g, 1), whole[:, g].squeeze()) for g in groups]

    def transform(gappy):
        filled = np.where(np.isnan(gappy), whole.mean(0), gappy)
        for group, forest in [*zip(groups, trees, strict=True)] * ROUNDS:
            rows = np.isnan(gappy[:, group[0]])
            filled[np.ix_(rows, group)] = forest.predict(np.delete(filled[rows], group, 1)).reshape(rows.sum(), -1)
        return filled

    return transform


BASELINES = {"IterativeImputer": iterative, "KNNImputer": neighbours, "random forests": forests}


def run(name, method):
    training, test = load_split(name)
    test, numbers = test.head(TEST_ROWS).reset_index(drop=True), training.select_dtypes("number")
    gappy = test.mask(np.random.default_rng(0).random(test.shape) < HIDDEN)
    coding = Encoding(
        numbers, {c: pd.Index(training[c].unique()) for c in training.columns.difference(numbers.columns)}
    )
    if method in BASELINES:
        transform = BASELINES[method](coding.encode(training), coding.groups)
        guess, seconds = timed(lambda: coding.decode(transform(coding.encode(gappy))))
    else:
        model = default_table_model(name)
        model.impute(gappy.head(5), best=True)
        guess, seconds = timed(model.impute, gappy, best=True, seed=0)
    squares = ((guess[numbers.columns] - test[numbers.columns]) / numbers.std()).astype(float) ** 2
    wrong = [(guess[c] != test[c])[gappy[c].isna()].mean() for c in coding.levels]
    return {"error": np.mean([*squares.where(gappy.isna()).mean() ** 0.5, *wrong]), "seconds": seconds}


def main():
    study = start(__doc__, quick=False)
    warnings.simplefilter("ignore")
    for name in ("adult", "magic", "shoppers"):
        for method in ("sgm_jax", *BASELINES):
            study.measure({"data": name, "method": method}, run, name, method)
    study.finish(lambda results, figure: bars(results, figure, "data", "method", ["error", "seconds"]))


if __name__ == "__main__":
    main()
