"""Few-step solvers. They reach second order with one score evaluation a step by reusing the last one."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion.parameterisation import denoise
from sgm_jax.diffusion.sde import SDE, ScoreFn


def dpm_solver(
    sde: SDE,
    score: ScoreFn,
    x: Float[Array, "batch dim"],
    times: Float[Array, " points"],
    key: Array | None = None,
) -> Float[Array, "batch dim"]:
    """DPM-Solver++(2M) (Lu et al. 2022). It solves the probability flow or, given a key, the reverse SDE.

    With y = x / m, h the fall in log sigma, k = 1 (flow) or 2 (SDE) and D the denoised point extrapolated to
    the middle of the step:  y <- exp(-k h) y + (1 - exp(-k h)) D  [+ sigma sqrt(1 - exp(-2 h)) z].
    """
    falls = -jnp.diff(jnp.log(sde.sigma(times)))
    leads = _extrapolation(falls)

    def step(carry: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], None]:
        x, previous = carry
        s, t, fall = times[index], times[index + 1], falls[index]
        denoised = denoise(sde, score, x, s)
        pull = -jnp.expm1(-fall if key is None else -2 * fall)
        x = sde.scale(t) * ((1 - pull) * x / sde.scale(s) + pull * (denoised + leads[index] * (denoised - previous)))
        if key is not None:
            x += sde.noise(t) * jnp.sqrt(pull) * jax.random.normal(jax.random.fold_in(key, index), x.shape)
        return (x, denoised), None

    return jax.lax.scan(step, (x, jnp.zeros_like(x)), jnp.arange(len(falls)))[0][0]


def angular_solver(
    sde: SDE, score: ScoreFn, x: Float[Array, "batch dim"], times: Float[Array, " points"]
) -> Float[Array, "batch dim"]:
    """Adams-Bashforth on the probability flow, as du/da = velocity (see `parameterisation`).

    Standard normal data stands still in these coordinates, so a few steps keep the spread of standardised data.
    """
    return jnp.hypot(sde.scale(times[-1]), sde.noise(times[-1])) * angular_path(sde, score, x, times)[-1]


def angular_path(
    sde: SDE, score: ScoreFn, x: Float[Array, "batch dim"], times: Float[Array, " points"]
) -> Float[Array, "steps batch dim"]:
    """u after each of `angular_solver`'s steps."""
    m, d = sde.scale(times), sde.noise(times)
    radius, turns = jnp.hypot(m, d), jnp.diff(jnp.arctan2(d, m))
    leads = _extrapolation(turns)

    def step(carry: tuple[Array, Array], i: Array) -> tuple[tuple[Array, Array], Array]:
        u, previous = carry
        velocity = -d[i] / m[i] * (u + radius[i] * score(radius[i] * u, times[i]))
        u += turns[i] * (velocity + leads[i] * (velocity - previous))
        return (u, velocity), u

    return jax.lax.scan(step, (x / radius[0], jnp.zeros_like(x)), jnp.arange(len(turns)))[1]


def _extrapolation(sizes: Array) -> Array:
    """How much of the last change to add, to reach the middle of each step. The first step has none."""
    return jnp.concatenate([jnp.zeros(1), sizes[1:] / (2 * sizes[:-1])])
