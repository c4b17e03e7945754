import gzip
import zipfile

import pandas as pd
import pytest

import sgm_jax
from sgm_jax import InputError

CLEAN = (
    "day,price,count,code,städt\n2024-01-13,1234.5,3,007,None\n2024-02-01,-2.25,,012,NA\n2024-03-05,0.5,1200,120,Köln\n"
)
EXPECTED = pd.DataFrame(
    {
        "day": pd.to_datetime(["2024-01-13", "2024-02-01", "2024-03-05"]),
        "price": [1234.5, -2.25, 0.5],
        "count": pd.array([3, None, 1200], "Int64"),
        "code": ["007", "012", "120"],
        "städt": ["None", "NA", "Köln"],
    }
)
EUROPEAN = "day;price;count;code;städt\n13.01.2024;1.234,5 €;3;007;None\n"
EUROPEAN += "01.02.2024;-2,25 €;;012;NA\n05.03.2024;0,5 €;1.200;120;Köln\n"
VARIANTS = {
    "clean": CLEAN.encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "European in cp1252": EUROPEAN.encode("cp1252"),
    "title and empty rows and columns": ("Sales report\n\n" + CLEAN.replace("\n", ",,\n") + ",,,,,,\n\n").encode(),
    "padded": CLEAN.replace(",", " , ").encode(),
    "accountancy": CLEAN.replace("1234.5", '"$1,234.50"').replace("-2.25", "($2.25)").replace(",,", ",N/A,").encode(),
    "month first": CLEAN.replace("2024-01-13", "1/13/2024")
    .replace("2024-02-01", "2/1/2024")
    .replace("2024-03-05", "3/5/2024")
    .encode(),
    "units row": CLEAN.replace("städt\n", "städt\n,EUR,pieces,,\n").encode(),
    "one unit": CLEAN.replace("städt\n", "städt\n,$,-,,\n").encode(),
    "decomposed accents": CLEAN.replace("ö", "o\u0308").encode(),
    "total row": (CLEAN + "Total,1232.75,1203,,\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sgm_jax.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_reads_the_same_however_it_was_saved(read, variant):
    pd.testing.assert_frame_equal(read(VARIANTS[variant]), EXPECTED)


@pytest.mark.parametrize("extension", [".csv", ".tsv", ".csv.gz", ".xlsx", ".parquet"])
def test_what_is_written_reads_back(tmp_path, extension):
    frame = EXPECTED.assign(**{"=name": ["=1+1", "@cmd(1)", "-"]})
    sgm_jax.write(frame, tmp_path / f"out{extension}")
    pd.testing.assert_frame_equal(sgm_jax.read(tmp_path / f"out{extension}"), frame)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"a": ["=1+1", "{=2}", "http://x.test"], "b": [-1, 2, 3]})
    sgm_jax.write(frame, tmp_path / "out.csv")
    sgm_jax.write(frame, tmp_path / "out.xlsx")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "'=1+1,-1"
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet and b"hyperlink" not in sheet


def test_headers_are_told_from_data(read):
    assert read("1.5,a\n2.5,b\n7,a\n").to_dict("list") == {"column_1": [1.5, 2.5, 7], "column_2": ["a", "b", "a"]}
    assert read("2019,2020,2021\n5,3,9\n1,8,2\n").columns.tolist() == ["2019", "2020", "2021"]
    assert read("value\n10\n20\n30\n").to_dict("list") == {"value": [10, 20, 30]}


def test_ambiguity_names_the_option_that_settles_it(read):
    dates, numbers = "day,x\n01/02/2024,1\n03/04/2024,2\n", "a;b\nx;1.234\ny;5.678\n"
    with pytest.raises(InputError, match=r"'01/02/2024' could be day first or month first.*--date-format"):
        read(dates)
    with pytest.raises(InputError, match=r"'1.234'.*--decimal"):
        read(numbers)
    assert read(dates, date_format="%d/%m/%Y")["day"][0] == pd.Timestamp("2024-02-01")
    assert read(numbers, decimal=",")["b"].tolist() == [1234, 5678]


def test_unusable_files_are_refused(read, monkeypatch):
    monkeypatch.setattr("sgm_jax.data.files.grids.MAX_UNPACKED_BYTES", 1000)
    cases = [
        (b"", "a.csv", "empty"),
        (b"day,amount\n", "a.csv", "no rows"),
        (b"a,b\n\0\0\0\x01\x02", "a.csv", "not text"),
        (b"no", "a.xlsx", "workbook"),
        (b"no", "a.parquet", "Parquet"),
        ("a,a\n1,2\n", "a.csv", "two columns"),
        ("a,b\n1," + "x" * 100_001 + "\n2,y\n", "a.csv", "limit"),
        (gzip.compress(b"1\n" * 2000), "a.csv.gz", "limit"),
    ]
    for content, name, message in cases:
        with pytest.raises(InputError, match=message):
            read(content, name)


@pytest.mark.parametrize(
    ("name", "shape", "numbers"),
    [
        ("AirQualityUCI.csv", (9357, 15), 13),
        ("AirQualityUCI.xlsx", (9357, 15), 13),
        ("ETTh1.csv", (17420, 8), 7),
        ("Occupancy_Estimation.csv", (10129, 19), 17),
        ("ai4i2020.csv", (10000, 14), 12),
        ("bike_hour.csv", (17379, 17), 16),
        ("energydata_complete.csv", (19735, 29), 28),
        ("pbcseq.csv", (1945, 22), 21),
        ("stock_data.csv", (3685, 6), 6),
        ("adult.data", (32561, 15), 6),
        ("adult.test", (16281, 15), 6),
        ("default.csv", (30000, 24), 24),
        ("magic04.data", (19020, 11), 10),
        ("online_shoppers_intention.csv", (12330, 18), 14),
        ("spambase.data", (4601, 58), 58),
        ("taxis.csv", (6433, 14), 6),
        ("titanic.csv", (891, 11), 6),
    ],
)
def test_published_files_read_as_they_stand(real_data, name, shape, numbers):
    frame = sgm_jax.read(real_data(name))
    assert (frame.shape, frame.select_dtypes("number").shape[1]) == (shape, numbers)


def column_of(tmp_path, cells):
    (tmp_path / "a.tsv").write_text("n\tcell\n" + "".join(f"{3 * row}\t{cell}\n" for row, cell in enumerate(cells)))
    return sgm_jax.read(tmp_path / "a.tsv")["cell"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "2.25", "630000000000000000"], [1.5, 2.25, 6.3e17]),
        (["1.5", "\u20132.25"], [1.5, -2.25]),
        (["$12345678901234567890123", "$1"], [1.2345678901234567890123e22, 1]),
        (["7", r"\N", "8"], [7, None, 8]),
        (["1:26.5", r"\N", "NA"], ["1:26.5", None, None]),
        (["2021-03-04", "0000-00-00"], [pd.Timestamp("2021-03-04"), None]),
        (["-1 days +23:59:59", "", "1 days 00:00:00.5"], [pd.Timedelta("-1s"), None, pd.Timedelta("86400.5s")]),
    ],
)
def test_cells_as_databases_and_typesetters_write_them(tmp_path, cells, expected):
    assert [None if pd.isna(cell) else cell for cell in column_of(tmp_path, cells)] == expected


@pytest.mark.parametrize(
    "cells",
    [[",".join(map(str, range(290, 400))), "290,291"], ["1234567890123456789", "1.23E+18"], ["30 days", "60 days"]],
)
def test_lists_codes_and_terms_stay_text(tmp_path, cells):
    assert column_of(tmp_path, cells).tolist() == cells
