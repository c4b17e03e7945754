"""Forward processes (Song et al. 2021), each defined by its marginal.

At diffusion time s in [0, 1], x_s = m(s) x_0 + d(s) z with z standard normal. With sigma = d / m, the SDE
dx = f ds + g dw that has these marginals is

    f = x (log m)'        g^2 = m^2 (sigma^2)'

so a new SDE gives only m, d and the inverse of sigma.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import jax
import jax.numpy as jnp
from annotated_types import Ge, Gt
from jax import Array
from jax.typing import ArrayLike

from sgm_jax.runtime.settings import Checked, checked

ScoreFn = Callable[[Array, Array], Array]
"""(x, s) -> gradient of log p_s at x, shaped like x. Rows of x are independent, and s is one number."""

SDEName = Literal["vp", "subvp", "ve"]


class SDE(ABC):
    end: float = 1e-3
    """The time at which sampling stops."""

    prior_std: float = 1.0

    @abstractmethod
    def scale(self, s: ArrayLike) -> Array:
        """m(s)"""

    @abstractmethod
    def noise(self, s: ArrayLike) -> Array:
        """d(s)"""

    @abstractmethod
    def time_at(self, sigma: ArrayLike) -> Array:
        """The inverse of `sigma`."""

    def sigma(self, s: ArrayLike) -> Array:
        return self.noise(s) / self.scale(s)

    def drift(self, x: Array, s: ArrayLike) -> Array:
        return x * _derivative(lambda s: jnp.log(self.scale(s)), s)

    def diffusion(self, s: ArrayLike) -> Array:
        return self.scale(s) * jnp.sqrt(_derivative(lambda s: self.sigma(s) ** 2, s))

    def transition(self, earlier: ArrayLike, later: ArrayLike) -> tuple[Array, Array]:
        """(a, b) such that x_later = a x_earlier + b z."""
        added = jnp.sqrt(self.sigma(later) ** 2 - self.sigma(earlier) ** 2)
        return self.scale(later) / self.scale(earlier), self.scale(later) * added


@dataclass(frozen=True)
class _LinearBeta(SDE, Checked):
    beta_min: Annotated[float, Ge(0)] = 0.1
    beta_max: Annotated[float, Gt(0)] = 20.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_order("beta_min", "beta_max")

    def scale(self, s: ArrayLike) -> Array:
        return jnp.exp(-self._integral(s) / 2)

    def _integral(self, s: ArrayLike) -> Array:
        return jnp.asarray(s) * (self.beta_min + jnp.asarray(s) * (self.beta_max - self.beta_min) / 2)

    def _time_at_integral(self, integral: Array) -> Array:
        # The form of the quadratic formula that doesn't cancel near s = 0.
        root = jnp.sqrt(self.beta_min**2 + 2 * (self.beta_max - self.beta_min) * integral)
        return 2 * integral / (self.beta_min + root)


@dataclass(frozen=True)
class VP(_LinearBeta):
    """Variance preserving: d^2 = 1 - m^2."""

    def noise(self, s: ArrayLike) -> Array:
        return jnp.sqrt(-jnp.expm1(-self._integral(s)))

    def time_at(self, sigma: ArrayLike) -> Array:
        return self._time_at_integral(jnp.log1p(jnp.square(sigma)))


@dataclass(frozen=True)
class SubVP(_LinearBeta):
    """Sub-variance preserving: d = 1 - m^2."""

    def noise(self, s: ArrayLike) -> Array:
        return -jnp.expm1(-self._integral(s))

    def time_at(self, sigma: ArrayLike) -> Array:
        return self._time_at_integral(2 * jnp.arcsinh(jnp.asarray(sigma) / 2))


@dataclass(frozen=True)
class VE(SDE, Checked):
    """Variance exploding: m = 1, and d grows geometrically."""

    sigma_min: Annotated[float, Gt(0)] = 0.01
    sigma_max: Annotated[float, Gt(0)] = 50.0
    end = 1e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_order("sigma_min", "sigma_max", strict=True)

    @property
    def prior_std(self) -> float:  # type: ignore[override]
        return self.sigma_max

    def scale(self, s: ArrayLike) -> Array:
        return jnp.ones(jnp.shape(s))

    def noise(self, s: ArrayLike) -> Array:
        return self.sigma_min * jnp.power(self.sigma_max / self.sigma_min, s)

    def time_at(self, sigma: ArrayLike) -> Array:
        return jnp.log(jnp.asarray(sigma) / self.sigma_min) / jnp.log(self.sigma_max / self.sigma_min)


def named_sde(
    name: SDEName,
    sigma_max: float = VE.sigma_max,
    sigma_min: float = VE.sigma_min,
    beta_range: tuple[float, float] = (VP.beta_min, VP.beta_max),
) -> SDE:
    if checked("name", name, SDEName) == "ve":
        return VE(sigma_min, sigma_max)
    return VP(*beta_range) if name == "vp" else SubVP(*beta_range)


def _derivative(function: Callable[[Array], Array], s: ArrayLike) -> Array:
    at = jnp.asarray(s, dtype=float)
    return jax.jvp(function, (at,), (jnp.ones_like(at),))[1]
