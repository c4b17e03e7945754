"""The saved-model format: a bundle whose document holds a version, the model's class name and its description."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sgm_jax.devices import replicated
from sgm_jax.errors import InputError
from sgm_jax.storage.bundle import ARRAYS, DOCUMENT, read_arrays, read_document, write_bundle

FORMAT = 2


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A fitted model. `weights` is saved by orbax, and every other field as JSON."""

    weights: dict[str, Any] = field(repr=False)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        folder = Path(path)
        check_destination(folder, overwrite)
        description = TypeAdapter(type(self)).dump_python(self, mode="json", exclude={"weights"})
        write_bundle(folder, {"format": FORMAT, "class": type(self).__name__, "model": description}, self.weights)


def check_destination(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / DOCUMENT).is_file() or {item.name for item in folder.glob("[!.]*")} - {DOCUMENT, ARRAYS}:
        raise InputError(f"{folder} exists and holds something other than a saved model; choose another path")
    if not overwrite:
        raise InputError(f"{folder} already holds a model; choose another path, or ask to overwrite it")


def load_model(folder: Path, classes: Iterable[type[StoredModel]]) -> Any:
    document = read_document(folder)
    if isinstance(version := document.get("format"), int) and version > FORMAT:
        raise InputError(f"{folder} has format {version}, and this sgm_jax reads up to {FORMAT}: upgrade sgm_jax")
    weights = replicated(read_arrays(folder, document))
    known = {kind.__name__: kind for kind in classes}
    if document.get("class") not in known:
        raise InputError(f"{folder} holds no model that this sgm_jax knows")
    return TypeAdapter(known[document["class"]]).validate_python({**document["model"], "weights": weights})
