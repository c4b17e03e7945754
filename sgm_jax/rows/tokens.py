"""A row's tokens, by masked diffusion: training hides a random subset, and sampling reveals them one at a time.

Since one token is drawn a step, the sampler is exact for the learned conditionals (Hoogeboom et al. 2022).
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Shaped

from sgm_jax.networks.row import TokenPredictor, Vocabulary
from sgm_jax.training import Params

NARROW = 16
"""A column with at most this many tokens doesn't pay for the widest one."""


def hide_tokens(key: Array, tokens: Array) -> Array:
    """Leaves from none to all but one of each row's tokens visible, every count being as likely."""
    order_key, cut_key = jax.random.split(key)
    order = jax.random.uniform(order_key, tokens.shape)
    cut = jnp.take_along_axis(order, jax.random.randint(cut_key, (len(tokens), 1), 0, tokens.shape[1]), 1)
    return jnp.where(order < cut, tokens, -1)


def surprises(vocabulary: Vocabulary, logits: Any, tokens: Array, seen: Array) -> Float[Array, "batch column"]:
    """Minus the log-probability of each token that `seen` hides, and 0 for the others."""
    logits, membership = jnp.clip(logits, -60, 60), vocabulary.membership
    # Matmuls sum within each column in one go, however uneven the columns are.
    surprise = jnp.log(jnp.exp(logits) @ membership) - (logits * vocabulary.indicators(tokens)) @ membership
    return jnp.where((seen < 0) & (tokens >= 0), surprise, 0)


def tokens_log_prob(
    network: TokenPredictor, params: Params, tokens: Array, context: Array, leanings: Any
) -> Float[Array, " batch"]:
    """By the chain rule, from the first column to the last."""
    columns = jnp.arange(tokens.shape[1])

    def surprise(column: Array) -> Array:
        seen = jnp.where(columns[None] < column, tokens, -1)
        return surprises(network.vocabulary, network.apply(params, seen, context) + leanings, tokens, seen)[:, column]

    return -jax.lax.map(surprise, columns).sum(0)


def sample_tokens(
    network: TokenPredictor,
    params: Params,
    key: Array,
    given: Array | None,
    context: Array,
    barred: Shaped[Array, "batch token"] | None,
    leanings: Any,
) -> Array:
    """Fills in the tokens that aren't given, in a random order that the batch shares. The least barred are drawn."""
    model, vocabulary = network.bind(params), network.vocabulary
    evidence, additions = model.read(given, context)
    widest, sizes, firsts = max(vocabulary.sizes), jnp.array(vocabulary.sizes), jnp.array(vocabulary.firsts)
    weights, bias = model.head()
    luck = jax.random.uniform(key, (len(sizes), 1 + len(context)), maxval=1 - 1e-6)
    turn, bias = luck[:, 0], bias[:, None] + jnp.transpose(leanings)
    if barred is not None:
        # A restricted column goes first, since the restriction is evidence about the others.
        turn -= (barred.any(0) @ vocabulary.membership) > 0
        bias -= 1e4 * barred.T
    weights, bias = (jnp.pad(part, ((0, widest), (0, 0))) for part in (weights, bias))

    def draw(size: int, hidden: Array, column: Array) -> Array:
        own_weights, own_bias = (jax.lax.dynamic_slice_in_dim(part, firsts[column], size) for part in (weights, bias))
        own_bias = jnp.where(jnp.arange(size)[:, None] < sizes[column], own_bias, -jnp.inf)
        return _categorical(luck[column, 1:], (hidden @ own_weights.T).T + own_bias)

    def reveal(evidence: Array, column: Array) -> tuple[Array, Array]:
        hidden = network.apply(params, evidence, method="trunk")
        branches = [partial(draw, size) for size in sorted({min(NARROW, widest), widest})]
        drawn = jax.lax.switch((sizes[column] > NARROW).astype(int), branches, hidden, column)
        if given is None:
            return evidence + additions[firsts[column] + drawn], drawn
        new = given[:, column] < 0
        return evidence + new[:, None] * additions[firsts[column] + drawn], jnp.where(new, drawn, given[:, column])

    order = jnp.argsort(turn)
    return jax.lax.scan(reveal, evidence, order)[1][jnp.argsort(order)].T


def _categorical(luck: Float[Array, " batch"], logits: Float[Array, "token batch"]) -> Array:
    """By inversion, which takes one random number a row where Gumbel's trick takes one a token."""
    chances = jnp.exp(logits - logits.max(0, keepdims=True))
    # On a CPU, a small triangular matmul is several times faster than cumsum.
    cumulative = (
        jnp.dot(jnp.tri(len(logits)), chances, precision="highest") if len(logits) <= 128 else jnp.cumsum(chances, 0)
    )
    return jnp.sum(cumulative <= luck[None] * cumulative[-1:], 0)
