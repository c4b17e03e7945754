"""TSGM (Lim et al. 2023)."""

from sgm_jax.series.tsgm.method import generate, reconstruction_loss, score_loss
from sgm_jax.series.tsgm.training import train_tsgm

__all__ = ["generate", "reconstruction_loss", "score_loss", "train_tsgm"]
