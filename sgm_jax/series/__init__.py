"""Recipes for time series."""

from sgm_jax.series.fast.model import FastSeries, FastSeriesModel
from sgm_jax.series.fit import fit_series
from sgm_jax.series.model import SeriesModel
from sgm_jax.series.tsgm.method import TSGM, TSGMNetwork, TSGMTraining
from sgm_jax.series.tsgm.model import TSGMModel

__all__ = [
    "TSGM",
    "FastSeries",
    "FastSeriesModel",
    "SeriesModel",
    "TSGMModel",
    "TSGMNetwork",
    "TSGMTraining",
    "fit_series",
]
