"""A panel of daily readings through every command."""

import contextlib
import io

import numpy as np
import pandas as pd
import pytest

from sgm_jax.cli.app import main

METERS, DAYS, NOISE, WEEKEND = 40, 42, 1.0, 10
SERIES = "--time day --entity meter"


def run(line):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(line.split()) == 0
    return printed.getvalue()


def usual_use(frame):
    return 20 + WEEKEND * (pd.to_datetime(frame["day"]).dt.day_of_week >= 5) + 15 * (frame["tariff"] == "business")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    rng = np.random.default_rng(0)
    meter = np.repeat(np.arange(METERS), DAYS)
    frame = pd.DataFrame({"meter": [f"M-{k:03d}" for k in meter], "tariff": np.where(meter % 2, "home", "business")})
    frame["day"] = np.tile(pd.date_range("2024-01-01", periods=DAYS), METERS)
    frame["use"] = rng.normal(usual_use(frame), NOISE).round(2)
    with contextlib.chdir(tmp_path_factory.mktemp("series")):
        frame.to_csv("real.csv", index=False)
        run(f"fit real.csv {SERIES} --steps 500 --out model --holdout-out held.csv")
        yield frame


def test_inspect(real):
    printed = run(f"inspect real.csv {SERIES}")
    assert "Entities: 40, of 42 to 42 rows" in printed and "every 1 days" in printed and "2 levels; static" in printed


def test_fit_holds_out_whole_entities(real):
    assert pd.read_csv("held.csv").groupby("meter").size().tolist() == [DAYS] * 4


def test_sample_and_report(real):
    # With as few meters as the real ones, chance alone would often upset the tariffs' shares.
    run("sample model --n 200 --seed 0 --out new.csv")
    rows = pd.read_csv("new.csv")
    assert rows.groupby("meter").size().tolist() == [DAYS] * 200 and not rows["meter"].isin(real["meter"]).any()
    assert np.median(np.abs(rows["use"] - usual_use(rows))) < WEEKEND / 5
    printed = run(f"report real.csv new.csv {SERIES} --holdout held.csv --out report.html")
    assert "Fidelity: Close" in printed and "No copies found" in printed


def test_sample_given_a_static_column_and_a_length(real):
    run("sample model --n 3 --length 10 --given tariff=home --given day=2024-01-06 --seed 0 --out homes.csv")
    rows = pd.read_csv("homes.csv")
    assert len(rows) == 30 and set(rows["tariff"]) == {"home"} and set(rows["day"][::10]) == {"2024-01-06"}


def test_forecast(real):
    run("forecast model held.csv --horizon 7 --quantile 0.5 --seed 0 --out median.csv --chart fan.png")
    median = pd.read_csv("median.csv").merge(real[["meter", "tariff"]].drop_duplicates())
    assert len(median) == 4 * 7 and median["day"].min() == "2024-02-12"
    assert np.abs(median["use"] - usual_use(median)).mean() < WEEKEND / 5


def test_impute(real):
    gappy = real.head(4 * DAYS).assign(use=real["use"].mask(real.index % 5 == 3))
    gappy.to_csv("gappy.csv", index=False)
    run("impute model gappy.csv --best --seed 0 --out filled.csv")
    filled, gaps = pd.read_csv("filled.csv"), gappy["use"].isna()
    assert filled["use"][~gaps].equals(gappy["use"][~gaps])
    assert np.abs(filled["use"] - usual_use(filled))[gaps].mean() < WEEKEND / 5


def test_log_prob_finds_a_weekend_reading_on_a_weekday(real):
    odd = real.head(2 * DAYS).copy()
    odd.loc[DAYS + 16, "use"] += WEEKEND
    odd.to_csv("odd.csv", index=False)
    run("log-prob model odd.csv --out scored.csv")
    assert pd.read_csv("scored.csv")["log_prob"].idxmin() == DAYS + 16
