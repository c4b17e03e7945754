"""TSGM on a room's sensors, every half minute: 13 channels."""

from sgm_jax.diffusion import Objective
from sgm_jax.experiments import Data, Experiment, published_tsgm
from sgm_jax.series import TSGM, FastSeries, TSGMNetwork, TSGMTraining

plain = Experiment(
    Data("occupancy"), TSGM(network=TSGMNetwork(d_in=40, d_t=80), train=TSGMTraining(use_alt=False, steps=10_000, objective=Objective("velocity", log_sigma=(0.3, 1.8))))
)
paper = published_tsgm(plain, iter_pre=100_000)
fast = Experiment(Data("occupancy"), FastSeries())
