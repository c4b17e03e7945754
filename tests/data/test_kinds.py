import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.data.codec.describing import Hints, describe_columns
from sgm_jax.data.identifiers.public_lists import is_public_list, names_a_quantity, names_a_thing
from sgm_jax.data.time.axis import fit_time_axis
from sgm_jax.data.time.timeline import fit_timeline
from sgm_jax.series import TSGM, TSGMNetwork

N = 400
RNG = np.random.default_rng(0)
TIMES = pd.Series(pd.Timestamp("2021-03-01") + pd.to_timedelta(RNG.integers(0, 6e7, N), "s"))
SECONDS = TIMES.to_numpy("datetime64[s]").astype("int64")
GAP = np.arange(N) % 9 == 4


def digits(layout):
    return TIMES.dt.strftime(layout).astype("int64")


def described(name, cells, **hints):
    frame = pd.DataFrame({name: cells})
    (column,), (values,) = describe_columns(frame, Hints(**hints))
    return frame[name], column, values


def restored(column, values):
    return column.written(column.type.decode(values, RNG)).rename(column.name)


@pytest.mark.parametrize(
    ("name", "cells", "precision"),
    [
        ("x", digits("%Y%m%d"), "D"),
        ("DateKey", digits("%Y%m%d").astype("int32"), "D"),
        ("x", digits("%Y%m%d").mask(GAP), "D"),
        ("x", digits("%Y%m%d").astype("Int64").mask(GAP), "D"),
        ("x", TIMES.dt.strftime("%Y%m%d").mask(GAP), "D"),
        ("x", digits("%Y%m"), "M"),
        ("x", digits("%Y%m%d%H"), "h"),
        ("x", digits("%Y%m%d%H%M"), "m"),
        ("x", digits("%Y%m%d%H%M%S"), "s"),
        ("x", digits("%y%m%d"), "D"),
        ("opened", digits("%d%m%Y"), "D"),
        ("opened", TIMES.dt.strftime("%m%d%Y"), "D"),
        ("x", SECONDS, "s"),
        ("last_login", SECONDS, "s"),
        ("ts", pd.Series(SECONDS).mask(GAP), "s"),
        ("ts", pd.Series(SECONDS).astype("str"), "s"),
        ("ts", SECONDS + 0.25, "s"),
        ("created", SECONDS * 10**3 + RNG.integers(0, 1000, N), "s"),
        ("updated_at", SECONDS * 10**6 + RNG.integers(0, 1000, N), "s"),
        ("x", SECONDS * 10**9, "s"),
    ],
)
def test_numbers_that_spell_dates_are_dates_and_come_back_as_written(name, cells, precision):
    real, column, values = described(name, cells)
    assert column.type.kind == "datetime"
    read, unit = column.type.local_times(values)[real.notna()], f"datetime64[{precision}]"
    np.testing.assert_array_equal(read.to_numpy().astype(unit), TIMES[real.notna()].to_numpy().astype(unit))
    pd.testing.assert_series_equal(restored(column, values), real, check_exact=True)


def test_years_of_two_digits_run_on_through_the_century():
    days = pd.Series(pd.date_range("1998-11-01", periods=N, freq="5D"))
    real, column, values = described("date", days.dt.strftime("%y%m%d").astype(int))
    assert column.type.local_times(values).tolist() == days.tolist()
    pd.testing.assert_series_equal(restored(column, values), real)


def test_a_written_year_of_two_digits_keeps_its_century_in_other_frames():
    days = pd.Series(pd.date_range("1941-03-13", "1999-12-31", periods=N).normalize())
    _, column, values = described("born", days.dt.strftime("%d/%m/%y"))
    assert column.type.local_times(values).tolist() == days.tolist()
    assert column.encode(pd.DataFrame({"born": ["13/03/41"]})) == values[0]


def test_zero_among_integer_dates_is_missing_and_comes_back():
    real, column, values = described("closed_date", digits("%Y%m%d").mask(GAP, 0))
    assert column.type.kind == "datetime" and np.array_equal(np.isnan(values), GAP)
    pd.testing.assert_series_equal(restored(column, values), real)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("revenue", SECONDS),
        ("paid_amount", SECONDS),
        ("order_id", SECONDS),
        ("phone", SECONDS),
        ("invoice_no", digits("%Y%m%d")),
        ("x", RNG.integers(20_200_000, 20_220_000, N)),
        ("x", RNG.integers(10**9, 2 * 10**9, N)),
        ("x", 1_600_000_000 + np.arange(N)),
        ("x", RNG.choice(SECONDS[:30], N)),
        ("x", RNG.integers(190_000, 210_000, N)),
        ("period", RNG.integers(2015, 2022, N) * 100 + RNG.integers(1, 5, N)),
        ("year", RNG.integers(1990, 2022, N)),
        ("time_ns", RNG.integers(4 * 10**8, 15 * 10**8, N)),
    ],
)
def test_other_numbers_in_the_same_ranges_are_not_dates(name, cells):
    assert described(name, cells)[1].type.kind != "datetime"


@pytest.mark.parametrize(
    "cells",
    [
        ["47:05", "3:59", "0:07"],
        ["47:05", "03:59", "00:07"],
        ["1:02:03", "0:59:00", "11:00:09"],
        ["1:02:03", "59:00", "7:09"],
        ["100:02:03", "00:59:00", "26:00:09"],
        ["1:27.452", "1:40.500", "59.001"],
        ["-1:30", "2:05", "0:00"],
        ["9:30", "13:05", "0:45"],
    ],
)
def test_written_durations_are_modelled_and_keep_their_form(cells):
    real, column, values = described("x", pd.Series(cells * 10).mask(GAP[:30]))
    assert column.type.kind in ("number", "datetime")
    pd.testing.assert_series_equal(restored(column, values), real)


def test_a_duration_is_read_in_seconds():
    assert described("lap", ["1:02:03", "47:05"] * 5)[2][:2].tolist() == [3723, 2825]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Zip", RNG.choice(RNG.integers(1000, 99_999, 150), N)),
        ("postal_code", pd.Series(RNG.choice(RNG.integers(10_000, 99_999, 150), N)).mask(GAP)),
        ("customer_postcode", [f"{k:05d}" for k in RNG.choice(RNG.integers(1000, 99_999, 150), N)]),
        ("PLZ", [str(k) for k in RNG.choice(RNG.integers(10_000, 99_999, 150), N)]),
        ("zip", [f"{k}-{k % 9000 + 1000}" for k in RNG.integers(10_000, 10_030, N)]),
        ("x", [f"{k:05d}" for k in RNG.choice(RNG.integers(1000, 30_000, 60), N)]),
        ("x", [f"{k:05d}" for k in RNG.choice([2134, *RNG.integers(10_000, 99_999, 60)], N)]),
        ("x", [f"SW{k} {k % 9}AB" for k in RNG.integers(1, 60, N)]),
        ("DeptID", [1, 3, 4, 5, 6, 5, 5, 3, 3, 7, 8, 9]),
        ("EmpStatusID", RNG.integers(1, 6, N)),
        ("status_code", RNG.choice([200, 301, 404, 500], N)),
        ("PositionID", RNG.integers(1, 31, N) * 3),
        ("id_producto", RNG.integers(1, 90, N) + 5000),
        ("store_no", RNG.integers(1, 46, N)),
    ],
)
def test_codes_are_labels_with_every_level(name, cells):
    real, column, values = described(name, cells)
    assert column.type.kind == "category" and set(column.type.levels) == set(real.dropna())
    pd.testing.assert_series_equal(restored(column, values), real)


@pytest.mark.parametrize(
    "name", ["cd4", "key_presses", "lines_of_code", "num_stores", "number_of_products", "zip_population", "NO2"]
)
def test_quantities_with_a_word_of_a_code_in_their_heading_stay_numbers(name):
    assert described(name, RNG.poisson(300, N))[1].type.kind == "number"


@pytest.mark.parametrize(
    ("cells", "kind"), [(TIMES, "datetime"), (digits("%Y%m%d"), "datetime"), (pd.Series(RNG.gamma(2, 4, N)), "number")]
)
def test_three_filled_cells_get_their_natural_form(cells, kind):
    assert described("x", cells.where(cells.index < 3))[1].type.kind == kind


def test_a_rule_keeps_the_numbers_that_it_is_written_in():
    frame = pd.DataFrame({"status_code": RNG.choice([200, 404], N), "day": digits("%Y%m%d"), "start": SECONDS})
    frame["end"] = SECONDS + 60
    rules = ["status_code >= 200", "day <= 20991231", "start <= end"]
    columns, _ = describe_columns(frame, Hints(rules=rules))
    assert [column.type.kind for column in columns] == ["number", "number", "datetime", "datetime"]


@pytest.mark.usefixtures("adam_only")
def test_an_integer_date_can_be_given():
    frame = pd.DataFrame({"day": digits("%Y%m%d"), "at": SECONDS[::-1] * 1000 + 7, "y": RNG.normal(size=N)})
    model = sgm_jax.fit_table(frame, steps=1)
    rows = model.sample(20, seed=0, given={"day": 20220228, "at": 1_640_000_000_123})
    assert set(rows["day"]) == {20220228} and set(rows["at"]) == {1_640_000_000_123}
    assert set(model.sample(20, seed=0, given={"day": "2022-02-28"})["day"]) == {20220228}
    assert pd.to_datetime(model.sample(500, seed=0)["day"].astype(str), format="%Y%m%d").notna().all()
    with pytest.raises(sgm_jax.InputError, match="20220230"):
        model.sample(5, given={"day": 20220230})


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (pd.date_range(end="2022-12-31", periods=90).strftime("%Y%m%d").astype(int), [20230101, 20230102]),
        (pd.date_range(end="1999-12-31", periods=90).strftime("%y%m%d"), ["000101", "000102"]),
        (pd.date_range(end="2022-12-01", periods=90, freq="MS").strftime("%Y%m").astype(int), [202301, 202302]),
        (1_700_000_000_000 + 250 * np.arange(-90, 0), [1_700_000_000_000, 1_700_000_000_250]),
        (5 * np.arange(90), [450, 455]),
        (np.arange(1930, 2020), [2020, 2021]),
        ([f"{k // 2}:{k % 2 * 30:02d}" for k in range(90)], ["45:00", "45:30"]),
    ],
)
def test_a_series_time_runs_on_in_its_own_form(times, following):
    frame = pd.DataFrame({"when": times})
    timeline = fit_timeline(fit_time_axis(frame, ["when"], {}, None), frame, None)
    last = timeline.grid.positions(timeline.axis.moments(frame))[-1]
    ahead = timeline.axis.written(timeline.moments(last + np.array([1, 2])))["when"]
    assert ahead.tolist() == following and ahead.dtype == frame["when"].dtype


@pytest.mark.usefixtures("adam_only")
def test_a_series_with_integer_dates_forecasts_samples_and_imputes():
    days = pd.date_range("2022-01-01", periods=120).strftime("%Y%m%d").astype(int)
    frame = pd.DataFrame({"date": days, "y": RNG.normal(size=120).round(1)})
    model = sgm_jax.fit_series(frame, time="date", window=8, steps=1)
    assert model.forecast(frame, horizon=2, paths=1)["date"].tolist() == [20220501, 20220502]
    assert model.sample(1, length=2, given={"date": 20220228}, seed=0)["date"].tolist() == [20220228, 20220301]
    filled = model.impute(frame.assign(y=frame["y"].mask(GAP[:120])), seed=0)
    assert filled["date"].equals(frame["date"]) and filled["y"].notna().all()


@pytest.mark.usefixtures("adam_only")
def test_tsgm_takes_a_channel_of_codes_and_invents_none():
    frame = pd.DataFrame({"status_code": RNG.choice([200, 404, 500], 200), "y": RNG.normal(size=200)})
    recipe = TSGM(4, network=TSGMNetwork(4, 4, 1, 4, 4, 1, 8, 0))
    rows = sgm_jax.fit_series(frame, recipe=recipe, steps=1).sample(20, seed=0)
    assert set(rows["status_code"]) <= {200, 404, 500}


@pytest.mark.parametrize(
    ("cells", "public"),
    [
        (["France", "Peru", "Japan", "Atlantis"], True),
        (["Deutschland", "Österreich", "Schweiz"], True),
        (["CA", "TX", "NY", "WA"], True),
        (["austin", "charlotte", "madison", "fresno"], True),
        (["Dayton, OH", "Tulsa, OK"], True),
        (["EUR", "USD", "JPY"], True),
        (["April", "May", "June", "July"], True),
        (["Smith", "Garcia", "Jackson", "Washington", "Okafor"], False),
        (["Ann Lee", "Bo Chen"], False),
        (["A17", "B22"], False),
        ([1, 2, 3], False),
        ([], False),
    ],
)
def test_public_lists(cells, public):
    assert is_public_list(pd.Series(cells)) is public


@pytest.mark.parametrize(
    ("heading", "thing", "quantity"),
    [
        *((name, True, False) for name in ("customer_city", "ZipCode", "product_name", "JobTitle", "Filiale", "城市")),
        *((name, False, True) for name in ("age", "store_size", "WeekOfYear", "hour", "prices", "Betrag", "t")),
        *((name, False, False) for name in ("store_manager", "patient_id", "column_3", "email", 7, "")),
    ],
)
def test_headings_of_things_and_quantities(heading, thing, quantity):
    assert (names_a_thing(heading), names_a_quantity(heading)) == (thing, quantity)
