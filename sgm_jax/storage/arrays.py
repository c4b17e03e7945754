"""A tree of arrays in a folder, through orbax. Each host acts alone."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import jax

ORBAX_PATHS = (
    r"_CHECKPOINT_METADATA|commit_success\.txt|orbax\.checkpoint"
    r"|state(/(_METADATA|_sharding|array_metadatas(/process_\d+)?))?"
    r"|state(/ocdbt\.process_\d+)?(/(manifest\.ocdbt|d(/[0-9a-f]{32})?))?"
)
"""What orbax writes in the folder."""

_ORBAX_LOCK = Lock()


def save_arrays(folder: Path, arrays: Any) -> None:
    try:
        if _is_plain(folder):
            with _orbax() as orbax:
                orbax.save(folder, arrays)
        else:
            with TemporaryDirectory() as plain, _orbax() as orbax:
                orbax.save(Path(plain, folder.name), arrays)
                shutil.copytree(Path(plain, folder.name), folder)
    except ValueError as error:  # which is how tensorstore reports a failed write
        code = errno.ENOSPC if "RESOURCE_EXHAUSTED" in str(error) else errno.EIO
        raise OSError(code, os.strerror(code)) from error
    # orbax notes the path here, which is no business of whoever is given the model.
    if (note := folder / "commit_success.txt").exists():
        note.write_text("Checkpoint commit was successful", encoding="utf-8")


def load_arrays(folder: Path) -> Any:
    folder = folder.resolve()
    merged = (folder / "state/manifest.ocdbt").exists()
    if _is_plain(folder) and merged:
        with _orbax() as orbax:
            return orbax.load(folder)
    with TemporaryDirectory() as plain, _orbax() as orbax:
        copy = shutil.copytree(folder, Path(plain, "arrays"), copy_function=shutil.copyfile)
        if not merged:
            # Version 0.1 left this undone under a path that isn't plain. The first host's store has every array.
            shutil.copytree(folder / "state/ocdbt.process_0", copy / "state", dirs_exist_ok=True)
        return orbax.load(copy)


def _is_plain(folder: Path) -> bool:
    """orbax reads a path as a glob pattern, as a URL and for its own suffixes. Any other goes by way of a copy."""
    path = folder.as_posix().removeprefix(folder.drive)
    return bool(re.fullmatch(r"[A-Za-z0-9_./ -]+", path)) and "orbax" not in path


@contextmanager
def _orbax() -> Iterator[Any]:
    """For one thread at a time, and with no waiting for other hosts."""
    with _ORBAX_LOCK:
        from orbax.checkpoint import v1 as orbax  # slow to import

        context, host = orbax.Context(), jax.process_index()
        context.multiprocessing.primary_host = host
        context.multiprocessing.active_processes = {host}
        with context:
            yield orbax
