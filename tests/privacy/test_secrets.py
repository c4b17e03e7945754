"""What one owner alone holds is in neither the model nor its samples, and owners come back only by chance."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.series import TSGM, TSGMNetwork, TSGMTraining
from sgm_jax.series.fast.fitting import untrained_model
from sgm_jax.series.fit import plan_series
from sgm_jax.tables import FineTuning, STaSy, STaSyNetwork, STaSyTraining
from sgm_jax.tables.fit import plan_table

WORD, AMOUNT, OUTLIER = "quinsy", 61.7391, 7.7e8


def with_secrets(seed):
    """Owners of random number and size, of whom one has a level, an amount and an outlier, each in many rows."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(25, 120))
    sizes = rng.integers(3, 12, count)
    sizes[0] = rng.choice([8, 30, 150])
    who = np.repeat(np.arange(count), sizes)
    theirs, n = who == 0, len(who)
    frame = pd.DataFrame(
        {
            "home": rng.normal(50, 3, count).round(5)[who],
            "wage": np.append(OUTLIER, rng.lognormal(10, 0.3, count - 1).round(2))[who],
            "fee": np.where(theirs & (rng.random(n) < 0.8), AMOUNT, rng.gamma(3, 20, n).round(4)),
            "bonus": np.where(theirs, AMOUNT, np.nan),
            "illness": np.where(theirs & (rng.random(n) < 0.8), WORD, rng.choice(["flu", "gout", "cold"], n)),
        }
    )
    keyed = [frame, frame.assign(zq=who + 1), frame.assign(patient_id=who + 700), frame.set_axis(who)][seed % 4]
    return keyed.iloc[rng.permutation(n)], who


def numbers_in(text):
    return np.array([float(token) for token in re.findall(r"-?\d+\.\d+(?:e[-+]?\d+)?", text)])


def assert_no_secret(text, frame):
    numbers = numbers_in(text)
    assert WORD not in text and AMOUNT not in numbers and np.abs(numbers).max() < 1e7
    assert np.isin(frame["home"].unique(), numbers).sum() <= 1


@pytest.mark.parametrize("seed", range(16))
def test_no_secret_is_in_a_tables_codec(seed):
    frame, _ = with_secrets(seed)
    assert_no_secret(repr(plan_table(frame).encoded.codec), frame)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("panel", [False, True], ids=["log", "panel"])
def test_no_secret_is_in_a_series_schema_or_channels(seed, panel):
    frame, _ = with_secrets(seed)
    # In the panel, an owner may have several entities.
    visit = frame.groupby("home").ngroup() * 100 + frame.groupby("home").cumcount() // 4
    plan = plan_series(frame.assign(visit=visit.to_numpy()), entity="visit") if panel else plan_series(frame, window=8)
    model = untrained_model(plan.recipe, plan.data)
    assert_no_secret(repr((model.series, model.first_row, model.recursion)), frame)


STASY = STaSy(network=STaSyNetwork((8,)), train=STaSyTraining(batch=32), fine_tune=FineTuning(epochs=0))
SMALL_TSGM = TSGM(4, network=TSGMNetwork(4, 4, 1, 4, 4, 1, 8, 0), train=TSGMTraining(pretrain_steps=5))
FITS = {
    "fast table": lambda frame: sgm_jax.fit_table(frame, steps=5),
    "stasy": lambda frame: sgm_jax.fit_table(frame[["wage", "fee", "illness", "patient_id"]], recipe=STASY, steps=5),
    "fast series": lambda frame: sgm_jax.fit_series(frame, window=4, steps=5),
    "tsgm": lambda frame: sgm_jax.fit_series(frame[["home", "wage", "fee"]], recipe=SMALL_TSGM, steps=5),
}


@pytest.mark.parametrize("recipe", FITS)
@pytest.mark.usefixtures("adam_only")
def test_no_secret_is_saved_or_sampled(recipe, tmp_path):
    frame, _ = with_secrets(2)
    model = FITS[recipe](frame)
    model.save(tmp_path / "model")
    stored = json.dumps(json.loads((tmp_path / "model/model.json").read_text())["model"] | {"config": None})
    assert_no_secret(stored + model.sample(100, seed=0).to_csv(), frame)


def test_trained_owners_come_back_no_more_often_than_unseen_ones():
    rng, count, each = np.random.default_rng(0), 300, 12
    people = pd.DataFrame({"years": rng.integers(20, 70, count), **{k: rng.choice(list("wxyz"), count) for k in "abc"}})
    who = np.repeat(np.arange(count // 2), each)
    fee = rng.gamma(4, 10, len(who)).round(2)
    frame = people.iloc[who].assign(client_id=who + 500, fee=fee, tax=(fee * rng.lognormal(0, 0.2, len(who))).round(2))
    rows = sgm_jax.fit_table(frame.reset_index(drop=True)).sample(len(frame), seed=0)

    back = pd.MultiIndex.from_frame(people).isin(pd.MultiIndex.from_frame(rows[people.columns]))
    trained, unseen = back[: count // 2].mean(), back[count // 2 :].mean()
    assert trained - unseen < 2.5 * np.sqrt(4 * back.var() / count)
    # Stopping early for the owners' sake must not cost what changes from row to row.
    assert rows["fee"].corr(rows["tax"]) == pytest.approx(frame["fee"].corr(frame["tax"]), abs=0.04)
    assert sgm_jax.evaluate(frame, rows).scores["exposed_owners"] == 0
