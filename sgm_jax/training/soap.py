"""SOAP (Vyas et al. 2024): Adam, run in the eigenbases of each weight matrix's gradient covariances.

For a gradient G, the bases Q_0 and Q_1 follow the eigenvectors of the running means of G G' and G' G. Adam sees
Q_0' G Q_1, and its step is rotated back. Other parameters, and axes too long to rotate cheaply, get plain Adam.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from sgm_jax.runtime.arrays import Params

LONGEST_ROTATED_AXIS = 512


class _Moments(NamedTuple):
    mean: Array
    square: Array
    covariances: dict[int, Array]
    bases: dict[int, Array]


class SoapState(NamedTuple):
    step: Array
    moments: Params
    """A `_Moments` in each parameter's place."""


def scale_by_soap(b1: float = 0.95, b2: float = 0.99, refresh_every: int = 40) -> optax.GradientTransformation:
    def start(param: Array) -> _Moments:
        axes = [axis for axis, size in enumerate(param.shape) if param.ndim == 2 and 1 < size <= LONGEST_ROTATED_AXIS]
        identities = {axis: jnp.eye(param.shape[axis]) for axis in axes}
        zeros = jnp.zeros_like(param)
        return _Moments(zeros, zeros, jax.tree.map(jnp.zeros_like, identities), identities)

    def observe(gradient: Array, moments: _Moments) -> _Moments:
        def blend(axis: int, covariance: Array) -> Array:
            return 0.95 * covariance + 0.05 * (gradient.T @ gradient if axis else gradient @ gradient.T)

        return moments._replace(covariances={axis: blend(axis, old) for axis, old in moments.covariances.items()})

    def refresh(_: Array, moments: _Moments) -> _Moments:
        bases = {axis: _power_step(moments.covariances[axis], old) for axis, old in moments.bases.items()}
        turns = {axis: moments.bases[axis].T @ new for axis, new in bases.items()}
        square = _rotate(moments.square, jax.tree.map(jnp.square, turns))
        return _Moments(_rotate(moments.mean, turns), square, moments.covariances, bases)

    def accumulate(gradient: Array, moments: _Moments) -> _Moments:
        rotated = _rotate(gradient, moments.bases)
        return moments._replace(
            mean=b1 * moments.mean + (1 - b1) * rotated, square=b2 * moments.square + (1 - b2) * rotated**2
        )

    def update(gradients: Any, state: SoapState, params: Any = None) -> tuple[Any, SoapState]:
        count = state.step + 1

        def every(period: Array | int, change: Any, moments: Any) -> Any:
            return jax.lax.cond(count % period == 0, lambda m: jax.tree.map(change, gradients, m), lambda m: m, moments)

        def direction(_: Array, moments: _Moments) -> Array:
            step = moments.mean / (1 - b1**count) / (jnp.sqrt(moments.square / (1 - b2**count)) + 1e-12)
            return _rotate(step, jax.tree.map(jnp.transpose, moments.bases))

        # The bases start as identities, so they are refreshed often at first.
        moments = every(2, observe, state.moments)
        moments = every(jnp.where(count < refresh_every, 4, refresh_every), refresh, moments)
        moments = jax.tree.map(accumulate, gradients, moments)
        return jax.tree.map(direction, gradients, moments), SoapState(count, moments)

    return optax.GradientTransformation(lambda params: SoapState(jnp.array(0), jax.tree.map(start, params)), update)


def _rotate(matrix: Array, bases: dict[int, Array]) -> Array:
    for axis, basis in bases.items():
        matrix = matrix @ basis if axis else basis.T @ matrix
    return matrix


def _power_step(covariance: Array, basis: Array) -> Array:
    """One step of orthogonal iteration. The small shift holds still the directions that no gradient has reached."""
    return jnp.linalg.qr(covariance @ basis / (jnp.trace(covariance) + 1e-30) + 1e-7 * basis)[0]
