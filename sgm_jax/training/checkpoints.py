"""A stage's checkpoints: numbered bundles in one folder. A new one is whole before the old one goes."""

import shutil
from pathlib import Path
from typing import Any

import jax

from sgm_jax.devices import is_first_host, replicated
from sgm_jax.errors import InputError
from sgm_jax.storage.bundle import read_arrays, read_document, write_bundle


def save_checkpoint(folder: Path, step: int, identity: str, record: dict[str, Any], state: Any) -> None:
    newest = folder / f"{step:09d}"
    write_bundle(newest, {"identity": identity, "record": record}, {"leaves": jax.tree.leaves(state)})
    # This also clears what a kill during an earlier save left behind.
    for other in set(folder.glob("*/")) - {newest} if is_first_host() else ():
        shutil.rmtree(other)


def load_checkpoint(folder: Path, identity: str, template: Any) -> tuple[dict[str, Any], Any] | None:
    """The newest record and state, or None if there is no checkpoint."""
    newest = max(folder.glob("[0-9]*"), default=None)
    if newest is None:
        return None
    document = read_document(newest)
    if document.get("identity") != identity:
        raise InputError(f"{folder.parent} holds checkpoints from other data or settings; delete it to start afresh")
    leaves = replicated(read_arrays(newest, document)["leaves"])
    return document["record"], jax.tree.unflatten(jax.tree.structure(template), leaves)
