"""What is written comes back, or the write is refused."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import sgm_jax
from sgm_jax import InputError

FORMATS = [".csv", ".tsv", ".txt", ".csv.gz", ".xlsx", ".parquet"]
PIECES = [*"ab ,;\t|\"'\n\r=@(é✓\\", "\r\n", "_x0041_", "<r>", "</r>"]


def seconds(rng, n, low, high, unit="s"):
    return pd.Series(rng.integers(low, high, n).astype(f"datetime64[{unit}]"))


COLUMNS = {
    "whole": lambda rng, n: pd.array(rng.integers(-(10**14), 10**14, n), "Int64"),
    "long": lambda rng, n: pd.array(rng.integers(2**53, 2**63, n) * rng.choice([-1, 1]), "Int64"),
    "real": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-20, 20, n),
    "single": lambda rng, n: rng.normal(size=n).astype("float32"),
    "money": lambda rng, n: [Decimal(int(cents)) / 100 for cents in rng.integers(-(10**6), 10**6, n)],
    "truth": lambda rng, n: pd.array(rng.random(n) < 0.5, "boolean"),
    "text": lambda rng, n: ["".join([rng.choice([*"=@'\"x"]), *rng.choice(PIECES, 5), "z"]) for _ in range(n)],
    "level": lambda rng, n: pd.Categorical(rng.choice(["low", "high", "=1"], n)),
    "grade": lambda rng, n: pd.Categorical(rng.integers(1, 4, n)),
    "band": lambda rng, n: pd.cut(rng.normal(size=n), 3),
    "day": lambda rng, n: seconds(rng, n, -60_000, 30_000, "D").dt.date,
    "moment": lambda rng, n: seconds(rng, n, 0, 2 * 10**9),
    "fine": lambda rng, n: seconds(rng, n, 0, 2 * 10**18, "ns"),
    "zoned": lambda rng, n: seconds(rng, n, 0, 2 * 10**9).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "span": lambda rng, n: pd.to_timedelta(rng.integers(0, 10**6, n), "s"),
}
MEANINGS = {
    **dict.fromkeys(["whole", "long", "grade"], int),
    **dict.fromkeys(["day", "moment", "fine", "zoned"], pd.Timestamp),
    **dict.fromkeys(["real", "money"], float),
    "single": np.float32,
    "span": pd.Timedelta,
}


def meanings(frame):
    return {
        name: [None if pd.isna(cell) else MEANINGS.get(name, str)(cell) for cell in column.tolist()]
        for name, column in frame.items()
    }


@pytest.fixture
def back(tmp_path):
    def back(frames, extension):
        sgm_jax.write(frames, tmp_path / f"out{extension}")
        return sgm_jax.read(tmp_path / f"out{extension}")

    return back


@pytest.mark.parametrize("seed", range(25))
def test_a_random_frame_comes_back_through_every_format(back, seed):
    rng = np.random.default_rng(seed)
    n, names = rng.integers(12, 40), [rng.choice(["real", "whole", "moment"]), *rng.choice(list(COLUMNS), seed % 5)]
    frame = pd.DataFrame({str(name): COLUMNS[name](rng, n) for name in rng.permutation(names)})
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.25]))
    for extension in FORMATS:
        assert meanings(back(iter([frame[:5], frame[5:]]), extension)) == meanings(frame), extension


@pytest.mark.parametrize("extension", FORMATS)
def test_an_index_that_says_something_is_a_column(back, extension):
    frame = pd.DataFrame({"x": [1.5, 2.5]}, pd.date_range("2024-01-01", periods=2, name="day"))
    assert back(frame, extension).to_dict("list") == frame.reset_index().to_dict("list")
    assert back(frame.set_axis([7, 3]), extension).columns.tolist() == ["x"]


def test_parquet_from_elsewhere_keeps_its_index_and_large_numbers(tmp_path):
    parquet.write_table(pa.table({"id": [2**53 + 1, None]}), tmp_path / "a.parquet")
    assert sgm_jax.read(tmp_path / "a.parquet")["id"][0] == 2**53 + 1
    pd.DataFrame({"x": [1, 2]}, pd.Index(["a", "b"], name="who")).to_parquet(tmp_path / "b.parquet")
    assert sgm_jax.read(tmp_path / "b.parquet").to_dict("list") == {"who": ["a", "b"], "x": [1, 2]}


@pytest.mark.parametrize(
    "parts",
    [
        [[None, None], [dt.date(2024, 1, 1)]],
        [[np.nan], ["a"], [np.nan]],
        [[1, 2], [2.5]],
        [[Decimal("1.5")], [Decimal("1234.125")]],
        [pd.Categorical(["a"]), pd.Categorical([f"b{i}" for i in range(300)])],
        [np.array([1], "int8"), [10**12]],
    ],
)
def test_a_streams_types_may_widen(back, parts):
    column = back((pd.DataFrame({"c": part}) for part in parts), ".parquet")["c"]
    assert len(column) == sum(map(len, parts))
    assert column.dropna().tolist() == [cell for part in parts for cell in part if pd.notna(cell)]


def test_markup_in_a_workbook_stays_text(back):
    cells = ["<r>a</r>", "<r><t>b", "'=1"]
    assert back(pd.DataFrame({"text": cells, "n": 1}), ".xlsx")["text"].tolist() == cells


@pytest.mark.parametrize(
    ("frames", "extension", "message"),
    [
        *(([], extension, "nothing to write") for extension in FORMATS),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], ".csv", "not in others"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"a": ["x"]})], ".parquet", "can't hold"),
        ([pd.DataFrame({"a": [2**53 + 1]}), pd.DataFrame({"a": [0.5]})], ".parquet", "can't hold"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ".csv", "two columns"),
        (pd.DataFrame({"a": ["x" * 40_000]}), ".xlsx", "40,000 characters"),
        (pd.DataFrame({"a": ["x\0"]}), ".csv", "NUL"),
    ],
)
def test_what_would_be_lost_is_refused(tmp_path, frames, extension, message):
    with pytest.raises(InputError, match=message):
        sgm_jax.write(frames, tmp_path / f"out{extension}")
    assert not any(tmp_path.iterdir())


def test_a_full_disk_is_an_oserror_for_a_workbook_too(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        sgm_jax.write(pd.DataFrame({"a": [1]}), tmp_path / "out.xlsx")
    assert not any(tmp_path.iterdir())
