"""Recipes for tables."""

from sgm_jax.tables.fast.model import FastTable, FastTableModel
from sgm_jax.tables.fit import fit_table
from sgm_jax.tables.model import TableModel
from sgm_jax.tables.stasy.model import FineTuning, STaSy, STaSyModel, STaSyNetwork, STaSyTraining

__all__ = [
    "FastTable",
    "FastTableModel",
    "FineTuning",
    "STaSy",
    "STaSyModel",
    "STaSyNetwork",
    "STaSyTraining",
    "TableModel",
    "fit_table",
]
