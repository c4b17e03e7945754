"""A tree of arrays in a folder, through orbax."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import jax

from sgm_jax.runtime.devices import agreed_path, is_first_host

ORBAX_PATHS = (
    r"_CHECKPOINT_METADATA|commit_success\.txt|orbax\.checkpoint"
    r"|state(/(_METADATA|_sharding|array_metadatas(/process_\d+)?))?"
    r"|state(/ocdbt\.process_\d+)?(/(manifest\.ocdbt|d(/[0-9a-f]{32})?))?"
)
"""What orbax writes in the folder."""

_ORBAX_LOCK = Lock()


def save_arrays(folder: Path, arrays: Any) -> None:
    """Every host calls this, and orbax has the first one write to its folder."""
    with nullcontext(folder.parent) if _is_plain(folder) else TemporaryDirectory() as parent, _orbax() as orbax:
        written = Path(parent, folder.name)
        try:
            orbax.save(agreed_path(written), arrays)
        except ValueError as error:  # which is how tensorstore reports a failed write
            code = errno.ENOSPC if "RESOURCE_EXHAUSTED" in str(error) else errno.EIO
            raise OSError(code, os.strerror(code)) from error
        if not is_first_host():
            return
        if written != folder:
            shutil.copytree(written, folder)
    # orbax notes the path here, which is no business of whoever is given the model.
    if (note := folder / "commit_success.txt").exists():
        note.write_text("Checkpoint commit was successful", encoding="utf-8")


def load_arrays(folder: Path) -> Any:
    folder = folder.resolve()
    merged = (folder / "state/manifest.ocdbt").exists()
    if _is_plain(folder) and merged:
        return _load(folder)
    with TemporaryDirectory() as plain:
        copy = shutil.copytree(folder, Path(plain, "arrays"), copy_function=shutil.copyfile)
        if not merged:
            # Version 0.1 left this undone under a path that isn't plain. The first host's store has every array.
            shutil.copytree(folder / "state/ocdbt.process_0", copy / "state", dirs_exist_ok=True)
        return _load(copy)


def _load(folder: Path) -> Any:
    """With no waiting for other hosts, each of which may have a copy of its own."""
    with _orbax() as orbax:
        context, host = orbax.Context(), jax.process_index()
        context.multiprocessing.primary_host = host
        context.multiprocessing.active_processes = {host}
        with context:
            return orbax.load(folder)


def _is_plain(folder: Path) -> bool:
    """orbax reads a path as a glob pattern, as a URL and for its own suffixes. Any other goes by way of a copy."""
    path = folder.as_posix().removeprefix(folder.drive)
    return bool(re.fullmatch(r"[A-Za-z0-9_./ -]+", path)) and "orbax" not in path


@contextmanager
def _orbax() -> Iterator[Any]:
    """For one thread at a time."""
    with _ORBAX_LOCK:
        from orbax.checkpoint import v1 as orbax  # slow to import

        yield orbax
