"""One loop, its optimisers and its checkpoints."""

from sgm_jax.training.loop import Monitor, Progress, Stage, train
from sgm_jax.training.optimiser import Clock, Learner, Optimiser, Params

__all__ = ["Clock", "Learner", "Monitor", "Optimiser", "Params", "Progress", "Stage", "train"]
