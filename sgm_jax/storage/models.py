"""The saved-model format: a bundle whose document holds a version, the model's class name and its description."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sgm_jax.errors import InputError
from sgm_jax.runtime.devices import is_first_host, replicated
from sgm_jax.storage.atomic import clear_abandoned, real_path
from sgm_jax.storage.bundle import ARRAYS, DOCUMENT, foreign_paths, read_arrays, read_document, write_bundle

FORMAT = 2


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A fitted model. `weights` is saved by orbax, and every other field as JSON."""

    weights: dict[str, Any] = field(repr=False)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        folder = Path(path)
        check_destination(folder, overwrite)
        adapter = TypeAdapter(type(self))
        description = adapter.dump_python(self, mode="json", exclude={"weights"})
        document = {"format": FORMAT, "class": type(self).__name__, "model": description}
        write_bundle(folder, document, self.weights, partial(_rebuild, adapter))


def check_destination(folder: Path, overwrite: bool) -> None:
    """Hidden files, such as .git, may lie in the folder. Saving keeps them."""
    _recover(folder)
    if not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*"))):
        return
    others = [path for path in foreign_paths(folder) if not path.name.startswith(".")]
    if others or not _holds_a_model(folder):
        example = f" ({others[0]})" if others else ""
        raise InputError(f"{folder} exists and holds something other than a saved model{example}; choose another path")
    if not overwrite:
        raise InputError(f"{folder} already holds a model; choose another path, or ask to overwrite it")


def load_model(folder: Path, classes: Iterable[type[StoredModel]]) -> Any:
    _recover(folder)
    document = read_document(folder)
    if isinstance(version := document.get("format"), int) and version > FORMAT:
        raise InputError(f"{folder} has format {version}, and this sgm_jax reads up to {FORMAT}: upgrade sgm_jax")
    weights = replicated(read_arrays(folder, document))
    known = {kind.__name__: kind for kind in classes}
    if document.get("class") not in known:
        raise InputError(f"{folder} holds no model that this sgm_jax knows")
    return _rebuild(TypeAdapter(known[document["class"]]), document, weights)


def _rebuild(adapter: TypeAdapter[Any], document: dict[str, Any], weights: dict[str, Any]) -> Any:
    return adapter.validate_python({**document["model"], "weights": weights})


def _holds_a_model(folder: Path) -> bool:
    """Be it a damaged one. Other programs write a model.json too."""
    try:
        return {"format", "class", "checksum"} <= read_document(folder).keys()
    except InputError:
        return (folder / DOCUMENT).is_file() and (folder / ARRAYS / "state").is_dir()


def _recover(folder: Path) -> None:
    """A process that was killed while overwriting may have left the model aside."""
    if not folder.exists() and is_first_host():
        clear_abandoned(real_path(folder).parent)
