"""One loop, its optimisers and its checkpoints."""

from sgm_jax.runtime.arrays import Params
from sgm_jax.training.loop import Stage, train
from sgm_jax.training.monitor import Monitor, Progress
from sgm_jax.training.optimiser import Clock, Learner, Optimiser
from sgm_jax.training.self_paced import SelfPaced, self_paced_weights

__all__ = [
    "Clock",
    "Learner",
    "Monitor",
    "Optimiser",
    "Params",
    "Progress",
    "SelfPaced",
    "Stage",
    "self_paced_weights",
    "train",
]
