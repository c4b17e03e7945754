import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sgm_jax import InputError
from sgm_jax.data.codec.decoding import detokenise
from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.fitting import fit_codec
from sgm_jax.data.codec.marginal import fit_marginal
from sgm_jax.privacy.owners import Owners

N = 300
RNG = np.random.default_rng(0)
DAYS = pd.Timestamp("2023-01-02") + pd.to_timedelta(RNG.integers(0, 40, N) * 7, "D")
CHOICE = RNG.integers(0, 3, N)
COLUMNS = {
    "floats": RNG.integers(0, 40, N) / 4,
    "float32": (RNG.integers(0, 30, N) / 10).astype("float32"),
    "uint8": RNG.integers(0, 30, N).astype("uint8"),
    "nullable": pd.array(np.where(CHOICE, CHOICE, None), "Int32"),
    "bool": CHOICE > 0,
    "boolean": pd.array(np.where(CHOICE, CHOICE > 1, None), "boolean"),
    "text": np.array(["None", "NA", "é"])[CHOICE],
    "object": pd.Series(np.array(["a", "b", np.nan], object)[CHOICE], dtype=object),
    "ordered": pd.Categorical.from_codes(CHOICE, ["low", "mid", "high"], ordered=True),
    "bins": pd.cut(CHOICE, [-np.inf, 0.5, 1, 2]),
    "whole bins": pd.cut(CHOICE, [0, 1, 2, 3], right=False),
    "decimal": [Decimal(int(k)) / 4 for k in CHOICE],
    "days": DAYS,
    "zoned": (DAYS + pd.Timedelta(hours=9)).tz_localize("Europe/Rome"),
    "month ends": DAYS + pd.offsets.MonthEnd(0),
    "date objects": DAYS.date,
    "written dates": DAYS.strftime("%d/%m/%Y"),
    "times": [datetime.time(8 + int(k), 30) for k in CHOICE],
    "periods": DAYS.to_period("M"),
    "durations": pd.to_timedelta(CHOICE * 90, "s"),
    "constant": 7,
    "empty": np.nan,
}


def round_trip(frame, **hints):
    encoded = fit_codec(frame, Hints(**hints))
    codec, values = encoded.codec, encoded.values
    return codec.decode(detokenise(codec, codec.tokenise(values)).values, RNG)


def column_of(frame, name, **hints):
    return next(column for column in fit_codec(frame, Hints(**hints)).codec.columns if column.name == name)


@pytest.mark.parametrize("name", COLUMNS)
def test_every_kind_of_column_comes_back_as_it_was(name):
    # Each value is held five times, so that privacy has nothing to change.
    frame = pd.concat([pd.DataFrame({name: COLUMNS[name]}, range(N))] * 5, ignore_index=True)
    pd.testing.assert_frame_equal(round_trip(frame), frame)


@pytest.mark.parametrize("seed", range(8))
def test_a_marginal_matches_its_column_and_keeps_no_lone_value(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(2, 1, rng.integers(500, 5000)).round(seed % 4 + 2)
    values[rng.random(len(values)) < 0.1] = 20.0
    marginal = fit_marginal(values, Owners())
    drawn = marginal.quantile(np.linspace(0, 1, 20_001))
    at = np.quantile(values, np.linspace(0.02, 0.98, 30))
    np.testing.assert_allclose((drawn[:, None] <= at).mean(0), (values[:, None] <= at).mean(0), atol=0.012)
    assert values.min() <= drawn.min() and drawn.max() < values.max()
    assert np.array_equal(drawn, drawn.round(seed % 4 + 2))
    assert np.array_equal(marginal.quantile(np.mean(marginal.interval(drawn), 0)), drawn)
    assert {values.min(), values.max()}.isdisjoint(marginal.quantiles)


def test_functions_of_other_columns_are_computed():
    a, b, when = RNG.normal(size=N).round(2), RNG.integers(1, 90, N), DAYS + pd.to_timedelta(RNG.integers(0, 7, N), "D")
    frame = pd.DataFrame(
        {
            "total": (a + b).round(2),
            "a": a,
            "b": b,
            "copy": a,
            "level": np.array(list("xyz"))[CHOICE],
            "code": CHOICE * 10,
        }
    )
    frame = frame.assign(cost=(a * b).round(2), fahrenheit=(1.8 * b + 32).round(1), when=when, weekday=when.day_name())
    computed = [column.name for column in fit_codec(frame).codec.columns if column.computed]
    assert computed == ["total", "copy", "code", "cost", "fahrenheit", "weekday"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("CustomerID", RNG.integers(1, 30, N)),
        ("x", RNG.choice(RNG.integers(10**6, 10**7, 40), N)),
        ("x", np.arange(N)[::-1]),
        ("x", [f"C-{k:04d}" for k in RNG.integers(0, 30, N)]),
        ("x", [f"u{k}@mail.test" for k in CHOICE]),
        ("x", np.array(["Maria Okafor", "John Weiss", "Zed Quill"])[CHOICE]),
        ("x", [f"the parcel number {k} came late and was wet" for k in RNG.integers(0, 25, N)]),
        ("x", [f"+44 20 7946 0{k:03d}" for k in CHOICE]),
    ],
)
def test_identifiers_come_back_as_surrogates_even_when_they_repeat(name, cells):
    frame = pd.DataFrame({name: cells})
    restored = round_trip(frame)
    assert restored[name].dtype == frame[name].dtype and not restored[name].isin(frame[name]).any()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("store_id", CHOICE, "category"),
        ("x", RNG.choice(np.arange(100, 900, 20) * 100 - 1, N), "number"),
        ("x", RNG.normal(101_325, 8, N).round(), "number"),
        ("phone", np.array(["yes", "no", "no"])[CHOICE], "category"),
        ("product_name", np.array(["Tea", "Oat milk", "Rye"])[CHOICE], "category"),
    ],
)
def test_ordinary_columns_are_not_taken_for_identifiers(name, cells, kind):
    assert column_of(pd.DataFrame({name: cells}), name).type.kind == kind


def test_a_short_tables_id_is_an_identifier():
    assert column_of(pd.DataFrame({"id": range(12)}), "id").type.kind == "identifier"


def test_a_kind_can_be_overridden():
    frame = pd.DataFrame({"id": np.arange(N), "x": CHOICE, "day": DAYS.strftime("%Y%m%d").astype(int)})
    kinds = {"id": "number", "x": "identifier", "day": "datetime"}
    assert {name: column_of(frame, name, kinds=kinds).type.kind for name in frame} == kinds


def test_tiny_values_are_not_rounded_to_the_grid_of_one_large_one():
    frame = pd.DataFrame({"x": np.append(1.0, RNG.lognormal(size=N) * 1e-9)})
    assert (round_trip(frame)["x"] > 0).all()


def test_markers_come_back_as_written():
    frame = pd.DataFrame({"whole": np.where(CHOICE, CHOICE, -200), "text": np.array(["?", "a", "b"])[CHOICE[::-1]]})
    pd.testing.assert_frame_equal(round_trip(frame, missing=["-200", "?"]), frame)
    assert column_of(frame, "whole", missing=-200).missing_share == np.mean(CHOICE == 0)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame(), "empty"),
        (pd.DataFrame({"a": [1]}), "10 rows are the fewest"),
        (pd.DataFrame(np.ones((20, 2)), columns=["a", "a"]), "two columns are named 'a'"),
        (pd.DataFrame({"a": [np.inf, *range(20)]}), "'a' holds an infinity"),
        (pd.DataFrame({"a": ["x", *range(20)]}), "'a' mixes types"),
        (pd.DataFrame({"a": ["oops", *(f"{k}.5" for k in range(40))]}), "'a' mixes numbers with text such as 'oops'"),
        (pd.DataFrame({"a": [[1]] * 20}), "'a' holds list"),
        (pd.DataFrame(np.ones((10, 2001))), "limit is 2,000"),
    ],
)
def test_bad_tables_are_refused_by_name(frame, message):
    with pytest.raises(InputError, match=message):
        fit_codec(frame)
