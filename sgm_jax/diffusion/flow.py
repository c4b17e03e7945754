"""The probability flow  dx/ds = f - g^2 score / 2,  which has the SDE's marginals and no noise.

Along it, log p(x) = log prior(x_1) + the integral of the field's divergence.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion.ode import Field, dormand_prince, heun
from sgm_jax.diffusion.sde import SDE, ScoreFn


def flow_field(sde: SDE, score: ScoreFn) -> Field:
    return lambda x, s: sde.drift(x, s) - sde.diffusion(s) ** 2 * score(x, s) / 2


def probability_flow(
    sde: SDE,
    score: ScoreFn,
    x: Float[Array, "batch dim"],
    times: Float[Array, " points"],
    tolerance: float | None = None,
) -> Float[Array, "batch dim"]:
    """Carries x along `times` by Heun's method or, given a tolerance, from first to last in adaptive steps."""
    return _integrate(flow_field(sde, score), x, times, tolerance)


def log_likelihood(
    sde: SDE,
    score: ScoreFn,
    x: Float[Array, "batch dim"],
    *,
    key: Array | None = None,
    probes: int = 1,
    times: Float[Array, " points"] | None = None,
    tolerance: float = 1e-5,
) -> Float[Array, " batch"]:
    """Each row's log-density, in nats.

    The divergence is exact or, given a key, Hutchinson's estimate from Rademacher probes. The steps are
    adaptive unless `times`, a sampler's falling grid, fixes them.
    """
    batch, dim = x.shape
    if key is None:
        directions = jnp.broadcast_to(jnp.eye(dim)[:, None], (dim, batch, dim))
    else:
        directions = jax.random.rademacher(key, (probes, batch, dim), x.dtype) / probes**0.5
    field = flow_field(sde, score)

    def with_divergence(state: Array, s: Array) -> Array:
        slope, jacobian_times = jax.linearize(lambda x: field(x, s), state[:, :-1])
        divergence = (directions * jax.vmap(jacobian_times)(directions)).sum((0, 2))
        return jnp.column_stack([slope, divergence])

    state = jnp.column_stack([x, jnp.zeros(batch)])
    if times is None:
        state = _integrate(with_divergence, state, jnp.array([sde.end, 1.0]), tolerance)
    else:
        state = _integrate(with_divergence, state, times[::-1], None)
    return jax.scipy.stats.norm.logpdf(state[:, :-1], scale=sde.prior_std).sum(-1) + state[:, -1]


def _integrate(field: Field, y: Array, times: Array, tolerance: float | None) -> Array:
    return heun(field, y, times) if tolerance is None else dormand_prince(field, y, times[0], times[-1], tolerance)
