"""Sizing the row model and its training to the data, so that nobody has to tune it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from sgm_jax.drawing import require_count
from sgm_jax.errors import InputError
from sgm_jax.rows.model import Part, RowModel
from sgm_jax.training.loop import Stage, Update
from sgm_jax.training.optimiser import Learner

FEWEST_STEPS, MOST_PASSES = 1000, 250
OPTIMISER_ROWS = 500
"""An optimiser step costs about as much as this many more rows in the batch."""


@dataclass(frozen=True)
class Budget:
    """By default, training takes as many steps as the data can use, up to a few minutes' worth on two cores."""

    steps: PositiveInt | None = None
    """For each network."""
    minutes: PositiveFloat | None = None
    """For all the networks together."""

    def steps_for(self, steps_per_pass: float, cost: float, work: float) -> int:
        """Enough for many passes over the data, within `work` multiplications unless a time limit takes its place."""
        affordable = math.inf if self.minutes else work / (cost or 1)
        return self.steps or int(max(FEWEST_STEPS, min(MOST_PASSES * steps_per_pass, affordable)))

    def seconds(self, share: float) -> float | None:
        return self.minutes and 60 * self.minutes * share


def early_stopping(
    name: str, steps: int, update: Update[Learner], settings: Any, validate: Any, seconds: float | None
) -> Stage[Learner]:
    every = min(500, -(-steps // 20))
    return Stage(name, steps, update, settings, validate, every, patience=4, steps_per_call=25, seconds=seconds)


def step_cost(model: RowModel, part: Part, batch: int) -> float:
    """Multiplications in one training step."""
    size, tokens, numbers = (
        getattr(model.architecture, part),
        len(model.layout.vocabulary.shares),
        len(model.layout.marginals),
    )
    edges = 2.5 * tokens + 2 * numbers if part == "tokens" else tokens + 16 * numbers + 100
    return 3 * size.width * (3 * size.blocks * size.width + edges) * (batch + OPTIMISER_ROWS)


def choose_recipe(recipe: Any, named: Mapping[str, Any], what: str, steps: int | None, minutes: float | None) -> Any:
    """A recipe's settings, from its name or as they are, with the user's limits put in."""
    chosen: Any = named.get(recipe) if isinstance(recipe, str) else recipe
    if type(chosen) not in map(type, named.values()):
        raise InputError(f"the recipes for {what} are {' and '.join(named)}, not {recipe!r}")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes must be a positive number, not {minutes!r}")
    limits = {"steps": None if steps is None else require_count("steps", steps, 1), "minutes": minutes}
    return replace(chosen, train=replace(chosen.train, **{name: value for name, value in limits.items() if value}))
