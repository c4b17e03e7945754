"""Commands that give real rows back leave their cells as they were written."""

import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.cli.app import main

ROWS = range(60)
WRITTEN = pd.DataFrame(
    {
        "dose": [f"{1 + i % 7}.{i % 10}0" for i in ROWS],
        "born": [f"{1 + i % 28:02d}/{1 + i % 12:02d}/{50 + i * 7 % 40}" for i in ROWS],
        "pay": [f"${1200 + i * 37 % 900:,}" for i in ROWS],
        "member": ["TRUE", "FALSE", "FALSE"] * 20,
        "town": ["Тверь ", " Омск"] * 30,
    }
)
SPELLINGS = {"dose": r"\d\.\d\d", "born": r"\d\d/\d\d/[5-8]\d", "pay": r"\$\d,\d{3}", "member": "TRUE|FALSE"}


def text_of(path, **options):
    return pd.read_csv(path, dtype="str", keep_default_na=False, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cells"))

        def run(line):
            assert main(line.split()) == 0

        WRITTEN.to_csv("real.csv", index=False, encoding="cp1251")
        run("fit real.csv --encoding cp1251 --out model --steps 2 --holdout-out held.csv")
        yield run


@pytest.fixture(scope="module")
def gaps(run):
    frame = WRITTEN.mask(np.arange(60)[:, None] % 10 == np.arange(5), "").assign(version="1.10", well="2E3", n="7")
    frame.to_csv("gaps.csv", index=False)
    return frame


def test_impute_changes_only_missing_cells_and_spells_them_alike(run, gaps):
    run("impute model gaps.csv --out filled.csv --seed 0")
    filled = text_of("filled.csv")
    assert ((filled == gaps) == (gaps != "")).all(axis=None)
    assert all(filled[name].str.fullmatch(pattern).all() for name, pattern in SPELLINGS.items())


@pytest.mark.parametrize("extension", ["xlsx", "parquet"])
def test_a_typed_output_has_values_and_keeps_unknown_codes_as_text(run, gaps, extension):
    run(f"impute model gaps.csv --out filled.{extension}")
    filled = pd.read_parquet("filled.parquet") if extension == "parquet" else None
    filled = pd.read_excel("filled.xlsx", engine="calamine", dtype=object) if filled is None else filled
    assert filled.loc[9, ["pay", "version", "well", "n"]].tolist() == [1533, "1.10", "2E3", 7]


def test_a_workbooks_cells_keep_their_types(run, gaps):
    sgm_jax.write(gaps.assign(pay=[None, *range(1300, 1359)]), "gaps.xlsx")
    run("impute model gaps.xlsx --sheet synthetic --out again.xlsx")
    filled = pd.read_excel("again.xlsx", engine="calamine", dtype=object)
    assert filled.loc[9, ["dose", "pay", "version"]].tolist() == ["3.90", 1308, "1.10"]
    assert 1200 <= filled["pay"][0] <= 2100


def test_decimal_commas_keep_their_semicolons(run, gaps):
    european = gaps.assign(dose=gaps["dose"].str.replace(".", ","), pay=gaps["pay"].str.replace(",", ".").str[1:])
    european[list(WRITTEN)].to_csv("european.csv", sep=";", index=False)
    run("impute model european.csv --out semicolons.csv")
    filled = sgm_jax.read("semicolons.csv")
    assert filled["pay"].between(1200, 2100).all() and filled["dose"].between(1, 8).all()
    assert text_of("semicolons.csv", sep=";")["pay"].str.fullmatch(r"\d\.\d{3}").all()


def test_scored_and_held_out_rows_are_as_written(run, gaps):
    run("log-prob model gaps.csv --out scored.csv")
    pd.testing.assert_frame_equal(text_of("scored.csv").drop(columns="log_prob"), gaps)
    assert len(text_of("held.csv").merge(WRITTEN)) == 6


def test_a_report_reads_the_other_files_like_the_real_one(run, monkeypatch):
    def evaluate(*frames, **_):
        seen.extend(frames)
        raise KeyboardInterrupt

    seen = []
    monkeypatch.setattr(sgm_jax, "evaluate", evaluate, raising=False)
    WRITTEN.head(10).to_csv("ours.csv", index=False)
    WRITTEN.head(10).to_csv("theirs.csv", index=False, encoding="cp1251")
    main(["report", "real.csv", "ours.csv", "--holdout", "theirs.csv", "--encoding", "cp1251", "--out", "a.html"])
    for other in seen[1], seen[2]:
        pd.testing.assert_frame_equal(other, seen[0].head(10))
