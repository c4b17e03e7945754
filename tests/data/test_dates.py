import pandas as pd
import pytest

import sgm_jax
from sgm_jax import InputError
from sgm_jax.data.text.date_formats import find_format, parse_dates


def column(cells, name="c"):
    return pd.Series(list(cells), name=name, dtype="str")


def parsed(cells, name="c", stated=None):
    return parse_dates(column(cells, name), find_format(column(cells, name), stated))


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("c", 1955, 1994),
        ("c", 1930, 2010),
        ("c", 2030, 2039),
        ("c", 1995, 2035),
        ("c", 2015, 2024),
        ("DOB", 1920, 1950),
        ("dateOfBirth", 1931, 1939),
        ("born", 1921, 2010),
        ("birth_date", 2015, 2024),
        ("maturity", 2025, 2075),
        ("due_date", 2041, 2055),
    ],
)
def test_two_digit_years_get_their_century(name, first, last):
    days = pd.date_range(f"{first}-01-01", f"{last}-12-31", freq="37D")
    assert parsed(days.strftime("%d/%m/%y"), name).tolist() == days.tolist()


def test_nobody_is_born_in_the_future():
    today = pd.Timestamp.today().normalize()
    days = pd.date_range(today - pd.DateOffset(years=100), today, freq="11D", inclusive="right")
    assert parsed(days.strftime("%m/%d/%y"), "DOB").max() <= today


def test_a_window_can_be_fixed():
    assert parse_dates(column(["13/03/55"]), "%d/%m/%y", first_year=1969)[0].year == 2055


def test_the_year_may_come_first():
    march = [f"24-03-{day:02d}" for day in range(1, 29)]
    with pytest.raises(InputError, match=r"day first or year first.*'%y-%m-%d'"):
        parsed(march)
    assert parsed(march, stated="%y-%m-%d")[0] == pd.Timestamp("2024-03-01")
    assert parsed(["95-03-01", "96-12-24"])[0] == pd.Timestamp("1995-03-01")
    assert parsed([f"{day:02d}-03-24" for day in range(1, 29)])[0] == pd.Timestamp("2024-03-01")
    assert parsed(["13/03/24", "14/04/24"])[0] == pd.Timestamp("2024-03-13")
    with pytest.raises(InputError, match="'32/03/24' is not a date"):
        parsed([f"{day:02d}/03/24" for day in range(1, 33)])


def test_a_stated_format_gives_its_order_to_other_columns():
    assert find_format(column(["01/02/2024 10:00"]), "%d/%m/%Y") == "%d/%m/%Y %H:%M"


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("c", ["1.2.10", "2.1.11", "3.4.12"], None),
        ("c", [f"1.2.{patch}" for patch in range(9, 40)], None),
        ("os_version", ["14.10.11", "15.11.12"], None),
        ("c", ["01.02.24", "13.02.24"], "%d.%m.%y"),
        ("Datum", ["1.2.24", "13.2.24"], "%d.%m.%y"),
        ("c", ["18.00.00", "9.30.00"], "%H.%M.%S"),
        ("c", [*(f"3:{seconds:02d}" for seconds in range(40)), "47:05"], None),
        ("c", [*(f"3:{seconds:02d}" for seconds in range(40)), "1:02:03"], None),
    ],
)
def test_versions_and_durations_are_not_dates(name, cells, expected):
    assert find_format(column(cells, name)) == expected


@pytest.mark.parametrize(
    "cell",
    ["2024-03-01 10:20:30 UTC", "2024-03-01T10:20:30Z", "Fri, 01 Mar 2024 10:20:30 GMT", "01 Mar 2024 10:20:30 UTC"],
)
def test_a_named_utc_is_read_and_written_back(cell):
    times = parsed([cell])
    assert times[0] == pd.Timestamp("2024-03-01 10:20:30", tz="UTC")
    assert times.dt.strftime(find_format(column([cell])))[0] == cell


def test_a_fraction_of_zero_may_be_left_out():
    assert parsed(["2024-03-01 10:20:30 UTC", "2024-03-01 10:20:30.25 UTC"]).dt.microsecond.tolist() == [0, 250_000]


@pytest.mark.usefixtures("adam_only")
def test_samples_keep_the_form_of_text_dates():
    days = pd.date_range("1951", "1992", periods=200).normalize()
    frame = pd.DataFrame({"born": days.strftime("%d/%m/%y"), "seen": days[::-1].strftime("%Y-%m-%d 09:00:00 UTC")})
    rows = sgm_jax.fit_table(frame, steps=1).sample(100, seed=0)
    assert rows["born"].str.fullmatch(r"\d\d/\d\d/[5-9]\d").all()
    assert rows["seen"].str.fullmatch(r"19\d\d-\d\d-\d\d \d\d:\d\d:\d\d UTC").all()


@pytest.mark.parametrize(
    "written",
    [
        *("%b-%d-%Y", "%Y-%b-%d", "%d/%b/%Y", "%d%b%y", "%A, %B %d, %Y", "%d. %m. %Y", "%Y年%m月%d日"),
        *("%a %b %d %H:%M:%S %Y", "%y%m%d %H:%M:%S", "%Y%m%d %H:%M", "%d%m%Y %H:%M"),
    ],
)
def test_less_usual_dates_are_read(written):
    days = pd.date_range("1993-11-07", periods=60, freq="4D")
    assert parsed(days.strftime(written)).tolist() == days.tolist()
