"""Synthetic time series and tables from score-based generative models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sgm_jax.errors import DivergedError, InputError, SgmError

if TYPE_CHECKING:
    from sgm_jax import diffusion, evaluation, experiments, networks, series, tables, training  # noqa: F401
    from sgm_jax.data.files.reading import read
    from sgm_jax.data.files.writing import write
    from sgm_jax.evaluation.plots import plot_forecast
    from sgm_jax.evaluation.report import evaluate
    from sgm_jax.loading import load
    from sgm_jax.series import fit_series
    from sgm_jax.tables import fit_table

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

# Imported on first use, so that the command line can answer --help without loading JAX.
_HOMES = {
    "evaluate": "evaluation.report",
    "fit_series": "series",
    "fit_table": "tables",
    "load": "loading",
    "plot_forecast": "evaluation.plots",
    "read": "data.files.reading",
    "write": "data.files.writing",
}
_PACKAGES = ("diffusion", "evaluation", "experiments", "networks", "series", "tables", "training")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"sgm_jax.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"sgm_jax.{name}")
    raise AttributeError(f"module 'sgm_jax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
