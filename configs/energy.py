"""TSGM on a house's energy use and climate, every ten minutes: 28 channels."""

from sgm_jax.experiments import Data, Experiment, published_tsgm
from sgm_jax.series import TSGM, FastSeries, TSGMNetwork, TSGMTraining

plain = Experiment(Data("energy"), TSGM(network=TSGMNetwork(d_in=56, d_t=56), train=TSGMTraining(use_alt=False)))
paper = published_tsgm(plain, iter_pre=100_000)
fast = Experiment(Data("energy"), FastSeries())
