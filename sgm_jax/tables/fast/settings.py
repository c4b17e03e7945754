"""The default table recipe's settings."""

from dataclasses import dataclass

from sgm_jax.diffusion import Sampler
from sgm_jax.rows.settings import RowNetwork, RowTraining
from sgm_jax.runtime.settings import Checked


@dataclass(frozen=True)
class FastTable(Checked):
    train: RowTraining = RowTraining()
    distil: bool = True
    """Learn a few steps that take the sampler's place, unless numbers are given."""
    sampler: Sampler = Sampler("angular", steps=16)
    network: RowNetwork = RowNetwork()
