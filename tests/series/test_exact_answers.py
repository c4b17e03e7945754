"""On a VAR(1) process with a daily cycle beside it, every question has a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm

import sgm_jax


@pytest.fixture(scope="module")
def frame(var_process):
    times = pd.date_range("2022-01-01", periods=len(var_process[0]), freq="h", tz="Europe/Rome")
    return pd.DataFrame(var_process[0], columns=["a", "b"]).assign(
        time=times, year=times.year, weekday=times.day_name(), rush=times.hour == 8
    )


@pytest.fixture(scope="module")
def model(frame):
    return sgm_jax.fit_series(frame[::-1], time="time", window=16, steps=2000)


def test_ten_times_the_window_keeps_the_covariances_and_the_calendar(model, frame, var_process):
    _, transition, _, stationary = var_process
    rows = model.sample(60, length=160, seed=0)
    assert rows.columns.tolist() == ["sequence", *frame.columns] and rows.dtypes[1:].equals(frame.dtypes)
    assert (rows.groupby("sequence")["time"].diff().dropna() == pd.Timedelta(hours=1)).all()
    assert rows["time"].max() - rows["time"].min() > pd.Timedelta(days=400)
    assert (rows["weekday"] == rows["time"].dt.day_name()).all() and (rows["rush"] == (rows["time"].dt.hour == 8)).all()
    x = rows[["a", "b"]].to_numpy().reshape(60, 160, 2)
    for lag in (0, 1, 4):
        found = np.einsum("nti,ntj->ij", x[:, 80:], x[:, 80 - lag : 160 - lag]) / (60 * 80)
        np.testing.assert_allclose(found, np.linalg.matrix_power(transition, lag) @ stationary, rtol=0.2, atol=0.15)


def test_forecast_means_and_intervals(model, frame, var_process, assert_within_noise):
    rows, transition, noise, _ = var_process
    paths = model.forecast(frame, horizon=4, paths=1000, seed=0)
    assert paths["time"][0] == frame["time"].iloc[-1] + pd.Timedelta(hours=1) and paths["path"].nunique() == 1000
    bands = model.quantiles(paths, [0.05, 0.5, 0.95])[["a", "b"]].to_numpy().reshape(3, 4, 2)
    mean, covariance = rows[-1], np.zeros((2, 2))
    for step in range(4):
        mean, covariance = transition @ mean, transition @ covariance @ transition.T + noise
        # That of the outer quantiles of 1,000 paths, and of a mean that was fitted to the training rows.
        noise_in_deviations = np.hypot(np.sqrt(0.05 * 0.95 / 1000) / norm.pdf(1.645), np.sqrt(20 / len(rows)))
        in_deviations = (bands[:, step] - mean) / np.sqrt(np.diag(covariance))
        assert_within_noise(in_deviations, [[-1.645], [0], [1.645]], noise_in_deviations)


def test_calendar_columns_go_on_in_a_later_year(model, frame):
    late = frame.tail(30).assign(time=pd.date_range(end="2030-12-31 23:00", periods=30, freq="h", tz="Europe/Rome"))
    assert (model.forecast(late, horizon=2, paths=3)["year"] == 2031).all()


def test_a_gap_is_filled_from_both_of_its_ends(model, frame, var_process):
    rows, transition, noise, _ = var_process
    gaps, gappy = np.arange(10, 600, 5), frame.head(602).copy()
    gappy.loc[gaps, ["a", "b"]] = np.nan
    fills = model.impute(gappy, draws=16, seed=0)
    pd.testing.assert_frame_equal(fills[0].drop(gaps), gappy.drop(gaps))
    precision = np.linalg.inv(noise)
    covariance = np.linalg.inv(precision + transition.T @ precision @ transition)
    means = (rows[gaps - 1] @ transition.T @ precision + rows[gaps + 1] @ precision @ transition) @ covariance
    errors = np.array([filled.loc[gaps, ["a", "b"]] for filled in fills]) - means
    np.testing.assert_allclose(np.sqrt((errors**2).mean((0, 1))), np.sqrt(np.diag(covariance)), rtol=0.2)


def test_a_scenario_steers_the_other_channels(model, var_process):
    _, transition, noise, _ = var_process
    high, low = (model.sample(256, seed=0, given={"a": [level] * 12}) for level in (3.0, -3.0))
    # With a held still, b settles where the shocks (I - A) x that it takes to stay there are likeliest.
    cost = (np.eye(2) - transition).T @ np.linalg.inv(noise) @ (np.eye(2) - transition)
    effect = (high["b"] - low["b"]).to_numpy().reshape(-1, 12)[:, 5:].mean() / 2
    assert (high["a"] == 3).all() and effect == pytest.approx(-3 * cost[0, 1] / cost[1, 1], abs=0.2)
    assert model.sample(1, given={"time": "2022-06-01"})["time"][0] == pd.Timestamp("2022-06-01", tz="Europe/Rome")


def test_log_densities_of_steps(model, frame, var_process):
    rows, transition, noise, _ = var_process
    errors = model.log_prob(frame.head(300))[1:] - multivariate_normal(cov=noise).logpdf(
        rows[1:300] - rows[:299] @ transition.T
    )
    assert abs(errors.mean()) < 0.1 and errors.std() < 0.4
