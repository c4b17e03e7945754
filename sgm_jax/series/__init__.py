"""Recipes for time series."""

from sgm_jax.series.tsgm import TSGM, TSGMNetwork, TSGMTraining
from sgm_jax.series.tsgm_model import TSGMModel, fit_tsgm

__all__ = ["TSGM", "TSGMModel", "TSGMNetwork", "TSGMTraining", "fit_tsgm"]
