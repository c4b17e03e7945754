import numpy as np
import pandas as pd
import pytest

from sgm_jax import InputError
from sgm_jax.series.fit import plan_series
from sgm_jax.training.splits import hold_out_stretches, split_windows

N = 600
VALUES = np.random.default_rng(0).normal(size=N).cumsum()
HOURS = pd.date_range("2024-03-20", periods=N, freq="h")
OFFICE = pd.date_range("2024-01-01", periods=4000, freq="h")
GRIDS = {
    "hours": HOURS,
    "hours across a clock change": pd.date_range("2024-03-20", periods=N, freq="h", tz="Europe/Rome"),
    "days across a clock change": pd.date_range("2024-01-01", periods=N, freq="D", tz="America/New_York"),
    "business days": pd.bdate_range("2022-01-03", periods=N),
    "office hours": OFFICE[(OFFICE.day_of_week < 5) & (OFFICE.hour >= 9) & (OFFICE.hour < 17)][:N],
    "weeks": pd.date_range("2010-01-06", periods=N, freq="7D"),
    "month ends": pd.date_range("1970-01-31", periods=N, freq="ME"),
    "quarters": pd.date_range("1870-01-01", periods=N, freq="QS"),
    "mid-months": pd.date_range("1970-01-01", periods=N, freq="MS") + pd.Timedelta(days=14),
    "written": HOURS.strftime("%d/%m/%Y %H:%M"),
    "whole numbers": np.arange(N) * 5 + 2,
    "tenths": np.arange(N) / 10,
}


@pytest.mark.parametrize("name", GRIDS)
def test_a_grid_is_found_in_shuffled_rows_and_continued(name):
    frame = pd.DataFrame({"t": GRIDS[name], "x": VALUES})
    plan = plan_series(frame[:-50].sample(frac=1, random_state=0), time="t")
    timeline = plan.data.series.timeline
    assert timeline.regular
    np.testing.assert_array_equal(plan.encoded.values[1], VALUES[:-50])
    written = timeline.axis.written(timeline.moments(plan.data.order.positions[0] + np.arange(N)))["t"]
    pd.testing.assert_series_equal(written, frame["t"], check_names=False)


@pytest.mark.parametrize("within", [HOURS.hour, HOURS.hour + 1, HOURS.strftime("%H.%M.%S"), HOURS.time])
def test_a_date_and_a_time_in_separate_columns(within):
    frame = pd.DataFrame({"day": HOURS.normalize(), "hour": within, "x": VALUES})
    plan = plan_series(frame, time=["day", "hour"])
    timeline = plan.data.series.timeline
    written = pd.DataFrame(timeline.axis.written(timeline.moments(plan.data.order.positions[0] + np.arange(N))))
    pd.testing.assert_frame_equal(written, frame[["day", "hour"]])


def test_no_window_spans_a_long_gap_or_mixes_held_out_rows_with_others():
    times = np.arange(N) + 1000 * (np.arange(N) >= 200)
    plan = plan_series(pd.DataFrame({"t": times, "x": VALUES}), time="t")
    held = hold_out_stretches(plan.data.order.entities, 24, 0.1)
    split = split_windows(plan.data.order.follows(plan.data.series.timeline), held, 24, shortest=2, validated=100)
    assert not held[split.examples[: split.training_count, 0]].any() and held[split.validation[:, 0]].all()
    starts, stops = np.vstack([split.examples[: split.training_count], split.validation]).T
    assert held.any() and (times[stops - 1] - times[starts] == 23).all()
    assert all(len(set(held[start:stop])) == 1 for start, stop in zip(starts, stops, strict=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 700}, "600 rows, fewer than the window of 700; pass --window"),
        ({"time": "hour"}, "no column 'hour'"),
        ({"time": "label"}, "'label': 'a' is not a date"),
        ({"time": "day"}, "repeat a time in 'day'.*--entity"),
        ({"entity": "x"}, "has one row"),
        ({"entity": "label"}, "2 entities"),
        ({"recipe": "tsgm"}, "tsgm recipe can't take column 'label'"),
        ({"recipe": "stasy"}, "fast and tsgm"),
    ],
)
def test_bad_series_are_refused_with_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        plan_series(pd.DataFrame({"label": ["a", "b"] * 300, "day": HOURS.normalize(), "x": VALUES}), **options)
