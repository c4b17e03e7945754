"""Runge-Kutta integrators for dy/ds = field(y, s), forwards or backwards in s."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

Field = Callable[[Array, Array], Array]

# Dormand and Prince's 5(4) pair. The last row gives the new point, so its slope starts the next step.
_STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)


def heun(field: Field, y: Array, times: Float[Array, " points"]) -> Array:
    """Second order, on a fixed grid."""

    def step(y: Array, interval: tuple[Array, Array]) -> tuple[Array, None]:
        s, t = interval
        slope = field(y, s)
        return y + (t - s) * (slope + field(y + (t - s) * slope, t)) / 2, None

    return jax.lax.scan(step, y, (times[:-1], times[1:]))[0]


def dormand_prince(
    field: Field, y: Array, start: Array | float, stop: Array | float, tolerance: float, max_steps: int = 10_000
) -> Array:
    """Adaptive RK45, with one step size for all of y. Gives NaN if `max_steps` attempts don't reach `stop`."""
    State = tuple[Array, Array, Array, Array, Array]
    weights = jnp.array([_padded(row) for row in _STAGES])

    def attempt(state: State) -> State:
        y, slope, s, size, attempts = state
        t = jnp.where(size >= jnp.abs(stop - s), stop, s + jnp.sign(stop - s) * size)
        h = t - s

        def stage(slopes: Array, index: Array) -> tuple[Array, None]:
            point = y + h * jnp.tensordot(weights[index], slopes, 1)
            return slopes.at[index + 1].set(field(point, s + h * weights[index].sum())), None

        slopes = jnp.zeros((len(_ERROR), *y.shape), y.dtype).at[0].set(slope)
        slopes, _ = jax.lax.scan(stage, slopes, jnp.arange(len(_STAGES)))
        proposal = y + h * jnp.tensordot(weights[-1], slopes, 1)
        allowed = tolerance * (1 + jnp.maximum(jnp.abs(y), jnp.abs(proposal)))
        error = jnp.sqrt(jnp.mean((h * jnp.tensordot(jnp.array(_ERROR), slopes, 1) / allowed) ** 2))
        size = jnp.abs(h) * jnp.clip(0.9 * error**-0.2, 0.2, 10)
        y, slope, s = (jnp.where(error <= 1, *pair) for pair in ((proposal, y), (slopes[-1], slope), (t, s)))
        return y, slope, s, size, attempts + 1

    def unfinished(state: State) -> Array:
        _, _, s, size, attempts = state
        return (s != stop) & (size > 0) & (attempts < max_steps)

    s = jnp.asarray(start, dtype=float)
    y, _, s, _, _ = jax.lax.while_loop(unfinished, attempt, (y, field(y, s), s, jnp.abs(stop - s) / 1000, jnp.array(0)))
    return jnp.where(s == stop, y, jnp.nan)


def _padded(row: Sequence[float]) -> list[float]:
    return [*row, *[0.0] * (len(_ERROR) - len(row))]
