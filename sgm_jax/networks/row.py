"""The fast recipes' networks: one predicts a row's masked tokens, one denoises its numbers, and one imputes its cells.

Each starts from an embedding of what is known: the visible tokens, and a context such as a series' past.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from sgm_jax.networks.layers import (
    NOISE_FREQUENCIES,
    Frequencies,
    NoiseEmbedding,
    ResidualMLP,
    broadcastable,
    dense,
    rms_norm,
    swiglu,
    zero_dense,
)
from sgm_jax.networks.vocabulary import TokenTable, Vocabulary
from sgm_jax.runtime.arrays import Tensor

OCTAVES, NOISE_FEATURES = 4, 32
_INITIAL_BIAS = 0.3
"""Away from zero, so that a row of which nothing is known still opens the gates."""


class RowEmbedding(nn.Module):
    """A sum, so that a token which is drawn later just adds its vector."""

    vocabulary: Vocabulary
    width: int

    @nn.compact
    def __call__(
        self, tokens: Int[Array, "batch field"] | None, context: Float[Array, "batch context"]
    ) -> tuple[Float[Array, "batch width"], Float[Array, "token width"]]:
        """The embedding, and each token's vector."""
        bias = self.param("bias", nn.initializers.constant(_INITIAL_BIAS), (1, self.width))
        embedding = jnp.zeros((len(context), 1)) + bias
        if context.shape[1]:
            embedding += context @ self.param(
                "context", nn.initializers.lecun_uniform(), (context.shape[1], self.width)
            )
        fields = len(self.vocabulary.sizes)
        if not fields:
            return embedding, jnp.zeros((0, self.width))
        vectors = TokenTable(self.vocabulary, self.width, 0.5 / fields**0.5, name="tokens")()
        if tokens is not None:
            embedding += self.vocabulary.one_hot(tokens) @ vectors
        return embedding, vectors


class TokenPredictor(nn.Module):
    """logits = log(frequency) + trunk(embedding) . head, so that it starts at each field's own frequencies.

    With no blocks, the head is the only matmul that drawing a token takes.
    """

    vocabulary: Vocabulary
    width: int
    blocks: int

    def setup(self) -> None:
        self.embedding = RowEmbedding(self.vocabulary, 2 * self.width)
        self.body = ResidualMLP(self.blocks)
        self.outputs = TokenTable(self.vocabulary, self.width, 0.0)
        log_frequencies = np.log(np.array(self.vocabulary.frequencies, np.float32))
        # The parameter is only the change from those, so that weight decay doesn't wear them away.
        change = self.param("bias", nn.initializers.zeros, log_frequencies.shape) if self.vocabulary.sizes else 0
        self.bias = log_frequencies + change

    def embed(self, tokens: Array | None, context: Array) -> tuple[Array, Array]:
        return self.embedding(tokens, context)

    def trunk(self, embedding: Float[Array, "batch twice"]) -> Float[Array, "batch width"]:
        return self.body(swiglu(rms_norm(embedding)))

    def head(self) -> tuple[Float[Array, "token width"], Float[Tensor, " token"]]:
        return self.outputs() * (4 / self.width**0.5), self.bias

    def logits(self, hidden: Float[Array, "batch width"]) -> Float[Array, "batch token"]:
        weights, bias = self.head()
        return hidden @ weights.T + bias[None]

    def __call__(self, tokens: Int[Array, "batch field"], context: Array) -> Float[Array, "batch token"]:
        embedding, _ = self.embed(tokens, context)
        return self.logits(self.trunk(embedding))


class RowImputer(nn.Module):
    """A token predictor that also gives some means."""

    predictor: TokenPredictor
    means: int

    @nn.compact
    def __call__(self, tokens: Array, context: Array) -> tuple[Float[Array, "batch token"], Float[Array, "batch mean"]]:
        embedding, _ = self.predictor.embed(tokens, context)
        hidden = self.predictor.trunk(embedding)
        logits = self.predictor.logits(hidden) if self.predictor.vocabulary.sizes else hidden[:, :0]
        means = zero_dense(self.means, "means")(hidden) if self.means else hidden[:, :0]
        return logits, means


class RowDenoiser(nn.Module):
    """Predicts the velocity of a row's noisy numbers. The embedding is made once, outside the solver's loop."""

    vocabulary: Vocabulary
    width: int
    blocks: int
    octaves: int = OCTAVES
    noise_features: int = NOISE_FEATURES
    noise_frequencies: Frequencies = NOISE_FREQUENCIES

    def setup(self) -> None:
        self.embedding = RowEmbedding(self.vocabulary, self.width)

    def embed(self, tokens: Int[Array, "batch field"], context: Array) -> Float[Array, "batch width"]:
        return self.embedding(tokens, context)[0]

    @nn.compact
    def velocity(
        self,
        u: Float[Array, "*batch number"],
        log_values: Float[Array, "*batch number"],
        log_sigma: Array,
        active: Bool[Array, "*batch number"],
        embedding: Float[Array, "*batch width"],
    ) -> tuple[Float[Array, "*batch number"], Float[Array, "*batch width"]]:
        """And the hidden layer that it is read from. Only `active` numbers are seen, or move."""
        noise = NoiseEmbedding(self.noise_features, self.noise_frequencies, name="noise")(log_sigma)
        input_gain, shift, output_gain = (
            broadcastable(zero_dense(self.width, name, use_bias=False)(noise), embedding)
            for name in ("input_gain", "shift", "output_gain")
        )
        features = [u, log_values, *fourier_features(u, log_sigma, self.octaves)]
        inputs = dense(self.width, "input")(jnp.concatenate([active * feature for feature in features], -1))
        hidden = ResidualMLP(self.blocks, name="body")(inputs * (1 + input_gain) + shift + embedding)
        return active * zero_dense(u.shape[-1], "output")(hidden * (1 + output_gain)), hidden

    def __call__(self, tokens: Array, context: Array, u: Array) -> Array:
        """Touches every weight, for `init`."""
        return self.velocity(u, u, jnp.zeros(()), jnp.ones_like(u), self.embed(tokens, context))[0]


def fourier_features(u: Array, log_sigma: Array, octaves: int) -> list[Array]:
    """sin and cos of 2u, 4u and so on, for a small network to see fine detail. Each fades as noise blurs it."""
    features, sine, cosine = [], jnp.sin(u), jnp.cos(u)
    for octave in range(1, octaves + 1):
        sine, cosine = 2 * sine * cosine, cosine**2 - sine**2
        blur = 2**octave * jnp.exp(log_sigma)
        fade = broadcastable(jnp.exp(-(blur**2) / 2)[..., None], u) / octave
        features += [fade * sine, fade * cosine]
    return features
