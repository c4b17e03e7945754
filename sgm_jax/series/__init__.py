"""Recipes for time series."""

from sgm_jax.series.fast.model import FastSeriesModel
from sgm_jax.series.fast.settings import FastSeries, FirstRow, SeriesNetwork, SeriesTraining
from sgm_jax.series.fit import fit_series
from sgm_jax.series.model import SeriesModel
from sgm_jax.series.tsgm.model import TSGMModel
from sgm_jax.series.tsgm.settings import TSGM, TSGMNetwork, TSGMTraining

__all__ = [
    "TSGM",
    "FastSeries",
    "FastSeriesModel",
    "FirstRow",
    "SeriesModel",
    "SeriesNetwork",
    "SeriesTraining",
    "TSGMModel",
    "TSGMNetwork",
    "TSGMTraining",
    "fit_series",
]
