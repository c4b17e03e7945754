"""TSGM on daily Google share prices: 6 channels."""

from sgm_jax.experiments import Data, Experiment, published_tsgm
from sgm_jax.series import TSGM, FastSeries, TSGMNetwork, TSGMTraining

plain = Experiment(Data("stocks"), TSGM(network=TSGMNetwork(d_in=24, d_t=96), train=TSGMTraining(use_alt=True)))
paper = published_tsgm(plain, iter_pre=50_000)
fast = Experiment(Data("stocks"), FastSeries())
