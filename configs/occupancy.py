"""TSGM on a room's sensors, every half minute: 13 channels."""

from sgm_jax.experiments import Data, Experiment, published_tsgm
from sgm_jax.series import TSGM, FastSeries, TSGMNetwork, TSGMTraining
from sgm_jax.training import Optimiser

# A window hardly moves from its first row, so half of each batch is first rows. The rare rows in which someone is in
# the room have large gradients, which tight clipping would count for less.
training = TSGMTraining(use_alt=False, steps=10_000, batch=128, pairs=1, optimiser=Optimiser(clip=10.0))
plain = Experiment(Data("occupancy"), TSGM(network=TSGMNetwork(d_in=40, d_t=80), train=training))
paper = published_tsgm(plain, iter_pre=100_000)
fast = Experiment(Data("occupancy"), FastSeries())
