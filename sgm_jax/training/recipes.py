"""Choosing a recipe, and putting the user's limits into its settings."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from sgm_jax.errors import InputError
from sgm_jax.runtime.settings import require_count


def choose_recipe(recipe: Any, named: Mapping[str, Any], what: str, steps: int | None, minutes: float | None) -> Any:
    """`recipe` is a name among `named`, or settings of the same type as one of those."""
    chosen: Any = named.get(recipe) if isinstance(recipe, str) else recipe
    if type(chosen) not in map(type, named.values()):
        raise InputError(f"the recipes for {what} are {' and '.join(named)}, not {recipe!r}")
    return with_limits(chosen, steps, minutes)


def with_limits(recipe: Any, steps: int | None = None, minutes: float | None = None) -> Any:
    training = recipe.train
    if steps is not None:
        training = replace(training, steps=require_count("steps", steps, 1))
    if minutes is not None:
        if not (isinstance(minutes, Real) and 0 < float(minutes) < math.inf):
            raise InputError(f"minutes must be a positive number, not {minutes!r}")
        training = replace(training, minutes=minutes)
    return replace(recipe, train=training)
