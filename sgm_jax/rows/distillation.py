"""Distilling the solver into a few steps, by least squares.

A distilled step is an Euler step of the probability flow, plus a linear map of the denoiser's last hidden layer, the
point and the last velocity. Each map is fitted in turn to end where a fine solver does, from where the
earlier steps ended.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from sgm_jax.diffusion import SDE, angular_times
from sgm_jax.runtime.arrays import Tensor

FINE_STEPS = 48
STEP_COUNTS = 3, 4, 6, 8, 12
TOLERANCE = 0.03
"""The root mean square miss, in z, at which so few steps can't be told from the fine solver."""
MOST_NUMBERS = 48
"""Each number needs a regression of its own, so more would take longer than they save."""
_RIDGE = 1e-3
_ROWS_PER_TEST_ROW = 8

VectorField = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""(u, log sigma) -> the velocity and the last hidden layer."""


def take_distilled_steps(
    sde: SDE,
    vector_field: VectorField,
    maps: Float[Array, "step feature number"],
    noise: Float[Array, "batch number"],
    active: Bool[Array, "batch number"],
) -> Float[Array, "batch number"]:
    def step(carry: tuple[Array, Array], inputs: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array], None]:
        u, last_velocity = carry
        log_sigma, angle, linear_map = inputs
        velocity, hidden = vector_field(u, log_sigma)
        of_hidden, of_point = jnp.split(linear_map, [hidden.shape[1]])
        change = angle * velocity + hidden @ of_hidden + _point_features(u, last_velocity, active, jnp) @ of_point
        return (u + active * change, velocity), None

    (u, _), _ = jax.lax.scan(step, (noise, jnp.zeros_like(noise)), (*_schedule(sde, len(maps)), maps))
    return u


def fit_distilled_steps(
    sde: SDE,
    vector_field: VectorField,
    path: Float[np.ndarray, "fine_step batch number"],
    active: Bool[np.ndarray, "batch number"],
) -> Float[np.ndarray, "step feature number"]:
    """The maps of the fewest steps that follow `path`, the fine solver's points from the noise to the end."""
    is_test_row = (np.arange(len(active)) % _ROWS_PER_TEST_ROW == 0)[:, None]
    for count in STEP_COUNTS:
        log_sigmas, angles = jax.device_get(jax.jit(_schedule, static_argnums=(0, 1))(sde, count))
        targets = path[FINE_STEPS // count :: FINE_STEPS // count]
        u, last_velocity, maps = path[0], np.zeros_like(path[0]), []
        for log_sigma, angle, target in zip(log_sigmas, angles, targets, strict=True):
            velocity, hidden = vector_field(u, log_sigma)
            features = np.hstack([hidden, _point_features(u, last_velocity, active, np)])
            after_euler = u + angle * velocity
            maps.append(_ridge_regression(features, target - after_euler, active & ~is_test_row))
            u, last_velocity = after_euler + active * (features @ maps[-1]), velocity
        if np.mean(np.square(u - path[-1])[active & is_test_row]) < TOLERANCE**2:
            break
    return np.stack(maps)


def _schedule(sde: SDE, count: int) -> tuple[Array, Array]:
    """Each step's log sigma, and its change in atan sigma."""
    sigmas = sde.sigma(angular_times(sde, count))
    return jnp.log(sigmas[:-1]), jnp.diff(jnp.arctan(sigmas))


def _point_features(u: Tensor, last_velocity: Tensor, active: Tensor, xp: Any) -> Tensor:
    return xp.concatenate([active * u, last_velocity, xp.ones_like(u[:, :1])], 1)


def _ridge_regression(features: np.ndarray, targets: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Of each column of targets, on the rows that count for it."""
    features, weights = features.astype(float), np.zeros((features.shape[1], targets.shape[1]), np.float32)
    whole_gram = features.T @ features
    for column, rows in enumerate(counted.T):
        used, unused = features[rows], features[~rows]
        gram = used.T @ used if len(used) < len(unused) else whole_gram - unused.T @ unused
        # A column that seldom holds a number is held close to the plain step.
        ridge = (_RIDGE * np.diag(whole_gram) + 1e-6) / max(1, len(used)) * len(whole_gram)
        weights[:, column] = np.linalg.solve(gram + np.diag(ridge), used.T @ targets[rows, column])
    return weights
