import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.data.codec.decoding import detokenise
from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.fitting import fit_codec

POOL = "Other (rare)"


def staff(executives):
    rng = np.random.default_rng(0)
    job = np.array([*executives, *rng.choice(["analyst", "clerk", "fitter"], 500)])
    pay = np.where(np.arange(len(job)) < len(executives), 180_000, 50_000) + rng.normal(0, 4000, len(job)).round(2)
    return pd.DataFrame({"job": job, "pay": pay})


def as_learned(frame, **hints):
    encoded = fit_codec(frame, Hints(**hints))
    codec = encoded.codec
    return codec.decode(detokenise(codec, codec.tokenise(encoded.values)).values, np.random.default_rng(0))


def test_rare_levels_share_a_pool_that_keeps_their_rows_apart():
    model = sgm_jax.fit_table(staff(["chair", "treasurer", "counsel", "secretary", "provost"] * 4), steps=500)
    rows = model.sample(5000, seed=0)
    assert set(rows["job"]) == {"analyst", "clerk", "fitter", POOL}
    assert (rows["job"][rows["pay"] > 80_000] == POOL).all() and (rows["job"] == POOL).mean() == pytest.approx(
        0.04, abs=0.015
    )
    gappy = pd.DataFrame({"job": ["chair"] * 50, "pay": np.nan})
    filled = model.impute(gappy, seed=0)
    assert (filled["job"] == "chair").all() and filled["pay"].median() > 150_000
    with pytest.raises(sgm_jax.InputError, match="no category 'chair'"):
        model.sample(1, given={"job": "chair"})


def test_with_too_few_for_a_pool_their_rows_are_left_out():
    rows = as_learned(staff(["chair", "chair", "treasurer", "counsel"]))
    assert len(rows) == 500 and set(rows["job"]) == {"analyst", "clerk", "fitter"} and rows["pay"].max() < 70_000


def test_a_public_column_keeps_every_level():
    frame = staff(["chair", "treasurer"])
    rows = as_learned(frame, public=["job"])
    assert rows["job"].equals(frame["job"]) and rows["pay"].max() < 70_000


def test_a_public_column_does_not_give_away_the_rest_of_its_rows():
    frame = staff([]).assign(desk=[f"desk {k}" for k in range(500)])
    assert not any(column.lookup for column in fit_codec(frame, Hints(public=["desk"])).codec.columns)


def test_numbered_levels_are_pooled_as_minus_one():
    frame = pd.DataFrame({"grade": [*range(10, 16), *[1, 2] * 20]})
    assert as_learned(frame, kinds={"grade": "category"})["grade"].tolist() == [-1] * 6 + [1, 2] * 20


def test_a_lookup_holds_outside_the_pool_and_is_free_inside_it():
    town = np.array([*(f"hamlet {letter}" for letter in "abcdefghijkl"), *["ash", "elm", "oak", "yew"] * 50])
    frame = pd.DataFrame({"town": town, "shire": [*["east", "west"] * 6, *["east", "east", "west", "west"] * 50]})
    assert fit_codec(frame).codec.columns[1].lookup
    rows = as_learned(frame)
    assert rows["shire"].equals(frame["shire"]) and (rows["town"][:12] == POOL).all()


@pytest.mark.parametrize(
    "cells", [[3.5, 1.25, 9.75], ["p", "q", "p"], pd.to_datetime(["2001-02-03", "2004-05-06", "2007-08-09"])]
)
def test_a_column_that_too_few_fill_comes_back_empty_in_its_dtype(cells):
    frame = staff([]).assign(sparse=pd.Series(cells))
    rows = as_learned(frame)
    assert rows["sparse"].isna().all() and rows.dtypes.equals(frame.dtypes)
