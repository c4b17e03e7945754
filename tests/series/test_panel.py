import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sgm_jax


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(0)
    lengths = rng.integers(3, 13, 400)
    patient, n = np.repeat(np.arange(400), lengths), lengths.sum()
    frame = pd.DataFrame(
        {
            "patient": [f"P{k:04d}" for k in patient],
            "day": rng.integers(20, 60, n),
            "arm": np.array(["A", "B"])[patient % 2],
        }
    )
    frame["day"] = frame.groupby("patient")["day"].transform(lambda gaps: gaps.cumsum() - gaps.iloc[0])
    frame["age"] = np.append(117.77, rng.normal(55, 8, 399).round(2))[patient]
    drift = pd.Series(rng.normal(np.where(patient % 2, 1, -1), 0.5)).groupby(patient).cumsum()
    frame["weight"] = (rng.normal(80, 10, 400)[patient] + drift).round(1)
    frame["lab"] = np.where(rng.random(n) < 0.3, -200, rng.poisson(30, n))
    frame["ward"] = np.where(patient == lengths.argmax(), "Isolation", rng.choice(["east", "west"], n))
    return frame


@pytest.fixture(scope="module")
def model(visits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel") / "model"
    sgm_jax.fit_series(visits, time="day", entity="patient", missing=-200, steps=300).save(folder)
    assert not any(secret in (folder / "model.json").read_text() for secret in ("Isolation", "117.77", "P0001"))
    return sgm_jax.load(folder)


def test_entities_are_fresh_with_learned_lengths_static_columns_and_visits(model, visits, assert_within_noise):
    rows = model.sample(500, seed=0)
    patients = rows.groupby("patient")
    assert (
        rows.dtypes.equals(visits.dtypes) and len(patients) == 500 and not rows["patient"].isin(visits["patient"]).any()
    )
    assert patients.size().between(3, 12).all()
    lengths = visits.groupby("patient").size()
    assert_within_noise(patients.size().mean(), lengths.mean(), lengths.std() / np.sqrt(len(patients)))
    assert (patients[["arm", "age"]].nunique() == 1).all().all() and rows["age"].max() < 90
    assert (patients["day"].first() == 0).all() and patients["day"].diff().dropna().between(20, 59).all()
    assert_within_noise((rows["lab"] == -200).mean(), 0.3, np.sqrt(0.21 * (1 / len(rows) + 1 / len(visits))))
    assert set(rows["ward"]) == {"east", "west"}
    np.testing.assert_allclose(patients["weight"].diff().groupby(rows["arm"]).mean(), [-1, 1], atol=0.3)


def test_static_columns_length_and_completeness_can_be_asked_for(model):
    rows = model.sample(100, length=5, given={"arm": "B"}, complete=True, seed=0)
    assert len(rows) == 500 and (rows["arm"] == "B").all() and (rows["lab"] != -200).all()


def test_real_entities_are_forecast_and_imputed_with_their_rare_values_intact(model, visits):
    history = visits[visits["ward"].eq("Isolation") | visits["patient"].eq("P0000")]
    paths = model.forecast(history, horizon=3, paths=40, seed=0)
    assert len(paths) == 240 and set(paths["age"]) == set(history["age"])
    assert (paths.groupby("patient")["day"].min() > history.groupby("patient")["day"].max()).all()
    filled = model.impute(history, seed=0)
    assert (filled["lab"] != -200).all()
    pd.testing.assert_frame_equal(filled.assign(lab=filled["lab"].mask(history["lab"] == -200, -200)), history)


def test_a_stream_keeps_entities_whole_and_distinct(model, monkeypatch):
    monkeypatch.setattr("sgm_jax.series.model.CHUNK_ROWS", 1)
    frames = list(model.stream(1100, seed=0))
    assert len(frames) == 3 and sum(frame["patient"].nunique() for frame in frames) == 1100
    assert pd.concat(frames)["patient"].nunique() == 1100


def test_a_stream_of_any_length_starts_in_little_memory(model):
    tracemalloc.start()
    first = next(model.stream(10**12, seed=0, given={"arm": "B"}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (first["arm"] == "B").all() and peak < 300e6
