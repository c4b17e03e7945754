import datetime
import uuid
from dataclasses import replace
from decimal import Decimal
from zoneinfo import ZoneInfo

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import TypeAdapter

from sgm_jax import InputError
from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.conditions import fill
from sgm_jax.data.codec.describing import Hints, describe_columns
from sgm_jax.data.columns.dtypes import cast

N = 60
RNG = np.random.default_rng(0)
SMALL = RNG.integers(0, 40, N)
GAP = np.arange(N) % 7 == 3
WORDS = np.array(["tea", "rye", "oats"])[SMALL % 3]
DAYS = pd.Timestamp("2017-10-01") + pd.to_timedelta(SMALL, "D")
NOONS = DAYS + pd.Timedelta(hours=12)


def arrow(cells, to=None):
    array = pa.array(cells, mask=GAP)
    return pd.arrays.ArrowExtensionArray(array.cast(to) if to else array)


def objects(cells):
    return pd.Series(list(cells), dtype=object)


COLUMNS = {
    "arrow decimal": arrow(SMALL / 4, pa.decimal128(10, 2)),
    "arrow wide decimal": arrow(SMALL / 4, pa.decimal256(50, 20)),
    "arrow dictionary": arrow(WORDS, pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    "arrow dictionary of numbers": pd.arrays.ArrowExtensionArray(pa.array(SMALL).dictionary_encode()),
    "arrow string": arrow(WORDS),
    "arrow large string": arrow(WORDS, pa.large_string()),
    "arrow binary": arrow(WORDS, pa.binary()),
    "arrow written dates": arrow(np.array(DAYS.strftime("%Y-%m-%d"), str)),
    "arrow bool": arrow(SMALL > 9),
    "arrow uint8": arrow(SMALL, pa.uint8()),
    "arrow float": arrow(SMALL / 10, pa.float32()),
    "arrow half": arrow((SMALL / 10).astype("float16")),
    "arrow timestamp": arrow(NOONS.to_numpy(), pa.timestamp("ms")),
    "arrow zoned": arrow(NOONS.to_numpy(), pa.timestamp("s", "America/Sao_Paulo")),
    "arrow offset": arrow(NOONS.to_numpy(), pa.timestamp("ns", "+05:30")),
    "arrow date": arrow(DAYS.to_numpy(), pa.date32()),
    "arrow long date": arrow(DAYS.to_numpy(), pa.date64()),
    "arrow time": arrow(SMALL.astype("int32") * 60, pa.time32("s")),
    "arrow duration": arrow(SMALL, pa.duration("ms")),
    "arrow null": pd.arrays.ArrowExtensionArray(pa.nulls(N)),
    "nullable": pd.Series(SMALL, dtype="UInt16").mask(GAP),
    "nullable float": pd.Series(SMALL / 10, dtype="Float32").mask(GAP),
    "python string": pd.Series(WORDS, dtype="string[python]").mask(GAP),
    "python str": pd.Series(WORDS, dtype=pd.StringDtype("python", np.nan)).mask(GAP),
    "string": pd.Series(WORDS, dtype="string").mask(GAP),
    "bool": SMALL > 9,
    "float16": (SMALL / 10).astype("float16"),
    "sparse": pd.arrays.SparseArray(np.where(GAP, SMALL / 2, np.nan)),
    "sparse zeros": pd.arrays.SparseArray(np.where(GAP, SMALL / 2, 0), fill_value=0.0),
    "sparse integers": pd.arrays.SparseArray(SMALL * GAP),
    "sparse bool": pd.arrays.SparseArray(GAP),
    "sparse text": pd.arrays.SparseArray(objects(WORDS).mask(GAP)),
    "seconds": NOONS.as_unit("s"),
    "dateutil UTC": NOONS.tz_localize(dateutil.tz.tzutc()),
    "dateutil zone": NOONS.tz_localize(dateutil.tz.gettz("Europe/Rome")),
    "dateutil offset": NOONS.tz_localize(dateutil.tz.tzoffset(None, -7200)),
    "dateutil local": NOONS.tz_localize(dateutil.tz.tzlocal()),
    "fixed offset": NOONS.tz_localize(datetime.timezone(-datetime.timedelta(hours=3, minutes=30), "NST")),
    "no midnight": NOONS.tz_localize(ZoneInfo("America/Sao_Paulo")),
    "days with no midnight": DAYS.tz_localize("America/Sao_Paulo", nonexistent="shift_forward"),
    "two midnights": (NOONS + pd.Timedelta(days=20)).tz_localize("America/Havana"),
    "categorical dates": pd.Categorical(DAYS, ordered=True),
    "categorical zoned": pd.Categorical(NOONS.tz_localize("Asia/Tokyo")),
    "categorical periods": pd.Categorical(DAYS.to_period("W")),
    "categorical durations": pd.Categorical(pd.to_timedelta(SMALL, "min")),
    "categorical numbers": pd.Series(pd.Categorical(SMALL % 5)).mask(GAP),
    "categorical booleans": pd.Series(pd.Categorical(SMALL > 9)).mask(GAP),
    "bins": pd.cut(SMALL, 4),
    "bins of dates": pd.cut(DAYS, pd.date_range("2017-09-30", periods=4, freq="14D")),
    "bins of durations": pd.cut(pd.to_timedelta(SMALL, "h"), pd.to_timedelta([-1, 20, 50], "h")),
    "intervals": pd.arrays.IntervalArray.from_arrays(SMALL, SMALL + 1, "left"),
    "zoned intervals": pd.arrays.IntervalArray.from_arrays(DAYS.tz_localize("UTC"), NOONS.tz_localize("UTC")),
    "quarters": (DAYS + pd.to_timedelta(SMALL * 30, "D")).to_period("Q-MAR"),
    "hours": NOONS.to_period("h"),
    "durations": pd.to_timedelta(SMALL, "ms").as_unit("ms"),
    "Decimal": objects(Decimal(int(k)) / 4 for k in SMALL),
    "date": objects(DAYS.date),
    "datetime": objects(NOONS.to_pydatetime()),
    "timedelta": objects(datetime.timedelta(minutes=int(k)) for k in SMALL),
    "Period": objects(DAYS.to_period("D")),
    "bytes": objects(word.encode() for word in WORDS),
    "UUID": objects(uuid.UUID(int=int(k)) for k in SMALL),
    "int": objects(SMALL.tolist()),
    "largest": np.where(GAP, 2**63 - 1, SMALL),
    "smallest": np.where(GAP, -(2**63), SMALL),
    "largest unsigned": np.where(GAP, np.uint64(2**64 - 1), SMALL.astype("uint64")),
    "largest nullable": pd.array([2**63 - 1, None, 3] * (N // 3), "Int64"),
    "largest in arrow": arrow(np.where(SMALL > 30, 2**63 - 1, SMALL)),
}
NO_IDENTIFIERS = ("bool", "booleans", "arrow time", "arrow null", "intervals", "bins of durations")


def described(cells, **hints):
    """With the column as it is after saving and loading."""
    frame = pd.DataFrame({"c": cells})
    (column,), (values,) = describe_columns(frame, Hints(**hints))
    adapter = TypeAdapter(Column)
    return frame["c"], adapter.validate_json(adapter.dump_json(column)), values


def restored(column, values):
    column = column.numbering(0, len(values))
    return column.written(column.type.decode(values, np.random.default_rng(0)))


@pytest.mark.parametrize("name", COLUMNS)
def test_a_dtype_comes_back_as_it_went_in(name):
    real, column, values = described(COLUMNS[name], public=["c"])
    back = restored(column, values)
    assert back.dtype == real.dtype
    assert back.isna().tolist() == real.isna().tolist()
    assert back.dropna().tolist() == real.dropna().tolist()
    np.testing.assert_array_equal(column.encode(back.to_frame("c")), values)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_can_come_back_empty(name):
    real, column, _ = described(COLUMNS[name])
    back = restored(column, np.full(5, np.nan))
    assert back.isna().all()
    assert back.dtype.kind == real.dtype.kind or real.dtype.kind in "iub"


@pytest.mark.parametrize("name", [name for name in COLUMNS if not name.endswith(NO_IDENTIFIERS)])
def test_any_dtype_can_be_an_identifier(name):
    real, column, values = described(COLUMNS[name], kinds={"c": "identifier"})
    back = restored(replace(column, type=replace(column.type, rows_per_value=1)), values)
    assert back.isna().tolist() == real.isna().tolist()
    assert len(set(back.dropna().tolist())) == real.count()
    assert set(back.dropna().tolist()).isdisjoint(real.dropna().tolist())


@pytest.mark.parametrize("name", ["date", "seconds", "no midnight", "quarters", "Decimal", "UUID", "arrow date"])
def test_surrogates_keep_the_type_of_their_cells(name):
    real, column, values = described(COLUMNS[name], kinds={"c": "identifier"})
    back = restored(column, values)
    assert back.dtype == real.dtype and type(back[0]) is type(real[0])


@pytest.mark.parametrize(
    "cells",
    [
        SMALL * 1j,
        objects([{"a": 1}] * N),
        objects([b"\xff\xfe"] * N),
        arrow([[1, 2]] * N),
        objects([10**400] * N),
        arrow([b"ab", b"cd"] * (N // 2), pa.binary(2)),
    ],
)
def test_what_cannot_come_back_is_refused_by_name(cells):
    with pytest.raises(InputError, match="column 'c'"):
        described(cells)


def test_the_last_nanosecond_comes_back_within_range():
    _, column, values = described(pd.to_datetime([pd.Timestamp.max, *NOONS]))
    assert restored(column, values)[0] == pd.Timestamp.max.floor("us")


def test_a_pytz_zone_comes_back():
    pytz = pytest.importorskip("pytz")
    for zone in (pytz.timezone("America/Sao_Paulo"), pytz.FixedOffset(-90), pytz.utc):
        real, column, values = described(NOONS.tz_localize(zone))
        pd.testing.assert_series_equal(restored(column, values), real, check_names=False)


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "UInt64", "int64[pyarrow]"])
def test_numbers_beyond_a_dtype_stop_at_its_limits(dtype):
    limits = np.iinfo(dtype.lower().removesuffix("[pyarrow]"))
    assert cast(pd.Series([-1e30, 7.4, 1e30]), dtype).tolist() == [limits.min, 7, limits.max]


@pytest.mark.parametrize("dtype", ["uint8", "UInt32", "uint16[pyarrow]", "int16", "float32", "category"])
def test_a_pool_of_codes_fits_the_dtype_and_is_read_back(dtype):
    real, column, _ = described(pd.Series(SMALL % 3, dtype=dtype), kinds={"c": "category"})
    column = replace(column, type=replace(column.type, levels=(0, 1, -1), pooled=True))
    back = restored(column, np.array([0.0, 1.0, 2.0]))
    assert str(back.dtype) == str(real.dtype) and back[2] not in (0, 1, 2)
    assert column.encode(back.to_frame("c")).tolist() == [0, 1, 2]


def test_a_pool_of_uuids_is_the_nil_one():
    _, column, _ = described(COLUMNS["UUID"], public=["c"])
    column = replace(column, type=replace(column.type, levels=(column.type.levels[1], "Other"), pooled=True))
    assert restored(column, np.array([1.0])).tolist() == [uuid.UUID(int=0)]


@pytest.mark.parametrize(
    ("name", "marker"), [("arrow dictionary", "rye"), ("arrow string", "rye"), ("sparse integers", 0), ("bytes", "rye")]
)
def test_markers_work_in_any_dtype(name, marker):
    real, column, values = described(COLUMNS[name], missing=marker)
    back = restored(column, values)
    assert np.isnan(values).sum() > real.isna().sum()
    assert back.dtype == real.dtype and back[real.notna()].tolist() == real.dropna().tolist()


def test_a_sparse_column_stays_sparse_when_it_is_filled():
    frame = pd.DataFrame({"c": pd.arrays.SparseArray([np.nan, *np.arange(19) / 2])})
    columns, _ = describe_columns(frame, Hints())
    filled = fill(frame, columns, pd.DataFrame({"c": [4.5] * 20}))["c"]
    assert filled.dtype == frame["c"].dtype
    assert filled.tolist() == [4.5, *np.arange(19) / 2]


def test_big_endian_integers_are_refused_before_training():
    with pytest.raises(InputError, match="can't be learned as >i4"):
        describe_columns(pd.DataFrame({"c": (np.arange(30) % 7).astype(">i4")}), Hints())
