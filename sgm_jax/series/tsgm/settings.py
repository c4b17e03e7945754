"""TSGM's settings, and the networks that they make."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Lt
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sgm_jax.diffusion import SDE, VE, VP, Objective, Sampler, SDEName, named_sde
from sgm_jax.networks.autoencoder import RNNAutoencoder
from sgm_jax.networks.layers import NOISE_FREQUENCIES
from sgm_jax.networks.unet import UNet
from sgm_jax.runtime.settings import Checked
from sgm_jax.training import Optimiser


@dataclass(frozen=True)
class TSGMNetwork(Checked):
    d_in: PositiveInt = 24
    """The size of a latent."""
    d_t: PositiveInt = 96
    """The size of the diffusion time's embedding."""
    depth: PositiveInt = 4
    channels: PositiveInt = 8
    """At the U-Net's top level. Each level below has twice the last's, up to `max_channels`."""
    max_channels: PositiveInt = 32
    blocks: PositiveInt = 1
    middle_width: PositiveInt = 128
    middle_blocks: NonNegativeInt = 3
    whiten: bool = True
    """Diffuse the whitened innovation (see `whitening`) in place of h_t itself."""
    noise_frequencies: tuple[PositiveFloat, PositiveFloat, PositiveInt] = NOISE_FREQUENCIES
    """Of the diffusion time's embedding: the lowest, the highest and how many."""


@dataclass(frozen=True)
class TSGMTraining(Checked):
    pretrain_steps: NonNegativeInt = 3000
    """iter_pre. With 0, all three networks learn together from scratch: the paper's ablation."""
    steps: PositiveInt = 8000
    """iter_main"""
    use_alt: bool = True
    batch: PositiveInt = 64
    """Windows in a step."""
    pairs: PositiveInt | None = 3
    """How many of a window's later time steps enter L_score, beside its first. With None, all do."""
    objective: Objective = Objective("velocity", log_sigma=(-0.4, 1.6))
    optimiser: Optimiser = Optimiser(rate=3e-3)
    autoencoder_optimiser: Optimiser = Optimiser(rate=3e-3)
    alt_rate: Annotated[float, Ge(0)] = 1e-5
    """The autoencoder's learning rate once it has been pre-trained."""
    held_out: Annotated[float, Ge(0), Lt(0.5)] = 0.04
    """The share of rows, in time blocks, that picks the best checkpoint."""
    validate_every: PositiveInt = 500
    minutes: PositiveFloat | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretrain_steps and self.alt_rate == 0:
            # An optimiser needs a rate, and the autoencoder would stand still anyway.
            object.__setattr__(self, "use_alt", False)


@dataclass(frozen=True)
class TSGM(Checked):
    window: Annotated[int, Ge(2)] = 24
    sde: SDEName = "vp"
    network: TSGMNetwork = TSGMNetwork()
    train: TSGMTraining = TSGMTraining()
    sampler: Sampler = Sampler("dpm", steps=12)
    beta_range: tuple[NonNegativeFloat, PositiveFloat] = (VP.beta_min, VP.beta_max)
    """For VP and subVP."""
    sigma_range: tuple[PositiveFloat, PositiveFloat] = (VE.sigma_min, VE.sigma_max)
    """For VE."""

    def process(self) -> SDE:
        sigma_min, sigma_max = self.sigma_range
        return named_sde(self.sde, sigma_max, sigma_min, self.beta_range)

    def autoencoder(self, channels: int) -> RNNAutoencoder:
        return RNNAutoencoder(channels, self.network.d_in)

    def unet(self) -> UNet:
        sizes = self.network
        channels = tuple(min(sizes.channels * 2**level, sizes.max_channels) for level in range(sizes.depth))
        return UNet(channels, sizes.d_t, sizes.blocks, sizes.middle_width, sizes.middle_blocks, sizes.noise_frequencies)
