"""Opening a saved model of any recipe."""

import os
from pathlib import Path
from typing import Any

from sgm_jax.series import FastSeriesModel, TSGMModel
from sgm_jax.storage.models import load_model
from sgm_jax.tables import FastTableModel, STaSyModel


def load(path: str | os.PathLike[str]) -> Any:
    """The `TableModel` or `SeriesModel` that `save` wrote there. Nothing in the folder is run as code."""
    return load_model(Path(path), [FastTableModel, STaSyModel, FastSeriesModel, TSGMModel])
