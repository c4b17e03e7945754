"""Checking, before any work is done, that an output can be written and would destroy nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

from sgm_jax.errors import InputError
from sgm_jax.storage.atomic import real_path


def check_output(path: Path, overwrite: bool, protected: Iterable[Path | None], folder: bool = False) -> None:
    """`protected` are the inputs and the other outputs."""
    place = real_path(path)
    for other in filter(None, protected):
        same = path.exists() and other.exists() and path.samefile(other)
        if same or place.is_relative_to(real_path(other)) or real_path(other).is_relative_to(place):
            raise InputError(f"{path} would overwrite or change {other}; choose another path")
    if path.is_dir() and not folder:
        raise InputError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite and not (path.is_dir() and not any(path.glob("[!.]*"))):
        raise InputError(f"{path} exists; choose another path, or pass --overwrite")
    parent = next(above for above in place.parents if above.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"{path} can't be written: {parent} is not a folder that you can write to")
