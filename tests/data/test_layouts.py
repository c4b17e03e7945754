"""No row is swallowed, no column shifted, and the header is told from the data."""

import time

import pandas as pd
import pytest
import xlsxwriter

import sgm_jax
from sgm_jax import InputError

NAMES = [f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di", "Ed", "Flo") for last in ("Lee", "Ng", "Orr", "Poe")]


@pytest.fixture
def read(tmp_path):
    def read(lines, name="data.csv", **options):
        (tmp_path / name).write_bytes(lines if isinstance(lines, bytes) else "\n".join(lines).encode())
        return sgm_jax.read(tmp_path / name, **options)

    return read


def rows(pattern, count=24):
    return [pattern.format(i=i, odd=2 * i + 1, name=NAMES[i % 24], ill=["flu", "gout"][i % 2]) for i in range(count)]


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize("marks", [('"Hello', '"Bye'), ('"Hello', 'pipe 5"'), ('"', '"'), ('"Big" Jim', '"open')])
def test_stray_quotation_marks_are_characters(read, delimiter, marks):
    titles = ["plain"] * 24
    titles[5], titles[15] = marks
    frame = read([delimiter.join(row) for row in [("n", "title", "m"), *(("1", title, "2") for title in titles)]])
    assert frame.to_dict("list") == {"n": [1] * 24, "title": titles, "m": [2] * 24}


def test_quoted_cells_hold_delimiters_marks_and_line_breaks(read):
    lines = ["n,text", '1,"a, b\r\n\r\nc, ""d"""', '2,"e\nf, g"', r'3,"say \"hi\", Al"', '4, "h,i" ']
    assert read(lines)["text"].tolist() == ['a, b\r\n\r\nc, "d"', "e\nf, g", 'say "hi", Al', "h,i"]


@pytest.mark.parametrize("line", [3, 150, 290])
@pytest.mark.parametrize("bad", ["7,Leeds, UK,5", "7,Leeds, UK,", "7,5", '7,"Leeds, UK,5', "7,Le\neds,5"])
def test_a_row_whose_cells_would_shift_is_refused(read, line, bad):
    lines = ["x,city,y", *rows("{i},York,{odd}", 300)]
    lines[line] = bad
    with pytest.raises(InputError, match=rf"line ({line + 1}|{line + 2}) "):
        read(lines)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_rows_keep_their_order_among_line_breaks_and_short_rows(read, ending):
    lines = ["Title", "", "n,text,note", '1,"a\nb",x', "2,c", "", '3,"d\n\ne",y', "4,f,z", '5,"g,h"', "6,i,w"]
    frame = read(ending.join(lines).encode())
    assert frame["n"].tolist() == [1, 2, 3, 4, 5, 6]
    assert frame["text"].tolist() == [
        "a\nb",
        "c",
        "d\n\ne",
        "f",
        "g,h",
        "i",
    ]


def test_empty_last_cells_may_be_left_out_or_added(read):
    frame = read(["x,city,note", *rows("{i},York"), "24,Hull,late", "25,Hull,,,"])
    assert frame.shape == (26, 3) and frame["note"].dropna().tolist() == ["late"]


@pytest.mark.parametrize("delimiter", ["\t", " ", ","])
def test_rs_row_names_get_a_column_of_their_own(read, delimiter):
    frame = read([line.replace("|", delimiter) for line in ['"age"|"who"', *rows('"r{i}"|{odd}|"{name}"')]], "a.txt")
    assert frame.iloc[1].to_dict() == {"column_1": "r1", "age": 3, "who": "Ann Ng"}


def test_a_header_that_lacks_a_name_is_refused(read):
    with pytest.raises(InputError, match=r"line 2 .* 3 cells, where 2"):
        read(["a,b", *rows("{ill},{i},{odd}")])


def test_spaces_part_columns_but_not_words(read):
    assert read(rows(" 00{i}   1997010{i}  {odd}.5", 9), "a.txt").iloc[1].tolist() == ["001", 19970101, 3.5]
    assert read(["x y", *rows("{i},5 {odd},25")], "a.txt").iloc[1].tolist() == [1.5, 3.25]
    for lines in [
        ["full name", *NAMES],
        ["address", *rows("{odd} High Street")],
        ["due on", *rows("1{i} May 2024", 9)],
    ]:
        assert read(lines, "a.txt").columns.tolist() == lines[:1]


def test_one_column_of_decimal_commas_needs_the_mark(read):
    lines = ["price", "1,5", "2,25", "3"]
    with pytest.raises(InputError, match="--decimal"):
        read(lines)
    assert read(lines, decimal=",")["price"].tolist() == [1.5, 2.25, 3]


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("country,2019,2020", "c{i},0.{odd},0.{odd}"),
        ("country,2020,2010", "{name},20{odd}1,{odd}"),
        ("country,2019", "{name},0.{odd}"),
        ("sample,400,402,404", "s{i},0.{odd},0.5,0.{odd}"),
        ("name,0.1,1,10", "{name},50{i},51{i},49{i}"),
        ("shop,2024-01-31,2024-02-29", "{name},{i},{odd}"),
        ("0,1", "0.{odd},1.{odd}"),
        ("Full Name,Diagnosis", "{name},{ill}"),
        ("Kunde,Befund", "{name},{ill}"),
        (",weight", "{i},{odd}"),
    ],
)
def test_a_header_is_not_taken_for_data(read, header, pattern):
    frame = read([header, *rows(pattern)])
    assert frame.columns.tolist() == [name or "column_1" for name in header.split(",")] and len(frame) == 24


@pytest.mark.parametrize(
    ("first", "pattern"),
    [
        ("Gus Ray,gus@x.test,flu", "{name},p{i}@x.test,{ill}"),
        ("Gus Ray,gus@x.test,lupus", "{name},p{i}@x.test,{ill}"),
        ("Gus Ray,flu", "{name},{ill}"),
        ("Gus Ray,unknown,flu", "{name},{odd},{ill}"),
        ("Gus Ray,,,,", "{name},{odd},{ill},{i},{i}"),
        ("Gus Ray,1990,1995", "{name},19{i:02d},19{odd:02d}"),
        ("flu,1,2,3", "{ill},{i},{odd},{i}"),
    ],
)
def test_a_person_is_not_taken_for_a_header(read, first, pattern):
    frame = read([first, *rows(pattern)])
    assert len(frame) == 25 and frame["column_1"][0] == first.split(",")[0]


def test_a_header_that_cannot_be_told_is_asked_for(read):
    lines = ["Gus Ray,lupus", *rows("{name},{ill}")]
    with pytest.raises(InputError, match="--header yes or --header no"):
        read(lines)
    assert len(read(lines, header=False)) == 25 and read(lines, header=True).columns.tolist() == ["Gus Ray", "lupus"]


def test_notes_are_skipped_and_sparse_rows_are_not(read):
    table = ["name,age,score,ill", "Al Ek,unknown,unknown,flu", *rows("{name},{odd},{i},{ill}"), "Gus Ray,,,"]
    above = [*(f"# line {i}" for i in range(8)), "# a, b, c", "Exported by,Jo,today,"]
    frame = read([*above, *table, "Source: a survey,,,"])
    assert frame["name"].tolist() == ["Al Ek", *NAMES, "Gus Ray"]
    assert frame.attrs["skipped"] == ["10 row(s) above the header", "1 row(s) of notes or totals below the table"]
    assert len(read(["firm,sales,sector", *rows("{name},{odd},{ill}"), "Total,9,oil"])) == 25


def test_encodings(read):
    assert read(b"a,b\n" + b"1,x\n" * 60_000 + "2,✓\n".encode())["b"].iloc[-1] == "✓"
    assert read(b"a,b\n1,x\x1b[0m\n2,y\n")["b"][0] == "x\x1b[0m"
    russian = "город,n\nТверь,1\nОмск,2\n".encode("cp1251")  # noqa: RUF001
    assert read(russian, encoding="cp1251")["город"][0] == "Тверь"
    for options, message in [
        ({"encoding": "utf-8"}, "not text in utf-8"),
        ({"encoding": "klingon"}, "not an encoding"),
        ({"decimal": ";"}, "decimal=';'"),
        ({"sheet": "data"}, "not a workbook"),
    ]:
        with pytest.raises(InputError, match=message):
            read(russian, **options)


def test_the_fullest_visible_sheet_is_read_unless_another_is_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        notes, data, codes = map(book.add_worksheet, ["notes", "data", "codes"])
        notes.write("A1", "Notes"), notes.write("Z90", "v2")
        data.write_column("A1", ["x", 1.234, "2,5", 2.5e16])
        codes.write_column("A1", ["code", *range(99)]), codes.hide()
    frame = sgm_jax.read(path, decimal=",")
    assert frame["x"].tolist() == [1.234, 2.5, 2.5e16] and "'notes', 'codes' (hidden)" in frame.attrs["skipped"][0]
    assert len(sgm_jax.read(path, sheet="codes")) == 99
    with pytest.raises(InputError, match="no sheet 'Data'; it has 'notes', 'data'"):
        sgm_jax.read(path, sheet="Data")


@pytest.mark.parametrize("cell", ["y", "1", '"', "1,", " ", "1:", '" '])
def test_a_long_cell_takes_no_long_time(tmp_path, cell):
    text = "a" + cell * (99_000 // len(cell)) + "z"
    pd.DataFrame({"n": range(30), "text": ["x", text] * 15}).to_csv(tmp_path / "a.csv", index=False)
    start = time.process_time()
    assert sgm_jax.read(tmp_path / "a.csv")["text"][1] == text
    assert time.process_time() - start < 5


def test_marks_that_never_close_take_no_long_time(read):
    start = time.process_time()
    assert read(["size,n,title", *rows('5",{i},"Hello', 20_000)])["n"].tolist() == list(range(20_000))
    assert time.process_time() - start < 10


def test_published_files_with_spaces_and_two_digit_years(real_data):
    assert sgm_jax.read(real_data("CDNOW_sample.txt")).shape == (6919, 5)
    assert sgm_jax.read(real_data("HRDataset_v14.csv"))["DOB"].dt.year.between(1951, 1992).all()


PEOPLE = ["Susan Miller", "Peter Nowak", "Maria Garcia", "David Jones", "Laura Rossi", "Kevin Murphy", "Anna Becker"]


@pytest.mark.parametrize(
    "lines",
    [
        [f"{name},{job}" for name, job in zip(PEOPLE, ["Actuary", *["Sales manager", "Cook"] * 3], strict=True)],
        [name.lower().replace(" ", ",") for name in PEOPLE],
        ["Emily Evans,Type 1 diabetes,Kansas City", *(f"{name},flu,York" for name in PEOPLE * 3)],
        ["withheld,ee@example.com", *rows("{odd},p{i}@example.com")],
    ],
)
def test_a_person_never_becomes_the_header(read, lines):
    with pytest.raises(InputError, match="--header yes or --header no"):
        read(lines)
    assert len(read(lines, header=False)) == len(lines)


def test_headings_in_other_languages_are_a_header(read):
    frame = read(["Vorname,Nachname", *(name.replace(" ", ",") for name in PEOPLE * 3)])
    assert list(frame) == ["Vorname", "Nachname"]


def test_a_person_with_words_for_numbers_is_no_row_of_units(read):
    assert len(read(["who,maths,art", "Emily Evans,absent,absent", *(f"{name},61,72" for name in PEOPLE)])) == 8


def test_a_first_column_that_the_header_names_is_not_row_names(read):
    with pytest.raises(InputError, match=r"line 2 .* 3 cells, where 2"):
        read(["product,price", *rows("pen {i},{odd},25")])
