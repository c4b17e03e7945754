"""Flax modules. They know nothing of SDEs, data frames or training."""

from sgm_jax.networks.autoencoder import GRU, RNNAutoencoder
from sgm_jax.networks.row import RowDenoiser, TokenPredictor
from sgm_jax.networks.tabular import TabularMLP
from sgm_jax.networks.unet import UNet
from sgm_jax.networks.vocabulary import Vocabulary

__all__ = ["GRU", "RNNAutoencoder", "RowDenoiser", "TabularMLP", "TokenPredictor", "UNet", "Vocabulary"]
