"""Runs on the public data sets, described by the files in configs/."""

from sgm_jax.experiments.config import Data, Experiment, load_config
from sgm_jax.experiments.published import published_stasy, published_tsgm

__all__ = ["Data", "Experiment", "load_config", "published_stasy", "published_tsgm"]
