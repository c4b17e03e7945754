"""A row's tokens as one vocabulary, and a vector for each."""

from dataclasses import dataclass
from functools import cached_property

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from sgm_jax.runtime.arrays import Tensor


@dataclass(frozen=True)
class Vocabulary:
    """The tokens of every field that has a choice of them, laid end to end."""

    sizes: tuple[int, ...]
    """For each field."""
    frequencies: tuple[float, ...]
    token_z: tuple[float, ...]
    """A normal score for each token that stands for a number, and 0 for the others."""

    @property
    def size(self) -> int:
        return sum(self.sizes)

    @cached_property
    def token_fields(self) -> Int[np.ndarray, " token"]:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def first_tokens(self) -> Int[np.ndarray, " field"]:
        return np.cumsum([0, *self.sizes])[:-1]

    @cached_property
    def membership(self) -> Float[np.ndarray, "token field"]:
        return np.eye(len(self.sizes), dtype=np.float32)[self.token_fields]

    def one_hot(self, tokens: Int[Tensor, "batch field"]) -> Float[Tensor, "batch token"]:
        """All zero in a field whose token is negative."""
        within_field = np.arange(self.size) - self.first_tokens[self.token_fields]
        return (tokens[:, self.token_fields] == within_field[None]).astype(float)


class TokenTable(nn.Module):
    """A vector for each token. Those that stand for numbers share a part that is a polynomial in the number."""

    vocabulary: Vocabulary
    width: int
    initial_std: float

    @nn.compact
    def __call__(self) -> Float[Array, "token width"]:
        token_z = np.array(self.vocabulary.token_z, np.float32)
        table = self.param("vectors", self._initial, (len(token_z), self.width))
        if token_z.any():
            for power in (1, 2):
                shared = self.param(f"power_{power}", self._initial, (len(self.vocabulary.sizes), self.width))
                table += (token_z**power / power)[:, None] * (self.vocabulary.membership @ shared)
        return table

    @nn.nowrap
    def _initial(self, key: Array, shape: tuple[int, int]) -> Array:
        reach = 3**0.5 * self.initial_std
        return jax.random.uniform(key, shape, minval=-reach, maxval=reach) if reach else jnp.zeros(shape)
