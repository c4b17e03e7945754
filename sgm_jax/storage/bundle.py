"""A folder with one JSON document and a tree of orbax arrays. Checkpoints and saved models are both this."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np

from sgm_jax.errors import InputError, SgmError
from sgm_jax.runtime.devices import agreed_path, is_first_host, wait_for_hosts
from sgm_jax.storage.arrays import ORBAX_PATHS, load_arrays, save_arrays
from sgm_jax.storage.atomic import staged

DOCUMENT, ARRAYS = "model.json", "arrays"
_OWN_PATHS = re.compile(rf"{re.escape(DOCUMENT)}|{ARRAYS}(/({ORBAX_PATHS}))?")


def digest(document: Any, arrays: Any) -> str:
    total = hashlib.sha256(json.dumps(document, sort_keys=True).encode())
    for leaf in jax.tree.leaves(arrays):
        total.update(np.ascontiguousarray(leaf).data)
    return total.hexdigest()


def write_bundle(
    folder: Path,
    document: dict[str, Any],
    arrays: dict[str, Any],
    rebuild: Callable[[dict[str, Any], dict[str, Any]], object] = lambda document, arrays: None,
) -> None:
    """Every host calls this with the same values, and the first one writes them.

    Nothing is replaced until the draft has been read back, and `rebuild` has accepted what was read.
    """
    arrays = jax.tree.map(np.asarray, arrays)
    wait_for_hosts()  # which may still be looking at the folder
    with staged(folder) if is_first_host() else nullcontext(folder) as draft:
        if is_first_host():
            draft.mkdir()
            text = json.dumps({**document, "checksum": digest(document, arrays)}, indent=1)
            (draft / DOCUMENT).write_text(text, encoding="utf-8")
        if jax.tree.leaves(arrays):
            save_arrays(draft / ARRAYS, arrays)
        for path in foreign_paths(folder) if is_first_host() else ():
            _carry_over(folder / path, draft / path)
        # On every host, because orbax numbers its operations and needs the numbers to agree.
        draft = agreed_path(draft)
        try:
            written = read_document(draft)
            rebuild(written, read_arrays(draft, written))
        except ValueError as error:
            raise SgmError(f"{folder} was not saved, because what was written could not be read back") from error
        wait_for_hosts()
    wait_for_hosts()


def foreign_paths(folder: Path) -> list[Path]:
    """The outermost files and folders in a bundle that somebody else put there, relative to it."""
    return [path for path, is_ours in _entries(folder, Path()) if not is_ours]


def remove_bundle(folder: Path) -> None:
    """All of it but what somebody else put there."""
    # The document goes first, so that half a bundle is never taken for a whole one.
    (folder / DOCUMENT).unlink(missing_ok=True)
    for path in [folder / path for path, is_ours in reversed(_entries(folder, Path())) if is_ours] + [folder]:
        if path.is_dir():
            remove_if_empty(path)
        else:
            path.unlink()


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _entries(folder: Path, within: Path) -> list[tuple[Path, bool]]:
    """Each path, parents first, and whether it is the bundle's own."""
    entries = []
    for entry in sorted((folder / within).iterdir()) if (folder / within).is_dir() else ():
        path = within / entry.name
        is_ours = bool(_OWN_PATHS.fullmatch(path.as_posix())) and not entry.is_symlink()
        entries.append((path, is_ours))
        if is_ours:
            entries += _entries(folder, path)
    return entries


def _carry_over(source: Path, target: Path) -> None:
    """The original stays where it is until the draft has taken the folder's place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, copy_function=_link_or_copy)
    else:
        _link_or_copy(source, target)


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError, NotImplementedError:
        shutil.copy2(source, target, follow_symlinks=False)


def read_document(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / DOCUMENT).read_text(encoding="utf-8")))
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{folder} is not a saved model: there is no {folder / DOCUMENT}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder} is damaged: {DOCUMENT} can't be read ({error})") from error


def read_arrays(folder: Path, document: dict[str, Any]) -> dict[str, Any]:
    """The arrays, once they and the document have matched the checksum."""
    try:
        arrays: Any = load_arrays(folder / ARRAYS) if (folder / ARRAYS).exists() else {}
    except Exception as error:  # orbax and tensorstore raise many kinds
        raise InputError(f"{folder} is damaged: {ARRAYS}/ can't be read") from error
    content = {name: value for name, value in document.items() if name != "checksum"}
    if digest(content, arrays) != document.get("checksum"):
        raise InputError(f"{folder} is damaged: its files don't match their checksum")
    return arrays
