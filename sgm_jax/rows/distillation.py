"""Distilling the solver into a few leaps, by least squares.

A leap is an Euler step of the probability flow, plus a linear map of the denoiser's last hidden layer, the point and
the last velocity. Each map is fitted in turn to land where a fine solver does, from where the earlier leaps did land.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion import SDE, angular_times

FINE_STEPS = 48
COUNTS = 3, 4, 6, 8, 12
TOLERANCE = 0.03
"""The root mean square miss, in normal scores, at which fewer leaps can't be told from the fine solver."""
MOST_NUMBERS = 48
"""Each number needs a regression of its own, so more would take longer than they save."""
_RIDGE = 1e-3

Network = Callable[[Array, Array], tuple[Array, Array]]
"""(u, log sigma) -> the velocity and the last hidden layer."""


def take_leaps(
    sde: SDE,
    network: Network,
    maps: Float[Array, "leap feature dim"],
    z: Float[Array, "batch dim"],
    active: Array,
) -> Float[Array, "batch dim"]:
    def leap(carry: tuple[Array, Array], inputs: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array], None]:
        (u, last), (log_sigma, turn, linear) = carry, inputs
        velocity, hidden = network(u, log_sigma)
        width = hidden.shape[1]
        change = turn * velocity + hidden @ linear[:width] + _others(u, last, active, jnp) @ linear[width:]
        return (u + active * change, velocity), None

    return jax.lax.scan(leap, (z, jnp.zeros_like(z)), (*_schedule(sde, len(maps)), maps))[0][0]


def fit_leaps(sde: SDE, network: Callable[..., Any], path: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The maps of the fewest leaps that follow `path`, the fine solver's points shaped (step, batch, dim)."""
    fitting = np.arange(len(active)) % 8 > 0
    for count in COUNTS:
        u, last, maps = path[0], np.zeros_like(path[0]), []
        for log_sigma, turn, target in zip(
            *jax.device_get(jax.jit(_schedule, static_argnums=(0, 1))(sde, count)),
            path[FINE_STEPS // count :: FINE_STEPS // count],
            strict=True,
        ):
            velocity, hidden = network(u, log_sigma)
            features, stepped = np.hstack([hidden, _others(u, last, active, np)]), u + turn * velocity
            maps.append(_regress(features, target - stepped, active & fitting[:, None]))
            u, last = stepped + active * (features @ maps[-1]), velocity
        if np.mean(np.square(u - path[-1])[active & ~fitting[:, None]]) < TOLERANCE**2:
            break
    return np.stack(maps)


def _schedule(sde: SDE, count: int) -> tuple[Array, Array]:
    """Each leap's log sigma, and the angle that it turns through."""
    sigmas = sde.sigma(angular_times(sde, count))
    return jnp.log(sigmas[:-1]), jnp.diff(jnp.arctan(sigmas))


def _others(u: Any, last: Any, active: Any, xp: Any) -> Any:
    return xp.concatenate([active * u, last, xp.ones_like(u[:, :1])], 1)


def _regress(features: np.ndarray, targets: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Ridge regression of each column of targets, on the rows that count for it."""
    features, maps = features.astype(float), np.zeros((features.shape[1], targets.shape[1]), np.float32)
    whole = features.T @ features
    for column, rows in enumerate(counted.T):
        own, rest = features[rows], features[~rows]
        gram = own.T @ own if len(own) < len(rest) else whole - rest.T @ rest
        # A column that seldom holds a number is held close to the plain step.
        ridge = (_RIDGE * np.diag(whole) + 1e-6) / max(1, len(own)) * len(whole)
        maps[:, column] = np.linalg.solve(gram + np.diag(ridge), own.T @ targets[rows, column])
    return maps
