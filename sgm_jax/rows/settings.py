"""The row model's settings. What is left at None is sized to the data, so that nobody has to tune it."""

import math
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le, Lt
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from sgm_jax.networks.layers import NOISE_FREQUENCIES, Frequencies
from sgm_jax.networks.row import NOISE_FEATURES, OCTAVES
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.runtime.settings import Checked
from sgm_jax.training import Optimiser
from sgm_jax.training.loop import FEW_STEPS

FEWEST_STEPS = 1000
FINISHING_SECONDS = 10
"""Of a time limit, what is kept for distilling and calibrating, or a sixth if that is less."""
MOST_TRAINING_ROWS = 1_000_000
"""More would teach networks of this size nothing further. Columns' ranges and distributions come from every row."""

Share = Annotated[float, Ge(0), Le(1)]


@dataclass(frozen=True)
class RowNetwork(Checked):
    width: PositiveInt | None = None
    """Of the denoiser: 64 under 2,000 rows and else 128, or up to 256 for very many numbers."""
    blocks: NonNegativeInt | None = None
    """Of the denoiser: 2, or 3 from 2,000 rows and 8 numbers."""
    token_width: PositiveInt | None = None
    token_blocks: NonNegativeInt = 0
    observed_share: Share = 0.25
    """Of the training rows, those in which some numbers are observed. With 0, a given number steers nothing."""
    token_dropout: Share | None = None
    """How often the denoiser trains without a token, per nat that it tells. Together they can single a row out."""


@dataclass(frozen=True)
class RowTraining(Checked):
    """By default, training takes as many steps as the data can use, up to a few minutes' worth on two cores."""

    steps: PositiveInt | None = None
    """For each network."""
    minutes: PositiveFloat | None = None
    """For all the networks together."""
    batch: PositiveInt | None = None
    """In rows."""
    optimiser: Optimiser = Optimiser(rate=4e-3, weight_decay=0.1, ema=0.998)
    passes: PositiveInt = 250
    """The most over the data, unless `steps` is set."""
    work: PositiveFloat = 1.5e13
    """The most multiplications, unless `steps` or `minutes` is set."""
    cooldown: Annotated[float, Ge(0), Lt(1)] = 0.2
    """The share of the steps that come after the best held-out loss, on all the data."""

    def steps_for(self, steps_per_pass: float, step_cost: float) -> int:
        affordable = math.inf if self.minutes else scaled_for_device(self.work) / (step_cost or 1)
        return self.steps or int(max(FEWEST_STEPS, min(self.passes * steps_per_pass, affordable)))

    @property
    def brief(self) -> bool:
        """Too short to spend any of on what sampling doesn't need."""
        return (self.minutes or math.inf) < 1 or (self.steps or math.inf) < FEWEST_STEPS

    @property
    def trial(self) -> bool:
        """So few steps that distilling would take longer than they do."""
        return (self.steps or math.inf) <= FEW_STEPS

    @property
    def seconds(self) -> float | None:
        """For training the networks."""
        if self.minutes is None:
            return None
        return 60 * self.minutes - min(FINISHING_SECONDS, 10 * self.minutes)


@dataclass(frozen=True)
class Architecture:
    """A `RowNetwork` once it is sized, with every constant that gives the weights their meaning."""

    width: int
    blocks: int
    token_width: int
    token_blocks: int
    observed_share: float
    token_dropout: float
    octaves: int = OCTAVES
    noise_features: int = NOISE_FEATURES
    noise_frequencies: Frequencies = NOISE_FREQUENCIES
    sigma_range: tuple[float, float] = (0.004, 80.0)
    chain_width: int = 0
    """With 0, there is no chain."""
    chain_is_linear: bool = False


_FEW_ROWS, _MANY_ROWS = 2000, 100_000


def size_network(network: RowNetwork, numbers: int, rows: int) -> Architecture:
    if rows < _FEW_ROWS:
        width, blocks, dropout = 64, 2, 0.25
    else:
        width, blocks = 128, 3 if numbers >= 8 else 2
        dropout = 0.1 if rows < _MANY_ROWS else 0.03
    two_units_a_number = min(256, 32 * (numbers // 16))
    return Architecture(
        width=network.width or max(width, two_units_a_number),
        blocks=blocks if network.blocks is None else network.blocks,
        token_width=network.token_width or width,
        token_blocks=network.token_blocks,
        observed_share=network.observed_share,
        token_dropout=dropout if network.token_dropout is None else network.token_dropout,
    )
