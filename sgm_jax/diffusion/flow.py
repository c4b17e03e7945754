"""The probability flow  dx/ds = f - g^2 score / 2,  which has the SDE's marginals and no noise.

Along it, log p(x) = log prior(x_1) + the integral of the field's divergence.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion.ode import Field, dormand_prince, heun
from sgm_jax.diffusion.parameterisation import VelocityFn
from sgm_jax.diffusion.sde import SDE, ScoreFn

_HIGHEST_SIGMA = 200.0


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
    batch, directions, field = len(x), _directions(x, key, probes), flow_field(sde, score)

    def with_divergence(state: Array, s: Array) -> Array:
        return jnp.column_stack(_slope_and_divergence(field, state[:, :-1], s, directions))

    state = jnp.column_stack([x, jnp.zeros(batch)])
    if times is None:
        state = _integrate(with_divergence, state, jnp.array([sde.end, 1.0]), tolerance)
    else:
        state = _integrate(with_divergence, state, times[::-1], None)
    return jax.scipy.stats.norm.logpdf(state[:, :-1], scale=sde.prior_std).sum(-1) + state[:, -1]


def log_ratio_to_normal(
    velocity: VelocityFn, x: Float[Array, "batch dim"], *, nodes: int = 8, key: Array | None = None, probes: int = 1
) -> Float[Array, " batch"]:
    """`log_likelihood` less the standard normal's, at a fraction of the cost.

    The flow is followed in the root of the angle (see `parameterisation`), where it is smooth. The divergence, which
    takes a pass for each dimension, is found only at a few Gauss-Legendre nodes.
    """
    top, (places, weights) = np.sqrt(np.arctan(_HIGHEST_SIGMA)), np.polynomial.legendre.leggauss(nodes)
    roots, directions = top * np.concatenate([[0], (places + 1) / 2, [1]]), _directions(x, key, probes)

    def field(u: Array, root: Array) -> Array:
        return 2 * root * velocity(u, jnp.log(jnp.tan(jnp.maximum(root, roots[1]) ** 2)))

    def leg(u: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        (times, weight), zeros = inputs, jnp.zeros(len(u))
        u = heun(field, u, times)
        divergence = jax.lax.cond(
            weight > 0, lambda: _slope_and_divergence(field, u, times[-1], directions)[1], lambda: zeros
        )
        return u, weight * divergence

    legs = jnp.asarray(np.linspace(roots[:-1], roots[1:], 4).T), jnp.append(weights * top / 2, 0)
    end, divergences = jax.lax.scan(leg, x, legs)
    return (x**2 - end**2).sum(1) / 2 + divergences.sum(0)


def _directions(x: Array, key: Array | None, probes: int) -> Float[Array, "direction batch dim"]:
    if key is None:
        return jnp.broadcast_to(jnp.eye(x.shape[1])[:, None], (x.shape[1], *x.shape))
    return jax.random.rademacher(key, (probes, *x.shape), x.dtype) / probes**0.5


def _slope_and_divergence(field: Field, x: Array, s: Array, directions: Array) -> tuple[Array, Array]:
    slope, jacobian_times = jax.linearize(lambda x: field(x, s), x)
    return slope, (directions * jax.vmap(jacobian_times)(directions)).sum((0, 2))


def _integrate(field: Field, y: Array, times: Array, tolerance: float | None) -> Array:
    return heun(field, y, times) if tolerance is None else dormand_prince(field, y, times[0], times[-1], tolerance)
