"""Models that the first release saved still open, and answer as they did."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sgm_jax

FOLDER = Path(__file__).parent / "format1"
answers = runpy.run_path(FOLDER / "make.py")["answers"]


def share_alike(now, then):
    if then.dtype.kind == "f":
        return np.isclose(now, then, rtol=1e-3, atol=0.02, equal_nan=True).mean()
    return (now.astype("str").fillna("") == then.astype("str").fillna("")).mean()


@pytest.mark.parametrize("name", ["table", "stasy", "tsgm", "seasonal", "panel"])
def test_a_format_1_model_answers_as_it_did(name):
    assert json.loads((FOLDER / name / "model/model.json").read_text())["format"] == 1
    model, real = sgm_jax.load(FOLDER / name / "model"), pd.read_parquet(FOLDER / name / "real.parquet")
    for question, now in answers(name, model, real).items():
        then = pd.read_parquet(FOLDER / name / f"{question}.parquet")
        assert now.shape == then.shape and now.dtypes.equals(then.dtypes)
        # Another processor rounds otherwise, which now and then tips a draw over an edge.
        assert {column: share_alike(now[column], then[column]) >= 0.9 for column in then} == dict.fromkeys(then, True)
