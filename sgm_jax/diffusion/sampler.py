"""Time grids, and every sampler behind one setting."""

from dataclasses import dataclass
from typing import Annotated, Literal

import jax
import jax.numpy as jnp
from annotated_types import Ge, Gt
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion.flow import probability_flow
from sgm_jax.diffusion.multistep import angular_solver, dpm_solver
from sgm_jax.diffusion.parameterisation import denoise
from sgm_jax.diffusion.predictor_corrector import ancestral, euler_maruyama, predictor_corrector, reverse_diffusion
from sgm_jax.diffusion.sde import SDE, ScoreFn
from sgm_jax.runtime.settings import Checked

_PREDICTORS = {"euler_maruyama": euler_maruyama, "reverse_diffusion": reverse_diffusion, "ancestral": ancestral}


def uniform_times(sde: SDE, steps: int) -> Float[Array, " points"]:
    return jnp.linspace(1.0, sde.end, steps + 1)


def karras_times(sde: SDE, steps: int, rho: float = 7.0) -> Float[Array, " points"]:
    """Even in sigma^(1 / rho) (Karras et al. 2022)."""
    return sde.time_at(jnp.linspace(sde.sigma(1.0) ** (1 / rho), sde.sigma(sde.end) ** (1 / rho), steps + 1) ** rho)


def angular_times(sde: SDE, steps: int, rho: float = 2.0) -> Float[Array, " points"]:
    """Even in atan(sigma)^(1 / rho)."""
    first, last = (jnp.arctan(sde.sigma(s)) ** (1 / rho) for s in (1.0, sde.end))
    return sde.time_at(jnp.tan(jnp.linspace(first, last, steps + 1) ** rho))


@dataclass(frozen=True)
class Sampler(Checked):
    """Draws from the prior and solves back to the data. The default is Song et al.'s predictor-corrector."""

    method: Literal["pc", "flow", "adaptive_flow", "dpm", "dpm_sde", "angular"] = "pc"
    steps: Annotated[int, Ge(1)] = 1000
    """For every method but adaptive_flow."""
    predictor: Literal["euler_maruyama", "reverse_diffusion", "ancestral"] = "reverse_diffusion"
    snr: Annotated[float, Ge(0)] = 0.16
    """The Langevin corrector's signal-to-noise ratio; 0 turns it off."""
    tolerance: Annotated[float, Gt(0)] = 1e-5
    """For adaptive_flow."""

    def __call__(self, key: Array, sde: SDE, score: ScoreFn, shape: tuple[int, ...]) -> Float[Array, "batch dim"]:
        prior_key, key = jax.random.split(key)
        return self.solve(key, sde, score, sde.prior_std * jax.random.normal(prior_key, shape))

    def solve(self, key: Array, sde: SDE, score: ScoreFn, x: Float[Array, "batch dim"]) -> Float[Array, "batch dim"]:
        """From these draws of the prior."""
        match self.method:
            case "pc":
                times = uniform_times(sde, self.steps)
                return predictor_corrector(key, sde, score, x, times, _PREDICTORS[self.predictor], self.snr)
            case "flow":
                x = probability_flow(sde, score, x, karras_times(sde, self.steps))
            case "adaptive_flow":
                x = probability_flow(sde, score, x, uniform_times(sde, 1), self.tolerance)
            case "dpm" | "dpm_sde":
                x = dpm_solver(sde, score, x, karras_times(sde, self.steps), key if self.method == "dpm_sde" else None)
            case "angular":
                x = angular_solver(sde, score, x, angular_times(sde, self.steps))
        return denoise(sde, score, x, jnp.asarray(sde.end))
