"""Sizing the row model and its training to the data, so that nobody has to tune it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from sgm_jax.errors import InputError
from sgm_jax.rows.model import Part, RowModel
from sgm_jax.runtime.batches import require_count
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.runtime.settings import Checked

FEWEST_STEPS, MOST_PASSES = 1000, 250
FINISHING_SECONDS = 10
MOST_TRAINING_ROWS = 1_000_000
"""More would teach networks of this size nothing further. Columns' ranges and distributions come from every row."""
OPTIMISER_ROWS = 500
"""An optimiser step costs about as much as this many more rows in the batch."""


@dataclass(frozen=True)
class Budget(Checked):
    """By default, training takes as many steps as the data can use, up to a few minutes' worth on two cores."""

    steps: PositiveInt | None = None
    """For each network."""
    minutes: PositiveFloat | None = None
    """For all the networks together."""

    def steps_for(self, steps_per_pass: float, cost: float, work: float, passes: int = MOST_PASSES) -> int:
        """Enough for many passes over the data, within `work` multiplications unless a time limit takes its place."""
        affordable = math.inf if self.minutes else scaled_for_device(work) / (cost or 1)
        return self.steps or int(max(FEWEST_STEPS, min(passes * steps_per_pass, affordable)))

    @property
    def brief(self) -> bool:
        """Too short to spend any of on what sampling doesn't need."""
        return (self.minutes or math.inf) < 1 or (self.steps or math.inf) < FEWEST_STEPS

    @property
    def seconds(self) -> float | None:
        """For the networks. The rest is for distilling and calibrating."""
        return self.minutes and 60 * self.minutes - min(FINISHING_SECONDS, 10 * self.minutes)


def step_cost(model: RowModel, part: Part, batch: int) -> float:
    """Multiplications in one training step."""
    size, tokens, numbers = (
        getattr(model.architecture, part),
        len(model.layout.vocabulary.shares),
        len(model.layout.marginals),
    )
    edges = 3 * tokens + 3 * numbers if part == "tokens" else tokens + 16 * numbers + 100
    return 3 * size.width * (3 * size.blocks * size.width + edges) * (batch + OPTIMISER_ROWS)


def choose_recipe(recipe: Any, named: Mapping[str, Any], what: str, steps: int | None, minutes: float | None) -> Any:
    """A recipe's settings, from its name or as they are, with the user's limits put in."""
    chosen: Any = named.get(recipe) if isinstance(recipe, str) else recipe
    if type(chosen) not in map(type, named.values()):
        raise InputError(f"the recipes for {what} are {' and '.join(named)}, not {recipe!r}")
    if minutes is not None and not (isinstance(minutes, Real) and 0 < float(minutes) < math.inf):
        raise InputError(f"minutes must be a positive number, not {minutes!r}")
    limits = {"steps": None if steps is None else require_count("steps", steps, 1), "minutes": minutes}
    return replace(chosen, train=replace(chosen.train, **{name: value for name, value in limits.items() if value}))
