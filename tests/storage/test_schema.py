"""Format 2 is explicit: nothing is left to a default, and nothing unknown is let by."""

import dataclasses
import types
import typing
from pathlib import Path

import chex
import jax
import pandas as pd
import pytest
from typing_extensions import is_typeddict

import sgm_jax
from sgm_jax.series import FastSeriesModel, TSGMModel
from sgm_jax.storage.bundle import read_arrays, read_document, write_bundle
from sgm_jax.storage.schema import RECORDS
from sgm_jax.tables import FastTableModel, STaSyModel

FORMAT_1 = Path(__file__).parent / "format1"


def keys_by_name(annotation):
    """Of every dataclass or record that can be reached from it."""
    if not (dataclasses.is_dataclass(annotation) or is_typeddict(annotation)):
        nested = (
            typing.get_args(annotation)
            if isinstance(annotation, types.UnionType) or typing.get_origin(annotation)
            else ()
        )
        return {name: keys for inner in nested for name, keys in keys_by_name(inner).items()}
    hints = typing.get_type_hints(annotation)
    keys = set(hints) if is_typeddict(annotation) else {field.name for field in dataclasses.fields(annotation)}
    found = {annotation.__name__: keys - {"weights"}}
    for key in found[annotation.__name__]:
        found |= keys_by_name(hints[key])
    return found


@pytest.mark.parametrize("model_class", [FastTableModel, STaSyModel, FastSeriesModel, TSGMModel])
def test_every_class_that_is_saved_has_exactly_its_records_keys(model_class):
    records = keys_by_name(RECORDS[model_class.kind])
    assert keys_by_name(model_class) == records and {"Link", "Stopwatch", "Optimiser"} <= set(records)


@pytest.mark.parametrize("name", ["table", "stasy", "tsgm", "seasonal", "panel"])
def test_a_format_1_model_is_saved_again_whole(name, tmp_path):
    old = sgm_jax.load(FORMAT_1 / name / "model")
    old.save(tmp_path / "again")
    new = sgm_jax.load(tmp_path / "again")
    assert read_document(tmp_path / "again")["format"] == 2
    assert {**vars(new), "weights": None} == {**vars(old), "weights": None}
    chex.assert_trees_all_equal(new.weights, old.weights)
    original = read_arrays(FORMAT_1 / name / "model", read_document(FORMAT_1 / name / "model"))
    assert len(jax.tree.leaves(new.weights)) == len(jax.tree.leaves(original))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema") / "model"
    sgm_jax.load(FORMAT_1 / "table/model").save(folder)
    return folder


def edited(saved, tmp_path, change):
    """With a checksum that matches, as another version's would."""
    document = read_document(saved)
    arrays = read_arrays(saved, document)
    del document["checksum"]
    change(document)
    write_bundle(tmp_path / "edited", document, arrays)
    return tmp_path / "edited"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document["model"]["architecture"].pop("octaves"), "architecture.octaves: Field required"),
        (lambda document: document["model"]["codec"]["columns"][2].update(unit="kg"), "columns.2.unit: Extra"),
        (lambda document: document["model"]["codec"]["columns"][2]["type"].pop("pooled"), "pooled: Field required"),
        (lambda document: document.update(kind="graph"), "kind of model"),
        (lambda document: document.update(format=0), "no model"),
    ],
)
def test_a_missing_or_unknown_key_is_refused_by_name(saved, tmp_path, change, message):
    with pytest.raises(sgm_jax.InputError, match=message):
        sgm_jax.load(edited(saved, tmp_path, change))


def test_a_saved_constant_is_the_one_that_is_used(saved, tmp_path):
    other = edited(
        saved, tmp_path, lambda document: document["model"]["architecture"].update(noise_frequencies=[1, 9, 8])
    )
    rows, other_rows = (sgm_jax.load(folder).sample(40, seed=1) for folder in (saved, other))
    pd.testing.assert_series_equal(rows["zone"], other_rows["zone"])
    assert (rows["price"] != other_rows["price"]).mean() > 0.5
