import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import sgm_jax
from sgm_jax.evaluation.page import render
from sgm_jax.evaluation.verdicts import verdicts

ODD = "<script>document.title='ran'</script> $\\frac$"


def table(seed, n=1500):
    rng = np.random.default_rng(seed)
    x = rng.multivariate_normal(np.zeros(5), 0.8 + 0.2 * np.eye(5), n)
    frame = pd.DataFrame(x, columns=[ODD, *"bcde"]).assign(email=[f"p{seed}.{k}@real.test" for k in range(n)])
    return frame.assign(group=np.where(x[:, 0] > 0, ODD, "plain"), label=x[:, 1] + rng.normal(size=n) > 0)


def series(seed, n=3000):
    times = pd.date_range("2024-01-01", periods=n, freq="h")
    noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 2))).ewm(alpha=0.2).mean()
    return pd.DataFrame({"time": times, "load": noise[0] + np.sin(times.hour / 24 * 2 * np.pi), "heat": noise[1]})


REAL, FRESH, HOLDOUT = table(0), table(1), table(2, 600)


def grades(report):
    return [
        verdict.grade for verdict in verdicts(report.scores, len(report.comparison.real), report.series is not None)
    ]


def test_fresh_rows_from_the_same_source_are_good():
    report = sgm_jax.evaluate(REAL, FRESH, HOLDOUT)
    assert grades(report) == ["good"] * 3
    expected = {"detection": 1, "coverage": 0.97, "copied": 0, "memorised": 0, "auroc": report.scores["auroc_real"]}
    assert {name: report.scores[name] for name in expected} == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("holdout", [None, HOLDOUT], ids=["alone", "with a holdout"])
@pytest.mark.parametrize("share", [0.1, 1])
def test_replayed_rows_are_copying(share, holdout):
    count = int(share * len(REAL))
    report = sgm_jax.evaluate(REAL, pd.concat([REAL[:count], FRESH[count:]]).drop(columns="email"), holdout)
    assert grades(report)[2] == "poor" and report.scores["copied"] == pytest.approx(share, abs=0.03)
    assert ("memorised" in report.scores) == (holdout is not None)


def privacy(real, synthetic, **options):
    return grades(sgm_jax.evaluate(real, synthetic, **options))[2]


def people(seed, n):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "wage": rng.lognormal(10, 0.5, n).round(),
            "height": rng.normal(170, 9, n).round(1),
            "age": rng.integers(18, 90, n),
            "town": rng.choice(["ash", "elm", "oak"], n),
        }
    )


DISGUISES = {
    "as it is": lambda rows: rows,
    "single precision": lambda rows: rows.astype({"wage": "float32", "height": "float32"}),
    "as text": lambda rows: rows.astype("str"),
    "another label": lambda rows: rows.assign(town="elm"),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("copies", [1, 3], ids=["once", "thrice"])
def test_one_real_row_among_thousands_is_found(disguise, copies):
    real, fresh = people(0, 400), people(1, 4000)
    repeated = pd.concat([real] * copies, ignore_index=True)
    assert privacy(repeated, DISGUISES[disguise](fresh)) == "good"
    assert privacy(repeated, DISGUISES[disguise](pd.concat([fresh, real[7:8]], ignore_index=True))) != "good"


def test_a_few_jittered_rows_among_thousands_are_found():
    noise = np.random.default_rng(0).normal(0, 0.002, (20, 5))
    jittered = REAL[:20].assign(**{name: REAL[name][:20] + noise[:, k] for k, name in enumerate([ODD, *"bcde"])})
    report = sgm_jax.evaluate(REAL, pd.concat([FRESH, jittered]).drop(columns="email"))
    assert grades(report)[2] == "poor" and report.scores["exposed_rows"] == pytest.approx(20, abs=3)


@pytest.mark.parametrize("seed", range(4))
def test_rows_that_meet_by_chance_in_a_coarse_table_are_not_copies(seed):
    real, fresh = (
        people(2 * seed + side, 600).drop(columns=["wage", "height"]).assign(k=np.arange(600) % 5) for side in (0, 1)
    )
    report = sgm_jax.evaluate(real, fresh)
    assert report.scores["exact_copies"] > 0.3 and grades(report)[2] == "good"
    assert privacy(real, real) == "poor"


def test_a_replay_is_found_in_a_table_of_a_few_crowded_combinations():
    real, fresh = (people(seed, 900)[["town"]].assign(k=lambda rows: rows.index % 4) for seed in (0, 1))
    assert privacy(real, fresh) == "good" and privacy(real, real.sample(frac=1, random_state=0)) == "poor"


def test_one_real_owner_with_new_rows_is_found():
    rng, owners = np.random.default_rng(0), people(0, 150)

    def with_visits(owners):
        return owners.iloc[np.arange(len(owners)).repeat(6)].assign(fee=rng.gamma(2, 30, 6 * len(owners)))

    assert privacy(with_visits(owners), with_visits(people(1, 150))) == "good"
    report = sgm_jax.evaluate(with_visits(owners), with_visits(pd.concat([people(1, 150), owners[:1]])))
    assert report.scores["exposed_owners"] == 1 and grades(report)[2] != "good"


@pytest.mark.parametrize("spell", [float, str, lambda number: f" {number:09d} "], ids=["float", "text", "padded"])
def test_one_real_identifier_is_found_in_any_dtype(spell):
    real, numbers = people(0, 300).assign(account_no=np.arange(300) * 11 + 70_000), np.arange(2000) + 900_000
    assert privacy(real, people(1, 2000).assign(account_no=list(map(spell, numbers)))) == "good"
    numbers[5] = 70_033
    assert privacy(real, people(1, 2000).assign(account_no=list(map(spell, numbers)))) == "poor"


def test_a_held_out_row_is_a_real_row_too():
    assert privacy(people(0, 500), pd.concat([people(1, 500), people(2, 100)[:9]]), holdout=people(2, 100)) == "poor"


def test_one_real_stretch_in_a_long_series_is_found_even_if_shifted():
    real, fresh = (series(seed).round({"load": 3, "heat": 3}) for seed in (0, 1))
    fresh.loc[500:560, ["load", "heat"]] = real.loc[1000:1060, ["load", "heat"]].to_numpy() + 0.25
    report = sgm_jax.evaluate(real, fresh, time="time")
    assert report.scores["exposed_stretches"] >= 3 and grades(report)[2] == "poor"


def test_the_page_draws_no_real_trace_and_no_level_of_one_owner(monkeypatch):
    rng, who = np.random.default_rng(0), np.arange(40).repeat(30)

    def panel():
        level = rng.normal(size=len(who)).cumsum().round(2)
        return pd.DataFrame(
            {"who": who, "level": level, "ward": np.where(who == 0, "Isolation", rng.choice(["a", "b"], len(who)))}
        )

    figures = []
    monkeypatch.setattr("sgm_jax.evaluation.page._embedded", lambda figure: figures.append(figure) or "")
    report = sgm_jax.evaluate(panel(), panel(), entity="who")
    render(report)
    windows = next(figure for figure in figures if figure.subfigs)
    assert not any(axes.lines for axes in windows.axes)
    assert "Isolation" not in {text.get_text() for figure in figures for text in figure.findobj(Text)}


def test_shuffled_columns_are_poor():
    rng = np.random.default_rng(0)
    report = sgm_jax.evaluate(REAL, REAL.apply(lambda cells: rng.permutation(cells.to_numpy())), HOLDOUT, target="c")
    assert (
        grades(report) == ["poor"] * 3
        and report.scores["shape_error"] == 0
        and report.scores["r2"] < 0 < report.scores["r2_real"]
    )


def test_a_holdout_that_is_still_in_the_real_file_is_taken_out():
    assert len(sgm_jax.evaluate(pd.concat([REAL, HOLDOUT]), FRESH, HOLDOUT).comparison.real) == len(REAL)


def test_series_are_judged_on_their_order_in_time(tmp_path):
    real = series(0)
    fresh = sgm_jax.evaluate(real, series(1), series(2, 600), time="time")
    assert grades(fresh) == ["good"] * 3
    assert grades(sgm_jax.evaluate(real, real, time="time"))[2] == "poor"
    assert (
        grades(
            sgm_jax.evaluate(
                real, real.sample(frac=1, random_state=0).assign(time=real["time"].to_numpy()), time="time"
            )
        )[0]
        == "poor"
    )
    fresh.to_html(tmp_path / "report.html")
    assert "The daily cycle" in (tmp_path / "report.html").read_text()


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "report.html"
    sgm_jax.evaluate(REAL.rename(columns={"email": f"{ODD}2"}), FRESH, target=ODD).to_html(file)
    return file


def test_the_page_stands_alone_and_quotes_no_identifier(page):
    text = page.read_text()
    assert "<script" not in text and "&lt;script" in text and "real.test" not in text and "http:" not in text
    assert "not measured" in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_names_as_text(page, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run"
    flags += " --disable-background-networking --disable-component-update --disable-sync"
    root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), *root, f"--user-data-dir={tmp_path}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>Synthetic data report</title>" in dom and dom.count("<img") == 3
