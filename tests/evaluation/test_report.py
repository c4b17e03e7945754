import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import sgm_jax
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
