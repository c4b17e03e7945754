"""Outputs that appear whole or not at all, and are on the disk before what they replace is gone.

A draft is written in a private scratch folder beside its target, which its process holds a lock on:

    .sgm_jax-draft-XXXXXXXX/lock
                            new/NAME    the draft
                            old/NAME    a folder that has stepped aside for it
"""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from sgm_jax.errors import InputError

_PREFIX = ".sgm_jax-draft-"
_NO_LOCK = (OSError, NotImplementedError)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file or folder to. It takes the target's place once the block ends without an error.

    It gets the permissions of what it replaces. A symbolic link stays, and what it points to is replaced.
    """
    place = real_path(target)
    if place.exists() and not (place.is_file() or place.is_dir()):
        raise InputError(f"{target} is neither a file nor a folder; choose another path")
    created = [folder for folder in place.parents if not folder.exists()]
    place.parent.mkdir(parents=True, exist_ok=True)
    clear_abandoned(place.parent)
    with _scratch_in(place.parent) as scratch:
        # The link's own name, whose extension says what to write.
        draft = scratch / "new" / (target.name if target.is_symlink() else place.name)
        yield draft
        for path in draft.rglob("*"):
            _sync(path)
            _inherit_permissions(path, _counterpart(path, place / path.relative_to(draft)))
        _sync(draft)
        _inherit_permissions(draft, place)
        # A folder can't be renamed over another, so the old one steps aside first.
        if draft.is_dir() and place.is_dir():
            place.rename(scratch / "old" / place.name)
        draft.replace(place)
        for changed in [place, *created]:
            _sync(changed.parent)


def write_text(target: Path, text: str) -> None:
    with staged(target) as draft:
        draft.write_text(text, encoding="utf-8")


def real_path(path: Path) -> Path:
    place = Path(os.path.realpath(path))
    if place.is_symlink():
        raise InputError(f"{path} is a loop of symbolic links")
    return place


def clear_abandoned(folder: Path) -> None:
    """Removes the drafts of processes that were killed, and puts back any folder that had stepped aside."""
    for scratch in folder.glob(f"{_PREFIX}*"):
        with suppress(*_NO_LOCK):
            # `new` is made once the lock is held.
            if _is_scratch(scratch) and (scratch / "new").is_dir():
                with FileLock(scratch / "lock", timeout=0):
                    pass  # a live process would still hold it
                _discard(scratch)


def _is_scratch(folder: Path) -> bool:
    mine = not hasattr(os, "geteuid") or folder.lstat().st_uid == os.geteuid()
    if not mine or folder.is_symlink() or not re.fullmatch(r"\w{8}", folder.name.removeprefix(_PREFIX)):
        return False
    return {entry.name for entry in folder.iterdir()} <= {"lock", "new", "old"}


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))
    try:
        with ExitStack() as held:
            # Where the file system has no locks, nobody else gets this one either, so the draft is left alone.
            with suppress(*_NO_LOCK):
                held.enter_context(FileLock(scratch / "lock"))
            (scratch / "old").mkdir()
            (scratch / "new").mkdir()
            yield scratch
    finally:
        _discard(scratch)


def _discard(scratch: Path) -> None:
    # Another process may be discarding it too.
    with suppress(FileNotFoundError):
        for old in (scratch / "old").iterdir():
            never_replaced = any((scratch / "new").iterdir())
            if never_replaced and not (scratch.parent / old.name).exists():
                old.rename(scratch.parent / old.name)
    shutil.rmtree(scratch, ignore_errors=True)


def _counterpart(new: Path, old: Path) -> Path:
    """Within a folder, a file with a new name is treated like those that were there."""
    if old.exists() or not new.is_file():
        return old
    return next((other for other in old.parent.glob("[!.]*") if other.is_file()), old)


def _inherit_permissions(new: Path, old: Path) -> None:
    if new.is_symlink() or not old.exists() or new.is_dir() != old.is_dir() or new.samefile(old):
        return
    was, written = old.stat(), new.stat()
    if hasattr(os, "chown"):
        for owner, group in [(-1, was.st_gid), (was.st_uid, -1)]:
            with suppress(OSError):
                os.chown(new, owner, group)
    with suppress(PermissionError):  # some mounted drives have no permissions to set
        shutil.copystat(old, new)  # which takes access control lists along
        if new.stat().st_gid != was.st_gid:
            new.chmod(stat.S_IMODE(was.st_mode) & ~stat.S_IRWXG)
        os.utime(new, ns=(written.st_atime_ns, written.st_mtime_ns))


def _sync(path: Path) -> None:
    if path.is_symlink():
        return
    if path.is_dir():
        # Windows and some network drives can't sync a folder.
        with suppress(OSError):
            _fsync(path, os.O_RDONLY)
    elif path.is_file():
        _fsync(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)


def _fsync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
