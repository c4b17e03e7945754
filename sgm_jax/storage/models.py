"""Saving and opening a model: a bundle whose document holds a version, the model's kind and its record."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from pydantic import TypeAdapter, ValidationError

from sgm_jax.errors import InputError
from sgm_jax.runtime.arrays import Weights
from sgm_jax.runtime.devices import is_first_host, replicated
from sgm_jax.storage.atomic import clear_abandoned, real_path
from sgm_jax.storage.bundle import ARRAYS, DOCUMENT, foreign_paths, read_arrays, read_document, write_bundle
from sgm_jax.storage.format1 import migrate
from sgm_jax.storage.schema import FORMAT, check_record

MIGRATIONS = {1: migrate}
"""From each earlier format to the next."""


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A fitted model. `weights` is saved by orbax, and every other field as the record for its `kind`."""

    weights: Weights = field(repr=False)
    kind: ClassVar[str]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        folder = Path(path)
        check_destination(folder, overwrite)
        record = TypeAdapter(type(self)).dump_python(self, mode="json", exclude={"weights"})
        document = {"format": FORMAT, "kind": self.kind, "model": record}
        write_bundle(folder, document, self.weights, partial(_rebuild, type(self)))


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
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{folder} has format {version}, and this sgm_jax reads up to {FORMAT}: upgrade sgm_jax")
    weights = read_arrays(folder, document)
    if version not in (*MIGRATIONS, FORMAT):
        raise InputError(f"{folder} holds no model that this sgm_jax knows")
    while document["format"] < FORMAT:
        document, weights = MIGRATIONS[document["format"]](document, weights)
    by_kind = {model_class.kind: model_class for model_class in classes}
    if document.get("kind") not in by_kind:
        raise InputError(f"{folder} holds a kind of model that this sgm_jax doesn't know: upgrade sgm_jax")
    try:
        return _rebuild(by_kind[document["kind"]], document, replicated(weights))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])).removeprefix("0.")
        raise InputError(f"{folder} doesn't follow format {FORMAT}, at {place}: {first['msg']}") from None


def _rebuild(model_class: type[StoredModel], document: dict[str, Any], weights: Weights) -> Any:
    check_record(model_class.kind, document["model"])
    return TypeAdapter(model_class).validate_python({**document["model"], "weights": weights})


def _holds_a_model(folder: Path) -> bool:
    """Be it a damaged one. Other programs write a model.json too."""
    try:
        return {"format", "model", "checksum"} <= read_document(folder).keys()
    except InputError:
        return (folder / DOCUMENT).is_file() and (folder / ARRAYS / "state").is_dir()


def _recover(folder: Path) -> None:
    """A process that was killed while overwriting may have left the model aside."""
    if not folder.exists() and is_first_host():
        clear_abandoned(real_path(folder).parent)
