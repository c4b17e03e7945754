"""A small TSGM on the Google share prices that matplotlib ships. It takes about a minute and downloads nothing."""

from sgm_jax.experiments import Data, Experiment
from sgm_jax.series import TSGM, TSGMNetwork, TSGMTraining

plain = Experiment(
    Data("goog"),
    TSGM(
        network=TSGMNetwork(d_in=16, d_t=32, depth=2, middle_width=64, middle_blocks=2),
        train=TSGMTraining(pretrain_steps=1500, steps=1500, use_alt=False, validate_every=250),
    ),
    score_seeds=3,
)
