"""Synthetic time series and tables from score-based generative models."""

from sgm_jax.errors import DivergedError, InputError, SgmError

# Lazy, so that the command line can answer --help without loading JAX.
lazy from sgm_jax import diffusion, evaluation, experiments, networks, series, tables, training  # noqa: F401
lazy from sgm_jax.data.files.reading import read
lazy from sgm_jax.data.files.writing import write
lazy from sgm_jax.evaluation.plots import plot_forecast
lazy from sgm_jax.evaluation.report import evaluate
lazy from sgm_jax.loading import load
lazy from sgm_jax.series import fit_series
lazy from sgm_jax.tables import fit_table

__all__ = [
    "DivergedError",
    "InputError",
    "SgmError",
    "evaluate",
    "fit_series",
    "fit_table",
    "load",
    "plot_forecast",
    "read",
    "write",
]
