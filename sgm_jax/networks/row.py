"""The fast recipes' networks: one predicts a row's hidden tokens, one denoises its numbers, and one guesses its cells.

Each starts from the sum of what is known: the visible tokens, and a context such as a series' past.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from sgm_jax.networks.layers import NoiseEmbedding, ResidualMLP, dense, gated, normalised, spread, zero_dense

OCTAVES = 4


@dataclass(frozen=True)
class Vocabulary:
    """The tokens of every column, laid end to end."""

    sizes: tuple[int, ...]
    shares: tuple[float, ...]
    ranks: tuple[float, ...]
    """A normal score for each token that stands for a number, and 0 for the others."""

    @cached_property
    def column(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.cumsum([0, *self.sizes])[:-1]

    @cached_property
    def membership(self) -> Float[np.ndarray, "token column"]:
        return np.eye(len(self.sizes), dtype=np.float32)[self.column]

    def indicators(self, tokens: Int[Array, "batch column"]) -> Float[Array, "batch token"]:
        """All zero in a column whose token is negative."""
        within = np.arange(len(self.column)) - self.firsts[self.column]
        return (tokens[:, self.column] == within[None]).astype(float)


class TokenTable(nn.Module):
    """A vector for each token. Those that stand for numbers share a part that is smooth in the number."""

    vocabulary: Vocabulary
    width: int
    scale: float

    @nn.compact
    def __call__(self) -> Float[Array, "token width"]:
        def start(key: Array, shape: tuple[int, int]) -> Array:
            reach = 3**0.5 * self.scale
            return jax.random.uniform(key, shape, minval=-reach, maxval=reach) if reach else jnp.zeros(shape)

        ranks = np.array(self.vocabulary.ranks, np.float32)
        table = self.param("own", start, (len(ranks), self.width))
        for power in (1, 2) if ranks.any() else ():
            shared = self.param(f"power_{power}", start, (len(self.vocabulary.sizes), self.width))
            table += (ranks**power / power)[:, None] * (self.vocabulary.membership @ shared)
        return table


class Evidence(nn.Module):
    vocabulary: Vocabulary
    width: int

    @nn.compact
    def __call__(self, tokens: Array | None, context: Array) -> tuple[Float[Array, "batch width"], Array]:
        """The sum of what is known, and the table of what each token adds to it."""
        total = jnp.zeros((len(context), 1)) + self.param("start", nn.initializers.constant(0.3), (1, self.width))
        if context.shape[1]:
            total += context @ self.param("context", nn.initializers.lecun_uniform(), (context.shape[1], self.width))
        if not self.vocabulary.sizes:
            return total, jnp.zeros((0, self.width))
        table = TokenTable(self.vocabulary, self.width, 0.5 / len(self.vocabulary.sizes) ** 0.5)()
        return total if tokens is None else total + self.vocabulary.indicators(tokens) @ table, table


class TokenPredictor(nn.Module):
    """logits = log(share) + trunk(evidence) . head, so that it starts at the columns' own frequencies.

    A token that is drawn adds a table's row to the evidence, so with no blocks, the head is its only matmul.
    """

    vocabulary: Vocabulary
    width: int
    blocks: int

    def setup(self) -> None:
        self.evidence = Evidence(self.vocabulary, 2 * self.width)
        self.body = ResidualMLP(self.blocks)
        self.outputs = TokenTable(self.vocabulary, self.width, 0.0)
        shares = np.array(self.vocabulary.shares, np.float32)
        # The parameter is only the departure, so that weight decay doesn't wear the frequencies away.
        self.bias = np.log(shares) + (self.param("bias", nn.initializers.zeros, shares.shape) if len(shares) else 0)

    def read(self, tokens: Array | None, context: Array) -> tuple[Array, Array]:
        return self.evidence(tokens, context)

    def trunk(self, evidence: Float[Array, "batch twice"]) -> Float[Array, "batch width"]:
        return self.body(gated(normalised(evidence)))

    def head(self) -> tuple[Float[Array, "token width"], Any]:
        return self.outputs() * (4 / self.width**0.5), self.bias

    def __call__(self, tokens: Array, context: Array) -> Float[Array, "batch token"]:
        weights, bias = self.head()
        return self.trunk(self.read(tokens, context)[0]) @ weights.T + bias[None]


class RowGuesser(nn.Module):
    """A token predictor that also gives some means."""

    predictor: TokenPredictor
    means: int

    @nn.compact
    def __call__(self, tokens: Array, context: Array) -> tuple[Float[Array, "batch token"], Float[Array, "batch mean"]]:
        hidden = self.predictor.trunk(self.predictor.read(tokens, context)[0])
        logits = means = hidden[:, :0]
        if self.predictor.vocabulary.sizes:
            weights, bias = self.predictor.head()
            logits = hidden @ weights.T + bias[None]
        return logits, zero_dense(self.means)(hidden) if self.means else means


class RowDenoiser(nn.Module):
    """Predicts the velocity of a row's noisy numbers. The evidence is read once, outside the solver's loop."""

    vocabulary: Vocabulary
    width: int
    blocks: int

    def setup(self) -> None:
        self.evidence = Evidence(self.vocabulary, self.width)
        self.body = _Velocity(self.blocks)

    def read(self, tokens: Array, context: Array) -> Array:
        return self.evidence(tokens, context)[0]

    def velocity(self, u: Array, sizes: Array, log_sigma: Array, active: Array, evidence: Array) -> tuple[Array, Array]:
        """And the hidden layer that it is read from."""
        return self.body(u, sizes, log_sigma, active, evidence)

    def __call__(self, tokens: Array, context: Array, u: Array) -> Array:
        return self.velocity(u, u, jnp.zeros(()), jnp.ones_like(u), self.read(tokens, context))[0]


class _Velocity(nn.Module):
    blocks: int

    @nn.compact
    def __call__(self, u: Array, sizes: Array, log_sigma: Array, active: Array, evidence: Array) -> tuple[Array, Array]:
        width, time = evidence.shape[-1], NoiseEmbedding(32)(log_sigma)
        gain_in, shift, gain_out = (spread(zero_dense(width, use_bias=False)(time), evidence) for _ in range(3))
        # Sines let a small network see fine detail. Each fades out once the noise has blurred its scale.
        features, sine, cosine = [u, sizes], jnp.sin(u), jnp.cos(u)
        for octave in range(1, OCTAVES + 1):
            sine, cosine = 2 * sine * cosine, cosine**2 - sine**2
            fade = spread(jnp.exp(-((2**octave * jnp.exp(log_sigma)) ** 2) / 2)[..., None], u) / octave
            features += [fade * sine, fade * cosine]
        inputs = jnp.concatenate([active * feature for feature in features], -1)
        h = ResidualMLP(self.blocks)(dense(width)(inputs) * (1 + gain_in) + shift + evidence)
        return active * zero_dense(u.shape[-1])(h * (1 + gain_out)), h
