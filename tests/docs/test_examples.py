"""The manual's examples run, in its order, with training cut short."""

import re
from functools import partial
from pathlib import Path

import pytest

import sgm_jax

ROOT = Path(__file__).parents[2]
PAGES = ["tables", "series", "conditioning", "evaluation", "scale", "extending"]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


@pytest.mark.usefixtures("adam_only")
def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("fit_table", "fit_series"):
        monkeypatch.setattr(sgm_jax, name, partial(getattr(sgm_jax, name), steps=20))
    assert {page.stem for page in ROOT.glob("docs/*.md") if examples(page)} == set(PAGES)
    names = {}
    for page in PAGES:
        for code in examples(ROOT / "docs" / f"{page}.md"):
            exec(code, names)
    assert (names["older"]["age"] == 70).all() and (names["paths"]["date"].dt.day_of_week < 5).all()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
