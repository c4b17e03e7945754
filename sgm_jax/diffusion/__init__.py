"""Score-based diffusion as pure JAX functions. Samplers take a score function, never a model."""

from sgm_jax.diffusion.flow import log_likelihood, log_ratio_to_normal, probability_flow
from sgm_jax.diffusion.losses import Objective, batch_loss, example_loss
from sgm_jax.diffusion.multistep import angular_path, angular_solver, dpm_solver
from sgm_jax.diffusion.parameterisation import denoise, score_from_velocity
from sgm_jax.diffusion.predictor_corrector import (
    ancestral,
    euler_maruyama,
    langevin,
    predictor_corrector,
    reverse_diffusion,
)
from sgm_jax.diffusion.sampler import Sampler, angular_times, karras_times, uniform_times
from sgm_jax.diffusion.sde import SDE, VE, VP, ScoreFn, SDEName, SubVP, named_sde

__all__ = [
    "SDE",
    "VE",
    "VP",
    "Objective",
    "SDEName",
    "Sampler",
    "ScoreFn",
    "SubVP",
    "ancestral",
    "angular_path",
    "angular_solver",
    "angular_times",
    "batch_loss",
    "denoise",
    "dpm_solver",
    "euler_maruyama",
    "example_loss",
    "karras_times",
    "langevin",
    "log_likelihood",
    "log_ratio_to_normal",
    "named_sde",
    "predictor_corrector",
    "probability_flow",
    "reverse_diffusion",
    "score_from_velocity",
    "uniform_times",
]
