"""A row's tokens, by masked diffusion: training hides a random subset, and sampling reveals them one at a time.

Since one token is drawn a step, the sampler is exact for the learned conditionals (Hoogeboom et al. 2022).
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Shaped

from sgm_jax.networks.row import TokenPredictor
from sgm_jax.training import Params


def hide_tokens(key: Array, tokens: Array) -> Array:
    """Leaves from none to all but one of each row's tokens visible, every count being as likely."""
    order_key, cut_key = jax.random.split(key)
    order = jax.random.uniform(order_key, tokens.shape)
    cut = jnp.take_along_axis(order, jax.random.randint(cut_key, (len(tokens), 1), 0, tokens.shape[1]), 1)
    return jnp.where(order < cut, tokens, -1)


def surprises(
    network: TokenPredictor, params: Params, tokens: Array, seen: Array, context: Array
) -> Float[Array, "batch column"]:
    """Minus the log-probability of each token that `seen` hides, and 0 for the others."""
    logits: Any = network.apply(params, seen, context)
    logits, membership = jnp.clip(logits, -60, 60), network.vocabulary.membership
    # Matmuls sum within each column in one go, however uneven the columns are.
    surprise = jnp.log(jnp.exp(logits) @ membership) - (logits * network.vocabulary.indicators(tokens)) @ membership
    return jnp.where((seen < 0) & (tokens >= 0), surprise, 0)


def tokens_log_prob(network: TokenPredictor, params: Params, tokens: Array, context: Array) -> Float[Array, " batch"]:
    """By the chain rule, from the first column to the last."""
    columns = jnp.arange(tokens.shape[1])

    def surprise(column: Array) -> Array:
        return surprises(network, params, tokens, jnp.where(columns[None] < column, tokens, -1), context)[:, column]

    return -jax.lax.map(surprise, columns).sum(0)


def sample_tokens(
    network: TokenPredictor,
    params: Params,
    key: Array,
    given: Array,
    context: Array,
    barred: Shaped[Array, "batch token"] | None = None,
) -> Array:
    """Fills in the tokens that aren't given, in a random order that the batch shares. The least barred are drawn."""
    model, vocabulary = network.bind(params), network.vocabulary
    evidence, additions = model.read(given, context)
    widest, sizes, firsts = max(vocabulary.sizes), jnp.array(vocabulary.sizes), jnp.array(vocabulary.firsts)
    weights, bias = model.head()
    order_key, key = jax.random.split(key)
    turn, bias = jax.random.uniform(order_key, sizes.shape), bias[None]
    if barred is not None:
        # A restricted column goes first, since the restriction is evidence about the others.
        turn -= (barred.any(0) @ vocabulary.membership) > 0
        bias -= 1e4 * barred
    weights, bias = (jnp.pad(part, ((0, 0), (0, widest))) for part in (weights.T, bias))

    def reveal(carry: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
        (evidence, tokens), (key, column) = carry, inputs
        own_weights, own_bias = (
            jax.lax.dynamic_slice_in_dim(part, firsts[column], widest, 1) for part in (weights, bias)
        )
        own_bias = jnp.where(jnp.arange(widest)[None] < sizes[column], own_bias, -jnp.inf)
        hidden: Any = network.apply(params, evidence, method="trunk")
        drawn = _categorical(key, hidden @ own_weights + own_bias)
        new = tokens[:, column] < 0
        evidence += new[:, None] * additions[firsts[column] + drawn]
        return (evidence, tokens.at[:, column].set(jnp.where(new, drawn, tokens[:, column]))), None

    return jax.lax.scan(reveal, (evidence, given), (jax.random.split(key, len(sizes)), jnp.argsort(turn)))[0][1]


def _categorical(key: Array, logits: Float[Array, "batch token"]) -> Array:
    """By inversion, which takes one random number a row where Gumbel's trick takes one a token."""
    cumulative = jnp.cumsum(jnp.exp(logits - logits.max(1, keepdims=True)), 1)
    return jnp.argmax(cumulative > jax.random.uniform(key, (len(logits), 1), maxval=1 - 1e-6) * cumulative[:, -1:], 1)
