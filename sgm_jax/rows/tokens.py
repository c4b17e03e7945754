"""A row's tokens, drawn one at a time, so that the sampler is exact for the learned conditionals.

Masked diffusion learns them in any order (Hoogeboom et al. 2022), which conditioning needs: training masks a random
subset. With nothing to condition on, a chain in one order is learned far better from the same rows.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, Shaped

from sgm_jax.data.codec.stages import UNKNOWN
from sgm_jax.networks.chain import TokenChain
from sgm_jax.networks.row import TokenPredictor
from sgm_jax.networks.vocabulary import Vocabulary
from sgm_jax.runtime.arrays import Params, Tensor

FORBIDDING = 1e4
"""Taken from a forbidden token's logit. It is finite, so that a field with all of them forbidden still draws one."""
EXCLUDING = 100.0
"""Likewise for each excluded pair. It is less, since what the user asks for comes first."""
_LARGEST_LOGIT = 60
_SMALL_FIELD = 16
"""A field with at most this many tokens doesn't pay for the largest one."""
_LONGEST_MATMUL_SUM = 128


def mask_tokens(key: Array, tokens: Int[Array, "batch choice"]) -> Int[Array, "batch choice"]:
    """Leaves from none to all but one of each row's tokens visible, every count being as likely."""
    order_key, cut_key = jax.random.split(key)
    order = jax.random.uniform(order_key, tokens.shape)
    first_masked = jax.random.randint(cut_key, (len(tokens), 1), 0, tokens.shape[1])
    return jnp.where(order < jnp.take_along_axis(order, first_masked, 1), tokens, UNKNOWN)


def masked_nll(
    vocabulary: Vocabulary, logits: Float[Tensor, "batch token"], tokens: Array, visible: Array
) -> Float[Array, "batch choice"]:
    """The negative log-likelihood of each token that isn't `visible`, and 0 for the others."""
    logits = jnp.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT)
    # Matmuls sum within each field in one go, however uneven the fields are.
    log_normaliser = jnp.log(jnp.exp(logits) @ vocabulary.membership)
    true_logit = (logits * vocabulary.one_hot(tokens)) @ vocabulary.membership
    return jnp.where((visible == UNKNOWN) & (tokens != UNKNOWN), log_normaliser - true_logit, 0)


def tokens_log_prob(
    network: TokenPredictor, params: Params, tokens: Array, context: Array, logit_offsets: Tensor
) -> Float[Array, " batch"]:
    """By the chain rule, from the first field to the last."""
    fields = jnp.arange(tokens.shape[1])

    def nll(field: Array) -> Array:
        visible = jnp.where(fields[None] < field, tokens, UNKNOWN)
        logits = network.apply(params, visible, context) + logit_offsets
        return masked_nll(network.vocabulary, logits, tokens, visible)[:, field]

    return -jax.lax.map(nll, fields).sum(0)


def chain_nll(network: TokenChain, params: Params, tokens: Array) -> Float[Array, " batch"]:
    logits = network.apply(params, tokens)
    return masked_nll(network.vocabulary, logits, tokens, visible=jnp.full_like(tokens, UNKNOWN)).sum(1)


def sample_tokens(
    network: TokenPredictor | TokenChain,
    params: Params,
    key: Array,
    observed: Int[Array, "batch choice"] | None,
    context: Array,
    forbidden: Shaped[Array, "batch token"] | None,
    logit_offsets: Tensor,
    exclusions: Bool[np.ndarray, "token token"] | None = None,
) -> Int[Array, "batch choice"]:
    """Fills in the tokens that aren't observed, in a chain's own order, or else in a random one that the batch shares.

    `forbidden` may count, and then the least forbidden tokens are drawn. `exclusions` are the pairs that never meet.
    """
    predictor, vocabulary = network.bind(params), network.vocabulary
    sizes, first_tokens = jnp.array(vocabulary.sizes), jnp.array(vocabulary.first_tokens)
    embedding, token_vectors = predictor.embed(observed, context)
    uniforms = jax.random.uniform(key, (len(sizes), 1 + len(context)), maxval=1 - 1e-6)
    priorities, draw_uniforms = uniforms[:, 0], uniforms[:, 1:]

    head, bias = predictor.head()
    biases = bias[:, None] + jnp.transpose(logit_offsets)
    if forbidden is not None:
        biases -= FORBIDDING * forbidden.T
        # A restricted field goes first, since the restriction is evidence about the others.
        priorities -= (forbidden.any(0) @ vocabulary.membership) > 0
    # Every field is cut from these at one of two sizes, which may reach past the end.
    largest = max(vocabulary.sizes)
    head, biases = jnp.pad(head, ((0, largest), (0, 0))), jnp.pad(biases, ((0, largest), (0, 0)))

    pair_logits = _pair_logits(predictor, exclusions, padding=largest)
    offsets = jnp.zeros((len(context), pair_logits.shape[1]))
    if observed is not None:
        offsets = vocabulary.one_hot(observed) @ pair_logits

    def draw(size: int, hidden: Array, offsets: Array, field: Array) -> Array:
        def cut(array: Array, axis: int = 0) -> Array:
            return jax.lax.dynamic_slice_in_dim(array, first_tokens[field], size, axis)

        logits = hidden @ cut(head).T + (cut(offsets, 1) if offsets.size else 0)
        field_biases = jnp.where(jnp.arange(size)[:, None] < sizes[field], cut(biases), -jnp.inf)
        return _categorical(draw_uniforms[field], logits.T + field_biases)

    draw_by_size = [partial(draw, size) for size in sorted({min(_SMALL_FIELD, largest), largest})]

    def reveal(sums: tuple[Array, Array], field: Array) -> tuple[tuple[Array, Array], Array]:
        embedding, offsets = sums
        hidden = network.apply(params, embedding, method="trunk")
        drawn = jax.lax.switch((sizes[field] > _SMALL_FIELD).astype(int), draw_by_size, hidden, offsets, field)
        token, is_new = first_tokens[field] + drawn, jnp.ones((1, 1), bool)
        if observed is not None:
            is_new = (observed[:, field] == UNKNOWN)[:, None]
            drawn = jnp.where(is_new[:, 0], drawn, observed[:, field])
        return (embedding + is_new * token_vectors[token], offsets + is_new * pair_logits[token]), drawn

    order = jnp.arange(len(sizes)) if isinstance(network, TokenChain) else jnp.argsort(priorities)
    _, tokens_in_order = jax.lax.scan(reveal, (embedding, offsets), order)
    return tokens_in_order[jnp.argsort(order)].T


def _pair_logits(predictor: TokenPredictor | TokenChain, exclusions: np.ndarray | None, padding: int) -> Array:
    """What each token adds to every other's logit. It has no columns if that is nothing."""
    learned = predictor.pair_logits() if isinstance(predictor, TokenChain) else None
    if learned is None and exclusions is None:
        return jnp.zeros((predictor.vocabulary.size, 0))
    total = (0 if learned is None else learned) - (
        0 if exclusions is None else EXCLUDING * exclusions.astype(np.float32)
    )
    return jnp.pad(total, ((0, 0), (0, padding)))


def _categorical(uniforms: Float[Array, " batch"], logits: Float[Array, "token batch"]) -> Int[Array, " batch"]:
    """By inversion, which takes one random number a row where Gumbel's trick takes one a token."""
    chances = jnp.exp(logits - logits.max(0, keepdims=True))
    if len(logits) <= _LONGEST_MATMUL_SUM:
        # On a CPU, a small triangular matmul is several times faster than cumsum.
        cumulative = jnp.dot(jnp.tri(len(logits)), chances, precision="highest")
    else:
        cumulative = jnp.cumsum(chances, 0)
    return jnp.sum(cumulative <= uniforms[None] * cumulative[-1:], 0)
