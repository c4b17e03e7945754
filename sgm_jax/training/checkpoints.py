"""A stage's checkpoints: numbered bundles in one folder. A new one is whole before the old one goes."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
from pydantic import TypeAdapter

from sgm_jax.errors import InputError
from sgm_jax.runtime.devices import is_first_host, replicated
from sgm_jax.storage.atomic import clear_abandoned, write_text
from sgm_jax.storage.bundle import DOCUMENT, read_arrays, read_document, remove_bundle, remove_if_empty, write_bundle
from sgm_jax.training.schedule import Run


def save_checkpoint(folder: Path, run: Run, identity: str, state: Any) -> None:
    """And the log of losses, beside the folder of all the stages' checkpoints."""
    if is_first_host():
        write_text(folder.parents[1] / f"{folder.name}.jsonl", "".join(json.dumps(entry) + "\n" for entry in run.log))
    newest = folder / f"{run.step:09d}"
    write_bundle(newest, {"identity": identity, "run": asdict(run)}, {"leaves": jax.tree.leaves(state)})
    for other in set(_numbered(folder)) - {newest} if is_first_host() else ():
        remove_bundle(other)


def load_checkpoint(folder: Path, identity: str, template: Any) -> tuple[Run, Any] | None:
    """The newest run and state, or None if there is no checkpoint."""
    newest = max((bundle for bundle in _numbered(folder) if (bundle / DOCUMENT).exists()), default=None)
    if newest is None:
        return None
    document = read_document(newest)
    if document.get("identity") != identity:
        raise InputError(f"{folder.parent} holds checkpoints from other data or settings; delete it to start afresh")
    leaves = replicated(read_arrays(newest, document)["leaves"])
    return TypeAdapter(Run).validate_python(document["run"]), jax.tree.unflatten(jax.tree.structure(template), leaves)


def remove_run(folder: Path) -> None:
    """Deletes the checkpoints and logs in a monitor's folder, and the folder too if it holds nothing else."""
    for stage in list((folder / "checkpoints").glob("*/")):
        if bundles := _numbered(stage):
            (folder / f"{stage.name}.jsonl").unlink(missing_ok=True)
            for bundle in bundles:
                remove_bundle(bundle)
            clear_abandoned(stage)
            remove_if_empty(stage)
    clear_abandoned(folder)
    remove_if_empty(folder / "checkpoints")
    remove_if_empty(folder)


def _numbered(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[0-9]" * 9) if path.is_dir() and not path.is_symlink()]
