"""Imputation, forecasts and conditional samples against the usual baselines, on rows that the model never saw.

    python benchmarks/questions.py STUDY DATA_SET [--out runs/questions]

Fitted models are kept in the output folder, and a later run reuses them.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import sgm_jax
from sgm_jax.cli.shell import use_compilation_cache
from sgm_jax.data.datasets import DATASETS, load_split

TEST_ROWS, HORIZON, ORIGINS, PATHS = 2000, 24, 40, 64
SERIES = {
    "air": (DATASETS["air"].file, {"time": ["Date", "Time"], "missing": -200}, None),
    "etth": (DATASETS["etth"].file, {"time": "date"}, None),
    "bike": ("bike_hour.csv", {"time": ["dteday", "hr"]}, ["temp", "hum", "windspeed", "casual", "registered", "cnt"]),
}


def fitted(folder, fit):
    if not folder.exists():
        fit().save(folder)
    return sgm_jax.load(folder)


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def table_imputation(name, out):
    """A fifth of the cells are hidden. Error is the mean over columns of RMSE in deviations, or of the share wrong."""
    training, test = load_split(name)
    test = test.head(TEST_ROWS).reset_index(drop=True)
    hidden = pd.DataFrame(np.random.default_rng(0).random(test.shape) < 0.2, columns=test.columns)
    numbers = training.select_dtypes("number").columns
    levels = {column: pd.Index(training[column].unique()) for column in training.columns.difference(numbers)}
    mean, deviation = training[numbers].mean(), training[numbers].std()

    def encoded(frame, hidden):
        blocks = [((frame[numbers] - mean) / deviation).mask(hidden[numbers].to_numpy()).to_numpy(float)]
        for column, known in levels.items():
            one_hot = np.eye(len(known))[known.get_indexer(frame[column])]
            blocks.append(np.where(hidden[[column]], np.nan, one_hot))
        return np.hstack(blocks)

    def decoded(matrix):
        first, *blocks = np.split(matrix, np.cumsum([len(numbers), *map(len, levels.values())])[:-1], axis=1)
        labels = {column: known[block.argmax(1)] for (column, known), block in zip(levels.items(), blocks, strict=True)}
        return (pd.DataFrame(first, columns=numbers) * deviation + mean).assign(**labels)

    def error(guess):
        rmse = ((guess[numbers] - test[numbers]) / deviation).pow(2).where(hidden).mean() ** 0.5
        return float(np.mean([*rmse, *((guess[c] != test[c])[hidden[c]].mean() for c in levels)]))

    def forests():
        """MissForest's scheme: each column in turn from all the others, for three rounds."""
        filled = np.where(np.isnan(gappy), whole.mean(0), gappy)
        for group, forest in [*zip(groups, trees, strict=True)] * 3:
            rows = np.isnan(gappy[:, group[0]])
            filled[np.ix_(rows, group)] = forest.predict(np.delete(filled[rows], group, 1)).reshape(rows.sum(), -1)
        return filled

    whole, gappy = encoded(training, training.isna()), encoded(test, hidden)
    groups = np.split(np.arange(whole.shape[1]), np.cumsum([*[1] * len(numbers), *map(len, levels.values())])[:-1])
    forest = {"n_estimators": 50, "max_features": "sqrt", "min_samples_leaf": 3, "n_jobs": -1, "random_state": 0}
    trees, fitting = timed(
        lambda: [RandomForestRegressor(**forest).fit(np.delete(whole, g, 1), whole[:, g].squeeze()) for g in groups]
    )
    model = fitted(out / f"{name}.model", lambda: sgm_jax.fit_table(training))
    model.impute(test.mask(hidden).head(5))
    iterative = IterativeImputer(max_iter=3, random_state=0).fit(whole[:5000])
    methods = {
        "sgm_jax": lambda: model.impute(test.mask(hidden), best=True, seed=0),
        "IterativeImputer": lambda: decoded(iterative.transform(gappy)),
        "KNNImputer": lambda: decoded(KNNImputer().fit(whole).transform(gappy)),
        "random forests": lambda: decoded(forests()),
    }
    results = {method: timed(impute) for method, impute in methods.items()}
    scores = {method: {"error": error(guess), "seconds": seconds} for method, (guess, seconds) in results.items()}
    scores["random forests"]["seconds to fit"] = fitting
    return scores


def rare_class(name, out):
    """Detection of rows given the rarer class, beside that of as many unconditional rows."""
    training, _ = load_split(name)
    model, label = fitted(out / f"{name}.model", lambda: sgm_jax.fit_table(training)), training.columns[-1]
    real = training[training[label] == training[label].value_counts().idxmin()]
    pairs = {
        "given": (real, model.sample(len(real), seed=0, given={label: real[label].iloc[0]})),
        "unconditional": (training.head(len(real)), model.sample(len(real), seed=0)),
    }
    return {sort: {"detection": sgm_jax.evaluate(*pair).scores["detection"]} for sort, pair in pairs.items()}


def series_model(name, out):
    """The series, where its last fifth begins, a model of the rest, and the channels to score."""
    file, options, channels = SERIES[name]
    frame = sgm_jax.read(next(Path(os.environ["SGM_JAX_DATA"]).rglob(file)))
    split = int(0.8 * len(frame))
    model = fitted(out / f"{name}.model", lambda: sgm_jax.fit_series(frame[:split], **options))
    return frame, split, model, channels or list(frame.select_dtypes("number"))


def series_imputation(name, out):
    """Whole rows are hidden in gaps of 1 to 12 steps. Error is the mean over channels of RMSE in deviations."""
    frame, split, model, channels = series_model(name, out)
    truth = frame[split:].reset_index(drop=True)
    truth[channels] = truth[channels].mask(truth[channels] == -200)
    rows = np.arange(len(truth))
    hidden = (rows % 36 >= 23) & (rows % 36 < 24 + rows // 36 % 12) & (rows < len(rows) - 1)
    gappy = truth.copy()
    gappy.loc[hidden, channels] = np.nan
    guesses = {"sgm_jax": model.impute(gappy, best=True, seed=0), "interpolation": gappy[channels].interpolate()}
    return {
        method: {
            "error": float(
                (((guess[channels] - truth[channels])[hidden] ** 2).mean() ** 0.5 / truth[channels].std()).mean()
            )
        }
        for method, guess in guesses.items()
    }


def forecasts(name, out):
    """CRPS in each channel's deviations, and the coverage of the central 90%, from evenly spread origins."""
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    frame, split, model, channels = series_model(name, out)
    values = frame[channels].to_numpy(float)

    def ours(origin):
        paths = model.forecast(frame[origin - 200 : origin], horizon=HORIZON, paths=PATHS, seed=int(origin))
        return paths[channels].to_numpy(float).reshape(PATHS, HORIZON, -1)

    def seasonal_naive(origin):
        """Yesterday, plus the errors that this forecast made on earlier days."""
        days = values[origin - (PATHS + 1) * 24 : origin].reshape(-1, 24, len(channels))
        return days[-1] + np.diff(days, axis=0)

    def smoothing(origin):
        fits = (
            ExponentialSmoothing(past, seasonal="add", seasonal_periods=24).fit(use_brute=False)
            for past in values[origin - 14 * 24 : origin].T
        )
        return np.stack(
            [fit.simulate(HORIZON, repetitions=PATHS, anchor="end", random_errors="bootstrap").T for fit in fits], -1
        )

    origins = np.linspace(split, len(frame) - HORIZON, ORIGINS).astype(int)
    truth, scores = values[origins[:, None] + np.arange(HORIZON)], {}
    for method, forecast in {"sgm_jax": ours, "seasonal naive": seasonal_naive, "smoothing": smoothing}.items():
        paths = np.stack([forecast(origin) for origin in origins], 1)
        crps = np.abs(paths - truth).mean(0) - np.abs(paths - np.roll(paths, 1, 0)).mean(0) / 2
        low, high = np.quantile(paths, [0.05, 0.95], axis=0, method="weibull")
        scores[method] = {
            "CRPS": float((crps / values.std(0)).mean()),
            "coverage": float(((low <= truth) & (truth <= high)).mean()),
        }
    return scores


def main():
    studies = {study.__name__: study for study in (table_imputation, rare_class, series_imputation, forecasts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("data_set")
    parser.add_argument("--out", type=Path, default=Path("runs/questions"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    use_compilation_cache()
    np.random.seed(0)
    scores = studies[options.study](options.data_set, options.out)
    (options.out / f"{options.study}-{options.data_set}.json").write_text(json.dumps(scores, indent=1))
    print(pd.DataFrame(scores).T.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
