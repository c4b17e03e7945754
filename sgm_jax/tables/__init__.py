"""Recipes for tables."""

from sgm_jax.rows.settings import RowNetwork, RowTraining
from sgm_jax.tables.fast.model import FastTableModel
from sgm_jax.tables.fast.settings import Chain, FastTable, Priors
from sgm_jax.tables.fit import fit_table
from sgm_jax.tables.model import TableModel
from sgm_jax.tables.stasy.model import STaSyModel
from sgm_jax.tables.stasy.settings import FineTuning, STaSy, STaSyNetwork, STaSyTraining

__all__ = [
    "Chain",
    "FastTable",
    "FastTableModel",
    "FineTuning",
    "Priors",
    "RowNetwork",
    "RowTraining",
    "STaSy",
    "STaSyModel",
    "STaSyNetwork",
    "STaSyTraining",
    "TableModel",
    "fit_table",
]
