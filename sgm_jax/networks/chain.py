"""A row's tokens in one fixed order, each given those before it: a masked autoencoder (MADE, Germain et al. 2015).

logits = log(frequency) + a linear function of the earlier tokens + head . swiglu(their embedding)

Each hidden unit sees the fields up to one of them, and speaks only of those after it. So one pass gives every field's
logits, and each weight serves a single conditional, which a few thousand rows are enough to learn.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from sgm_jax.networks.layers import swiglu
from sgm_jax.networks.vocabulary import TokenTable, Vocabulary


class TokenChain(nn.Module):
    """It has `TokenPredictor`'s methods, so that one sampler serves both."""

    vocabulary: Vocabulary
    width: int
    linear: bool
    """Whether to have a weight for each pair of tokens, which a large vocabulary can't afford."""

    def setup(self) -> None:
        vocabulary = self.vocabulary
        fields, tokens = len(vocabulary.sizes), vocabulary.size
        self.inputs = TokenTable(vocabulary, 2 * self.width, 1 / fields**0.5)
        self.outputs = TokenTable(vocabulary, self.width, 0.0)
        self.hidden_bias = self.param("hidden_bias", nn.initializers.constant(0.3), (1, 2 * self.width))
        self.bias = self.param("bias", nn.initializers.zeros, (tokens,))
        if self.linear:
            self.pairs = self.param("pairs", nn.initializers.zeros, (tokens, tokens))
            self.slopes = self.param("slopes", nn.initializers.zeros, (fields, tokens))

    def embed(self, tokens: Int[Array, "batch field"] | None, context: Array) -> tuple[Array, Array]:
        """The embedding, and each token's vector. The context gives only the batch's size."""
        sees = np.tile(self.vocabulary.token_fields[:, None] <= self._last_fields_seen[None], 2)
        vectors = self._centred(jnp.where(sees, self.inputs(), 0))
        embedding = jnp.zeros((len(context), 1)) + self.hidden_bias
        return embedding if tokens is None else embedding + self.vocabulary.one_hot(tokens) @ vectors, vectors

    def trunk(self, embedding: Float[Array, "batch twice"]) -> Float[Array, "batch width"]:
        return swiglu(embedding)

    def head(self) -> tuple[Float[Array, "token width"], Float[Array, " token"]]:
        hears = self.vocabulary.token_fields[:, None] > self._last_fields_seen[None]
        log_frequencies = np.log(np.array(self.vocabulary.frequencies, np.float32))
        return self.outputs() * hears * (4 / self.width**0.5), self.bias + log_frequencies

    def pair_logits(self) -> Float[Array, "token token"] | None:
        """What each token adds to the logits of those after it. A number's tokens share a slope in its z."""
        if not self.linear:
            return None
        fields, token_z = self.vocabulary.token_fields, np.array(self.vocabulary.token_z, np.float32)
        weights = self.pairs + token_z[:, None] * jnp.dot(self.vocabulary.membership, self.slopes)
        return self._centred(weights * (fields[:, None] < fields[None]))

    def __call__(self, tokens: Int[Array, "batch field"]) -> Float[Array, "batch token"]:
        head, bias = self.head()
        logits = self.trunk(self.embed(tokens, tokens)[0]) @ head.T + bias[None]
        pair_logits = self.pair_logits()
        return logits if pair_logits is None else logits + self.vocabulary.one_hot(tokens) @ pair_logits

    @nn.nowrap
    def _centred(self, table: Float[Array, "token feature"]) -> Float[Array, "token feature"]:
        """So that a field adds nothing on average, and a bias needn't undo what it learns."""
        membership = self.vocabulary.membership
        weighted = membership * np.array(self.vocabulary.frequencies, np.float32)[:, None]
        return table - jnp.dot(membership, weighted.T @ table)

    @property
    def _last_fields_seen(self) -> Int[np.ndarray, " width"]:
        return np.arange(self.width) * (len(self.vocabulary.sizes) - 1) // self.width
