"""TSGM on hourly air quality: 13 channels, with the file's -200 markers kept as values."""

from sgm_jax.experiments import Data, Experiment, published_tsgm
from sgm_jax.series import TSGM, FastSeries, TSGMNetwork, TSGMTraining

plain = Experiment(
    Data("air"), TSGM(network=TSGMNetwork(d_in=40, d_t=80), train=TSGMTraining(use_alt=True, steps=12_000))
)
paper = published_tsgm(plain, iter_pre=50_000)
fast = Experiment(Data("air", missing=-200), FastSeries())
