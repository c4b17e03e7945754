import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax import InputError
from sgm_jax.tables import FastTable, RowNetwork, RowTraining
from sgm_jax.training import Optimiser


@pytest.fixture(scope="module")
def model(orders):
    return sgm_jax.fit_table(orders, steps=800)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    model.save(folder)
    return folder


@pytest.fixture(scope="module")
def rows(model):
    return model.sample(3000, seed=0)


def assert_consistent(rows):
    np.testing.assert_allclose(rows["total"], rows["price"] + rows["tip"], atol=1e-9)
    assert ((rows["zone"] < "zone e") == (rows["borough"] == "north")).all()
    assert (rows["placed"] < rows["shipped"]).all()


@pytest.mark.parametrize("n", [0, 1, 513])
def test_exactly_n_rows_with_the_inputs_dtypes(model, orders, n):
    rows = model.sample(n)
    assert len(rows) == n and rows.dtypes.equals(orders.dtypes)


def test_rows_keep_ranges_relations_and_dependence(rows, orders, assert_within_noise):
    assert_consistent(rows)
    for name in ("price", "total", "items", "weight", "placed", "shipped"):
        assert orders[name].min() <= rows[name].min() and rows[name].max() <= orders[name].max()
    assert rows["placed"].dt.hour.between(9, 16).all()
    assert_within_noise((rows["tip"] == 0).mean(), (orders["tip"] == 0).mean(), np.sqrt(0.4 * 0.6 / len(rows)))
    assert (rows["rating"].isna() == (rows["tip"] == 0)).mean() > 0.97
    medians = rows.groupby("borough")["price"].median()
    assert medians["north"] / medians["south"] == pytest.approx(2, rel=0.12)


def test_no_secret_is_sampled_or_saved(rows, orders, saved):
    document = (saved / "model.json").read_text()
    for secret in ("Secret Cove", "real.test", "987654.3", str(orders["customer_no"][0]), str(orders["price"].max())):
        assert secret not in document
    assert rows["weight"].max() < 100 and "Secret Cove" not in set(rows["zone"])
    for name in ("order_id", "customer_no", "email"):
        assert not rows[name].isin(orders[name]).any()
    assert rows["order_id"].is_unique and rows["customer_no"].nunique() < 400


def test_a_saved_model_samples_identically_in_a_fresh_process(model, saved):
    code = f"import sgm_jax; print(sgm_jax.load({str(saved)!r}).sample(20, seed=3).to_csv(), end='')"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed == model.sample(20, seed=3).to_csv() != model.sample(20).to_csv()


@pytest.mark.parametrize(
    ("damage", "message"), [("newer", "format 99"), ("edited", "damaged"), ("cut", "damaged"), ("arrays", "damaged")]
)
def test_a_damaged_or_newer_model_is_refused(saved, tmp_path, damage, message):
    folder = shutil.copytree(saved, tmp_path / "copy")
    text = (folder / "model.json").read_text()
    changed = {
        "newer": json.dumps(json.loads(text) | {"format": 99}),
        "edited": text.replace("north", "west"),
        "cut": text[:100],
    }
    (folder / "model.json").write_text(changed.get(damage, text))
    if damage == "arrays":
        max((file for file in folder.rglob("d/*")), key=lambda file: file.stat().st_size).write_bytes(b"0")
    with pytest.raises(InputError, match=f"copy.*{message}"):
        sgm_jax.load(folder)


def test_saving_replaces_only_a_model_and_only_on_request(model, saved, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a model"):
        model.save(saved)
    with pytest.raises(InputError, match="something other than a saved model"):
        model.save(tmp_path, overwrite=True)
    model.save(saved, overwrite=True)
    assert sgm_jax.load(saved).codec == model.codec


def test_any_column_can_be_given(model):
    rows = model.sample(300, seed=0, given={"gift": True, "borough": "south"})
    assert rows["gift"].all() and (rows["borough"] == "south").all() and rows["price"].median() < 25
    assert_consistent(rows)
    partial = pd.DataFrame({"total": [40.0, np.nan], "shipped": pd.to_datetime([None, "2024-03-05 12:00"])})
    rows = model.sample(20, seed=0, given=partial)
    assert (rows["total"][::2] == 40).all() and (rows["shipped"][1::2] == "2024-03-05 12:00").all()
    assert_consistent(rows)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"zone": "Mars"}, "no category 'Mars'"),
        ({"price": 1e6}, "'price'.*far outside"),
        ({"prize": 1}, "did you mean 'price'"),
        ({"items": 2.5}, "whole"),
    ],
)
def test_an_impossible_given_is_refused_by_name(model, given, message):
    with pytest.raises(InputError, match=message):
        model.sample(5, given=given)


def test_impute_changes_only_the_missing_cells(model, orders):
    truth = orders.head(200).set_axis(np.arange(200)[::-1] // 2)
    hidden = np.random.default_rng(0).random(truth.shape) < 0.15 * truth.columns.isin(
        ["zone", "price", "shipped", "tip"]
    )
    gappy = truth.mask(hidden)
    for filled in (*model.impute(gappy, draws=2, seed=0), model.impute(gappy, best=True, seed=0)):
        assert filled.drop(columns="notes").notna().all().all() and filled.dtypes.equals(gappy.dtypes)
        pd.testing.assert_frame_equal(filled.mask(gappy.isna()), gappy)
        assert_consistent(filled[filled["zone"] != "Secret Cove"])


def test_complete_rows_have_no_missing_cell(model):
    assert model.sample(200, complete=True)["rating"].notna().all()


@pytest.mark.parametrize("extension", ["csv.gz", "parquet"])
def test_a_stream_is_written_as_one_table_with_unique_identifiers(model, tmp_path, monkeypatch, extension):
    monkeypatch.setattr("sgm_jax.tables.model.CHUNK_ROWS", 300)
    assert [len(frame) for frame in model.stream(1000)] == [250] * 4
    assert sgm_jax.write(model.stream(1000, seed=0), tmp_path / f"rows.{extension}") == 1000
    rows = sgm_jax.read(tmp_path / f"rows.{extension}")
    assert rows["order_id"].is_unique and rows["email"].is_unique
    assert rows["price"].tolist() == model.sample(1000, seed=0)["price"].tolist()


def test_a_new_count_or_seed_compiles_nothing(model, rows, caplog):
    with jax.log_compiles():
        model.sample(7, seed=5), model.sample(1234)
    assert "Compiling" not in caplog.text


def test_widths_and_rates_are_settings_that_are_saved(tmp_path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "side": ["left", "right"] * 100})
    training = RowTraining(steps=5, batch=16, optimiser=Optimiser("adam", rate=1e-9, clip=np.inf))
    recipe = FastTable(training, distil=False, network=RowNetwork(width=24, blocks=1, token_width=10))
    sgm_jax.fit_table(frame, recipe=recipe).save(tmp_path / "model")
    model = sgm_jax.load(tmp_path / "model")
    denoiser = model.weights["numbers"]["params"]
    assert model.config == recipe and set(denoiser["body"]) == {"expand_0", "project_0"}
    assert denoiser["output"]["kernel"].shape == (24, 1) and 0 < np.abs(denoiser["output"]["kernel"]).max() < 1e-7
    assert model.weights["tokens"]["params"]["outputs"]["vectors"].shape == (2, 10)
