"""Gap fills and 24-step forecasts on the last fifth of a series, from a model of the rest, against the usual baselines.

The files are found under $SGM_JAX_DATA. bike_hour.csv is hour.csv of UCI's Bike Sharing data set.
"""

import os
import warnings
from pathlib import Path

import numpy as np
from study import bars, kept_model, start

import sgm_jax
from sgm_jax.experiments.datasets import DATASETS

HORIZON, ORIGINS, PATHS = 24, 120, 64
SERIES = {
    "air": (DATASETS["air"].file, {"time": ["Date", "Time"], "missing": -200}, None),
    "etth": (DATASETS["etth"].file, {"time": "date"}, None),
    "bike": ("bike_hour.csv", {"time": ["dteday", "hr"]}, ["temp", "hum", "windspeed", "casual", "registered", "cnt"]),
}


def series(name):
    """The rows, where their last fifth begins, and the channels to score."""
    file, _, channels = SERIES[name]
    frame = sgm_jax.read(next(Path(os.environ["SGM_JAX_DATA"]).rglob(file)))
    return frame, int(0.8 * len(frame)), channels or list(frame.select_dtypes("number"))


def model_of(name):
    frame, split, _ = series(name)
    return kept_model(f"{name}-start", lambda: sgm_jax.fit_series(frame[:split], **SERIES[name][1]))


def gap_fills(name, method):
    """Whole rows are hidden in gaps of 1 to 12 steps. Error is the mean over channels of RMSE in deviations."""
    frame, split, channels = series(name)
    truth = frame[split:].reset_index(drop=True)
    truth[channels] = truth[channels].mask(truth[channels] == -200)
    rows = np.arange(len(truth))
    hidden = (rows % 37 >= 24) & (rows % 37 < 25 + rows // 37 % 12) & (rows < len(rows) - 1)
    gappy = truth.copy()
    gappy.loc[hidden, channels] = np.nan
    guess = model_of(name).impute(gappy, best=True, seed=0) if method == "sgm_jax" else gappy[channels].interpolate()
    errors = ((guess[channels] - truth[channels])[hidden].astype(float) ** 2).mean() ** 0.5
    return {"error": (errors / truth[channels].std()).mean()}


def seasonal_naive(past):
    """Yesterday, plus the errors that this forecast made on earlier days."""
    days = past[-(PATHS + 1) * 24 :].reshape(PATHS + 1, 24, -1)
    return days[-1] + np.diff(days, axis=0)


def smoothing(past):
    """Additive Holt-Winters with a daily season, fitted to the last two weeks."""
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    def paths(channel):
        fitted = ExponentialSmoothing(channel, seasonal="add", seasonal_periods=24).fit(use_brute=False)
        return fitted.simulate(HORIZON, repetitions=PATHS, anchor="end", random_errors="bootstrap").T

    return np.stack([paths(channel) for channel in past[-14 * 24 :].T], -1)


def forecasts(name, method):
    """CRPS in each channel's deviations, and the coverage of the central 90%, from evenly spread origins."""
    frame, split, channels = series(name)
    values, model = frame[channels].to_numpy(float), method == "sgm_jax" and model_of(name)

    def forecast(origin):
        if not model:
            return {"seasonal naive": seasonal_naive, "smoothing": smoothing}[method](values[:origin])
        drawn = model.forecast(frame[origin - 28 * 24 : origin], horizon=HORIZON, paths=PATHS, seed=int(origin))
        return drawn[channels].to_numpy(float).reshape(PATHS, HORIZON, -1)

    np.random.seed(0)
    origins = np.linspace(split, len(frame) - HORIZON, ORIGINS).astype(int)
    truth, paths = values[origins[:, None] + np.arange(HORIZON)], np.stack([forecast(origin) for origin in origins], 1)
    crps = np.abs(paths - truth).mean(0) - np.abs(paths - np.roll(paths, 1, 0)).mean(0) / 2
    low, high = np.quantile(paths, [0.05, 0.95], axis=0, method="weibull")
    return {"CRPS": (crps / values.std(0)).mean(), "coverage": ((low <= truth) & (truth <= high)).mean()}


def main():
    study = start(__doc__, quick=False)
    warnings.simplefilter("ignore")
    for name in ("air", "etth"):
        for method in ("sgm_jax", "interpolation"):
            study.measure({"task": "gaps", "data": name, "method": method}, gap_fills, name, method)
    for name in ("bike", "etth"):
        for method in ("sgm_jax", "seasonal naive", "smoothing"):
            study.measure({"task": "forecast", "data": name, "method": method}, forecasts, name, method)
    study.finish(lambda results, figure: bars(results, figure, "data", "method", ["error", "CRPS", "coverage"]))


if __name__ == "__main__":
    main()
