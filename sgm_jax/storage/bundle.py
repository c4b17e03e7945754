"""A folder with one JSON document and a tree of orbax arrays. Checkpoints and saved models are both this."""

import errno
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

import jax
import numpy as np

from sgm_jax.devices import agreed_path, is_first_host, wait_for_hosts
from sgm_jax.errors import InputError
from sgm_jax.storage.atomic import staged

DOCUMENT, ARRAYS = "model.json", "arrays"
_ORBAX_LOCK = Lock()


def digest(document: Any, arrays: Any) -> str:
    total = hashlib.sha256(json.dumps(document, sort_keys=True).encode())
    for leaf in jax.tree.leaves(arrays):
        total.update(np.ascontiguousarray(leaf).data)
    return total.hexdigest()


def write_bundle(folder: Path, document: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Every host calls this with the same values, and orbax has the first one write them."""
    arrays = jax.tree.map(np.asarray, arrays)
    with staged(folder) if is_first_host() else nullcontext(folder) as draft:
        if is_first_host():
            draft.mkdir()
            text = json.dumps({**document, "checksum": digest(document, arrays)}, indent=1)
            (draft / DOCUMENT).write_text(text, encoding="utf-8")
        try:
            with _orbax() as orbax:
                if jax.tree.leaves(arrays):
                    orbax.save(agreed_path(draft / ARRAYS), arrays)
        except ValueError as error:  # which is how tensorstore reports a failed write
            code = errno.ENOSPC if "RESOURCE_EXHAUSTED" in str(error) else errno.EIO
            raise OSError(code, os.strerror(code), str(folder)) from error
    wait_for_hosts()


@contextmanager
def _orbax() -> Iterator[Any]:
    """For one thread at a time."""
    with _ORBAX_LOCK:
        from orbax.checkpoint import v1 as orbax  # slow to import

        yield orbax


def read_document(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / DOCUMENT).read_text(encoding="utf-8")))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a saved model: there is no {folder / DOCUMENT}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder} is damaged: {DOCUMENT} can't be read ({error})") from error


def read_arrays(folder: Path, document: dict[str, Any]) -> dict[str, Any]:
    """The arrays, once they and the document have matched the checksum."""
    try:
        with _orbax() as orbax:
            arrays: Any = orbax.load((folder / ARRAYS).resolve()) if (folder / ARRAYS).exists() else {}
    except Exception as error:  # orbax and tensorstore raise many kinds
        raise InputError(f"{folder} is damaged: {ARRAYS}/ can't be read") from error
    content = {name: value for name, value in document.items() if name != "checksum"}
    if digest(content, arrays) != document.get("checksum"):
        raise InputError(f"{folder} is damaged: its files don't match their checksum")
    return arrays
