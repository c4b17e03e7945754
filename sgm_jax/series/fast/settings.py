"""The default series recipe's settings. What is left at None is sized to the data."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from sgm_jax.diffusion import Sampler
from sgm_jax.rows.settings import RowNetwork, RowTraining, Share
from sgm_jax.runtime.settings import Checked
from sgm_jax.training import Optimiser


@dataclass(frozen=True)
class SeriesNetwork(Checked):
    width: PositiveInt | None = None
    """Of the row model: 64 under 3,000 rows and else 128, or 256 from 64 channels."""
    blocks: NonNegativeInt = 2
    token_blocks: NonNegativeInt = 0
    state_width: PositiveInt = 64
    """Of the GRU."""
    reader_width: PositiveInt = 12
    """Of the network that reads each channel alone."""


@dataclass(frozen=True)
class SeriesTraining(RowTraining):
    """For the recursion. `steps`, `minutes` and `cooldown` hold for the first rows too."""

    optimiser: Optimiser = Optimiser(rate=3e-3, weight_decay=0.3, ema=0.998)
    work: PositiveFloat = 5e12
    context_noise: Share = 0.8
    """A window's past singles it out, so each of its features is scaled by up to this much either way."""
    lookahead_share: Annotated[float, Gt(0), Le(1)] = 0.35
    """Of the windows, those that are shown some of their future, which imputing and scenarios need."""


@dataclass(frozen=True)
class FirstRow(Checked):
    network: RowNetwork = RowNetwork()
    optimiser: Optimiser = RowTraining.optimiser
    passes: PositiveInt = 150
    work: PositiveFloat = 4e12
    sampler: Sampler = Sampler("angular", steps=24)


@dataclass(frozen=True)
class FastSeries(Checked):
    window: Annotated[int, Ge(2)] = 24
    train: SeriesTraining = SeriesTraining()
    distil: bool = True
    """Learn a few steps that take the sampler's place."""
    sampler: Sampler = Sampler("angular", steps=12)
    network: SeriesNetwork = SeriesNetwork()
    first_row: FirstRow = FirstRow()

    @property
    def first_row_training(self) -> RowTraining:
        return RowTraining(
            self.train.steps,
            self.train.minutes,
            optimiser=self.first_row.optimiser,
            passes=self.first_row.passes,
            work=self.first_row.work,
            cooldown=self.train.cooldown,
        )
