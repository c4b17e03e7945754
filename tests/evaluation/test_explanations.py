"""The report says what is wrong, and where."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.evaluation.page import render
from sgm_jax.evaluation.plots import plot_distributions

ROWS = 1200


def houses(seed):
    rng = np.random.default_rng(seed)
    garage, built = rng.choice(["none", "<b>attached", "detached"], ROWS), rng.integers(1900, 2010, ROWS)
    down, up = rng.integers(400, 1500, ROWS), rng.integers(1, 900, ROWS)
    price = (120.0 * (down + up) * rng.lognormal(0, 0.2, ROWS)).round()
    return pd.DataFrame(
        {
            "garage": garage,
            "garage_area": np.where(garage == "none", 0, rng.integers(150, 900, ROWS)),
            "built": built,
            "remodelled": np.where(rng.random(ROWS) < 0.5, built, rng.integers(built, 2011)),
            "sold": pd.Timestamp("2011") + pd.to_timedelta(rng.integers(0, 1500, ROWS), "D"),
            "down": down,
            "up": up,
            "area": down + up,
            "price": price,
            "dear": price > 170_000,
        }
    )


REAL, FRESH, HOLDOUT = houses(0), houses(1), houses(2)


@pytest.fixture(scope="module")
def spoilt():
    rows = FRESH.copy()
    rows.loc[rows.index[rows["garage"] == "none"][:120], "garage_area"] = 300
    rows.loc[:59, "area"] += 7
    rows["remodelled"] += 1
    return sgm_jax.evaluate(REAL, rows, HOLDOUT)


def test_broken_rules_are_listed_with_their_columns_and_shares(spoilt):
    worst = spoilt.broken_rules.head(2)
    assert worst["rule"].tolist() == ["never garage = none with such a value of garage_area", "area = down + up"]
    assert worst["columns"][1] == ("down", "up", "area") and worst["real"].tolist() == [0, 0]
    np.testing.assert_allclose(worst["synthetic"], [120 / ROWS, 60 / ROWS])
    assert 0.1 < spoilt.scores["impossible"] <= 0.16 and spoilt.scores["impossible_real"] < 0.01


def test_the_page_names_what_is_lost_and_what_leaks(spoilt):
    page = render(spoilt)
    assert re.search(r"remodelled = built in (49|5\d)% of real rows, and 0%", page)
    assert "area = down + up" in page and "<b>attached" not in page
    assert spoilt.leaking_column == "price" and "<b>price</b> all but gives that away" in page


def test_fresh_rows_break_nothing_and_nothing_is_blamed():
    report = sgm_jax.evaluate(REAL, FRESH, HOLDOUT, target="built")
    assert report.scores["impossible"] < 0.01 and not report.logic.lost
    assert report.telling_columns == [] and report.leaking_column is None


def test_the_columns_that_give_rows_away_are_named():
    shuffled = FRESH.assign(price=np.random.default_rng(0).permutation(FRESH["price"]))
    assert set(sgm_jax.evaluate(REAL, shuffled).telling_columns[:2]) == {"price", "dear"}


def test_membership_is_a_half_for_fresh_rows_and_near_one_for_jittered_copies(assert_within_noise):
    assert_within_noise(sgm_jax.evaluate(REAL, FRESH, HOLDOUT).scores["membership"], 0.5, (6 * ROWS) ** -0.5)
    assert sgm_jax.evaluate(REAL, REAL.assign(price=REAL["price"] + 500), HOLDOUT).scores["membership"] > 0.95


def test_no_axis_labels_overlap(spoilt):
    figure = plot_distributions(spoilt.comparison)
    figure.draw_without_rendering()
    for axes in figure.axes:
        low, high = axes.get_xlim()
        boxes = [
            label.get_window_extent() for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high
        ]
        assert len(boxes) > 1 and not any(first.overlaps(second) for first, second in itertools.pairwise(boxes))
