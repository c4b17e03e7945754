import json
import os
import shutil
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from typing_extensions import TypedDict

import sgm_jax
from sgm_jax import InputError, SgmError
from sgm_jax.storage.atomic import staged, write_text
from sgm_jax.storage.models import StoredModel, load_model
from sgm_jax.storage.schema import RECORDS
from sgm_jax.training.checkpoints import load_checkpoint, remove_run, save_checkpoint
from sgm_jax.training.schedule import Phase, Run


@dataclass(frozen=True, eq=False)
class Tiny(StoredModel):
    kind = "tiny"


class NoRecord(TypedDict):
    pass


@pytest.fixture(autouse=True)
def tiny_record(monkeypatch):
    monkeypatch.setitem(RECORDS, "tiny", NoRecord)


def save(folder, value, **options):
    Tiny({"w": np.full(2000, value, "f")}).save(folder, **options)


def value_in(folder):
    return load_model(folder, [Tiny]).weights["w"][0]


def run_at(step):
    return Run(Phase(0, 10), step)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    "name", ["Reports [2024]", "a**b?", "50%20 #1 {x}", "données\\é", "x.orbax-checkpoint-tmp", "m" * 255, "a|b:c"]
)
def test_models_and_checkpoints_open_under_any_path(tmp_path, name):
    folder = tmp_path / name / name
    save(folder, 1)
    assert value_in(folder) == 1
    save_checkpoint(tmp_path / name / "stage", run_at(5), "run", [np.arange(3)])
    assert load_checkpoint(tmp_path / name / "stage", "run", [0])[1][0].tolist() == [0, 1, 2]


def test_a_model_whose_store_was_never_merged_opens(tmp_path):
    original = Path(__file__).parent / "format1/stasy/model"
    state = shutil.copytree(original, tmp_path / "model") / "arrays/state"
    (state / "manifest.ocdbt").unlink()
    shutil.rmtree(state / "d")
    assert sgm_jax.load(tmp_path / "model").config == sgm_jax.load(original).config


def test_a_model_carries_no_path(tmp_path):
    save(tmp_path / "alice/model", 1)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files and not [file for file in files if b"alice" in file.read_bytes()]


def test_overwriting_keeps_hidden_files_and_permissions(tmp_path):
    save(folder := tmp_path / "model", 1)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)
    (folder / ".git").mkdir()
    hidden = [folder / ".git/HEAD", folder / "arrays/.notes", folder / "arrays/state/d/.DS_Store"]
    for file in hidden:
        file.write_text("mine")
    save(folder, 2, overwrite=True)
    assert value_in(folder) == 2 and [file.read_text() for file in hidden] == ["mine"] * 3
    own = [path for path in [folder, *folder.rglob("*")] if "/." not in str(path.relative_to(tmp_path))]
    assert {mode(path) for path in own} == {0o700, 0o600} and names(tmp_path) == ["model"]


@pytest.mark.parametrize("name", ["notes.txt", "arrays/notes.txt", "arrays/state/d/notes.txt"])
def test_a_folder_with_other_files_is_not_overwritten(tmp_path, name):
    save(tmp_path, 1)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        save(tmp_path, 2, overwrite=True)
    assert (tmp_path / name).read_text() == "mine"


def test_another_programs_model_is_not_overwritten(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": "layers-model"}))
    with pytest.raises(InputError, match="something other"):
        save(tmp_path, 2, overwrite=True)


def test_a_draft_that_does_not_read_back_replaces_nothing(tmp_path, monkeypatch):
    save(tmp_path / "model", 1)
    monkeypatch.setattr("sgm_jax.storage.bundle.save_arrays", lambda folder, arrays: folder.mkdir())
    with pytest.raises(SgmError, match="was not saved"):
        save(tmp_path / "model", 2, overwrite=True)
    assert value_in(tmp_path / "model") == 1 and names(tmp_path) == ["model"]


def test_everything_is_synced_before_the_old_model_goes(tmp_path, monkeypatch):
    save(folder := tmp_path / "model", 1)
    synced, at_removal, remove = set(), [], shutil.rmtree
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(shutil, "rmtree", lambda *args, **kw: (at_removal.append(set(synced)), remove(*args, **kw)))
    save(folder, 2, overwrite=True)
    assert {path.stat().st_ino for path in [tmp_path, folder, *folder.rglob("*")]} <= at_removal[0]


def test_links_stay_and_what_they_point_to_is_replaced(tmp_path):
    save(tmp_path / "v1", 1)
    (tmp_path / "private.txt").touch(0o600)
    os.mkfifo(tmp_path / "fifo")
    for link, target in {"latest": "v1", "link.txt": "private.txt", "pipe.txt": "fifo", "loop": "loop"}.items():
        (tmp_path / link).symlink_to(target)
    save(tmp_path / "latest", 2, overwrite=True)
    write_text(tmp_path / "link.txt", "new")
    assert (tmp_path / "latest").is_symlink() and value_in(tmp_path / "v1") == 2
    assert (tmp_path / "private.txt").read_text() == "new" and mode(tmp_path / "private.txt") == 0o600
    for name, message in [("pipe.txt", "neither a file"), ("loop", "loop of")]:
        with pytest.raises(InputError, match=message):
            write_text(tmp_path / name, "new")


KILLED = """
import os, pathlib, sys
from sgm_jax.storage.atomic import staged
pathlib.Path.replace = lambda *_: os._exit(1)
with staged(pathlib.Path(sys.argv[1])) as draft:
    draft.mkdir()
"""


def test_a_killed_process_is_cleared_up_after_and_a_live_one_is_not(tmp_path):
    save(tmp_path / "model", 1)
    (tmp_path / ".sgm_jax-draft-my_notes").mkdir()
    (tmp_path / ".sgm_jax-draft-my_notes/thesis").touch()
    with staged(tmp_path / "live.txt") as draft:
        draft.write_text("live")
        assert mode(draft.parents[1]) == 0o700
        subprocess.run([sys.executable, "-c", KILLED, tmp_path / "model"])
        assert not (tmp_path / "model").exists() and value_in(tmp_path / "model") == 1
        write_text(tmp_path / "other.txt", "")
    assert names(tmp_path) == [".sgm_jax-draft-my_notes", "live.txt", "model", "other.txt"]


def test_only_our_own_checkpoints_and_logs_are_removed(tmp_path):
    stage = tmp_path / "checkpoints/fit"
    save_checkpoint(stage, run_at(1), "run", [np.ones(1)])
    (stage / "2024 plots").mkdir()
    mine = [tmp_path / "notes.jsonl", stage / "2024 plots/a.png", stage / "000000001/arrays/notes.txt"]
    for file in [*mine, tmp_path / "fit.jsonl"]:
        file.touch()
    save_checkpoint(stage, run_at(2), "run", [np.ones(1)])
    assert load_checkpoint(stage, "run", [0])[0] == run_at(2)
    remove_run(tmp_path)
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(mine)
