"""Flax modules. They know nothing of SDEs, data frames or training."""

from sgm_jax.networks.autoencoder import RNNAutoencoder
from sgm_jax.networks.unet import UNet

__all__ = ["RNNAutoencoder", "UNet"]
