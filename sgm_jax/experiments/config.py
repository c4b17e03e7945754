"""Experiment configs: what they hold, how a file is found, and how the command line changes them."""

import difflib
import json
import runpy
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AllowInfNan, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from sgm_jax.errors import InputError
from sgm_jax.experiments.datasets import DatasetName
from sgm_jax.runtime.settings import Checked
from sgm_jax.series import TSGM, FastSeries
from sgm_jax.tables import FastTable, STaSy

Recipe = TSGM | FastSeries | STaSy | FastTable


@dataclass(frozen=True)
class Data(Checked):
    name: DatasetName
    path: str | None = None
    """The file, or a folder to search for it."""
    missing: Annotated[float, AllowInfNan()] | None = None
    """The value that marks a missing cell."""


@dataclass(frozen=True)
class _Setup:
    data: Data
    seed: NonNegativeInt
    score_seeds: PositiveInt


@dataclass(frozen=True)
class Experiment(Checked):
    data: Data
    recipe: Recipe
    seed: NonNegativeInt = 0
    score_seeds: PositiveInt = 5
    """How many classifiers the discriminative score averages over."""

    def settings(self) -> dict[str, Any]:
        """As the command line names them: the recipe's own settings stand at the top level."""
        settings = asdict(self)
        recipe = settings.pop("recipe")
        return settings | recipe


def load_config(spec: str, overrides: Mapping[str, str] | None = None) -> Experiment:
    """`spec` is a file or a shipped config's name, then optionally `:variant`. Overrides map dotted keys to text."""
    file, variant = parse_spec(spec)
    variants = {name: value for name, value in runpy.run_path(str(file)).items() if isinstance(value, Experiment)}
    if variant not in variants:
        raise InputError(f"{file.name} has no variant {variant!r}; it has {', '.join(variants) or 'none'}")
    experiment = variants[variant]
    settings = experiment.settings()
    for key, text in (overrides or {}).items():
        _override(settings, key, text)
    setup = _validated(_Setup, settings)
    return Experiment(recipe=_validated(type(experiment.recipe), settings), **vars(setup))


def parse_spec(spec: str) -> tuple[Path, str]:
    name, colon, variant = spec.rpartition(":")
    if not colon or not variant.isidentifier():
        name, variant = spec, "plain"
    if Path(name).is_file():
        return Path(name), variant
    shipped = _shipped_configs()
    if (short := name.removeprefix("configs/").removesuffix(".py")) in shipped:
        return shipped[short], variant
    raise InputError(f"there is no config {name!r}; give a file, or one of {', '.join(shipped)}")


def _shipped_configs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {file.stem: file for file in sorted(folder.glob("[!_]*.py"))}


def _override(settings: dict[str, Any], key: str, text: str) -> None:
    known = dict(_leaves(settings))
    if key not in known:
        near = difflib.get_close_matches(key, known, 1)
        hint = f"did you mean config.{near[0]}?" if near else "--print-config lists them all"
        raise InputError(f"config.{key} is not a setting; {hint}")
    last = key.rpartition(".")[2]
    try:
        known[key][last] = None if text == "None" else text if last == "path" else json.loads(text)
    except ValueError:
        known[key][last] = text


def _leaves(settings: dict[str, Any], prefix: str = "") -> list[tuple[str, dict[str, Any]]]:
    """Each setting's dotted key, with the dictionary that holds it."""
    return [
        leaf
        for name, value in settings.items()
        for leaf in (_leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, settings)])
    ]


def _validated(kind: type, settings: dict[str, Any]) -> Any:
    try:
        return TypeAdapter(kind).validate_python(settings)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"config.{key}={first['input']}: {first['msg'][0].lower()}{first['msg'][1:]}") from None
