"""Every network, plain and jitted: its shapes, its rows' independence, its gradients and its layers' names."""

import re
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sgm_jax.networks import GRU, RNNAutoencoder, RowDenoiser, TabularMLP, TokenPredictor, UNet, Vocabulary
from sgm_jax.networks.chain import TokenChain
from sgm_jax.networks.history import ChannelReader, HistoryEncoder
from sgm_jax.networks.row import RowImputer
from sgm_jax.rows.tokens import chain_nll, sample_tokens

BATCH = 5
VOCABULARY = Vocabulary((2, 3), (0.9, 0.1, 0.5, 0.3, 0.2), (-0.1, 1.6, -1.0, 0.0, 1.0))


class Case(NamedTuple):
    network: object
    inputs: object
    """From a random generator to the arguments."""
    shapes: list
    batch_axis: int = 0
    """Of the arguments. It is the first of every result."""


def tokens_and_context(rng):
    return rng.integers(-1, 2, (BATCH, 2)), rng.normal(size=(BATCH, 4))


def normal(*shapes):
    return lambda rng: tuple(rng.normal(size=(BATCH, *shape)) for shape in shapes)


CASES = {
    "gru": Case(GRU(6), normal((7, 3)), [(7, 6)]),
    "autoencoder": Case(RNNAutoencoder(3, 6), normal((7, 3)), [(7, 3)]),
    "unet": Case(UNet((4, 8), 8, 1, 16, 1), normal((6,), (), (6,)), [(6,)]),
    "tabular": Case(TabularMLP((8, 8)), normal((6,), ()), [(6,)]),
    "tokens": Case(TokenPredictor(VOCABULARY, 8, 1), tokens_and_context, [(5,)]),
    "chain": Case(TokenChain(VOCABULARY, 8, linear=True), lambda rng: (rng.integers(0, 2, (BATCH, 2)),), [(5,)]),
    "imputer": Case(RowImputer(TokenPredictor(VOCABULARY, 8, 1), 3), tokens_and_context, [(5,), (3,)]),
    "denoiser": Case(RowDenoiser(VOCABULARY, 8, 1), lambda rng: (*tokens_and_context(rng), *normal((3,))(rng)), [(3,)]),
    "history": Case(HistoryEncoder(6, 4, 2), normal((7, 3), (7, 1)), [(7, 6), (7, 4), (7, 2)]),
    "channels": Case(ChannelReader(4, 2), lambda rng: (rng.normal(size=(3, BATCH, 6)),), [(3, 2)], batch_axis=1),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return CASES[request.param]


def arguments(case, seed):
    return jax.tree.map(jnp.asarray, case.inputs(np.random.default_rng(seed)))


@pytest.fixture(scope="module")
def params(case):
    """All random, since a layer that starts at zero would hide what is behind it."""
    shapes, rng = jax.eval_shape(case.network.init, jax.random.key(0), *arguments(case, 0)), np.random.default_rng(0)
    return jax.tree.map(lambda leaf: jnp.asarray(rng.normal(0, 0.3, leaf.shape), leaf.dtype), shapes)


def test_jitted_agrees_with_plain_in_shape_and_value_and_is_traced_once(case, params):
    chex.clear_trace_counter()
    jitted = jax.jit(chex.assert_max_traces(lambda *inputs: case.network.apply(*inputs), n=1))
    for seed in range(2):
        plain = case.network.apply(params, *arguments(case, seed))
        chex.assert_shape(jax.tree.leaves(plain), [(BATCH, *shape) for shape in case.shapes])
        chex.assert_type(jax.tree.leaves(plain), jnp.float32)
        chex.assert_trees_all_close(jitted(params, *arguments(case, seed)), plain, rtol=1e-3, atol=1e-4)


def test_a_row_does_not_depend_on_its_neighbours(case, params):
    def with_first_row_of(mine, theirs):
        return jnp.concatenate(
            [mine.take(np.arange(1), case.batch_axis), theirs.take(np.arange(1, BATCH), case.batch_axis)],
            case.batch_axis,
        )

    apply = jax.jit(case.network.apply)
    alone = apply(params, *arguments(case, 0))
    among_others = apply(params, *jax.tree.map(with_first_row_of, arguments(case, 0), arguments(case, 1)))
    for first, second in zip(jax.tree.leaves(alone), jax.tree.leaves(among_others), strict=True):
        chex.assert_trees_all_close(first[0], second[0], atol=1e-5)
        assert not np.allclose(first[1:], second[1:], atol=1e-3)


def test_every_weight_gets_a_gradient_and_has_a_name_of_its_own(case, params):
    def loss(params):
        return sum(jnp.sum(output**2) for output in jax.tree.leaves(case.network.apply(params, *arguments(case, 0))))

    gradients = jax.jit(jax.grad(loss))(params)
    chex.assert_tree_all_finite(gradients)
    for path, gradient in jax.tree.leaves_with_path(gradients):
        name = jax.tree_util.keystr(path)
        assert np.any(gradient != 0) and not re.search(r"'[A-Z]\w*_\d+'", name), name


def test_a_token_predictor_starts_at_the_frequencies():
    network, inputs = TokenPredictor(VOCABULARY, 8, 1), arguments(CASES["tokens"], 0)
    logits, _ = jax.jit(network.init_with_output)(jax.random.key(0), *inputs)
    np.testing.assert_allclose(np.exp(logits), np.tile(VOCABULARY.frequencies, (BATCH, 1)), rtol=1e-5)


def test_a_gru_carries_on_from_its_state_and_never_sees_ahead():
    network, (x,) = GRU(6), arguments(CASES["gru"], 0)
    params = jax.jit(network.init)(jax.random.key(0), x)
    whole, start = network.apply(params, x), network.apply(params, x[:, :3])
    chex.assert_trees_all_close(jnp.hstack([start, network.apply(params, x[:, 3:], start[:, -1])]), whole, atol=1e-5)


@pytest.mark.parametrize("linear", [False, True])
def test_a_chains_probabilities_sum_to_one_and_its_sampler_draws_by_them(linear, assert_within_noise):
    sizes, rng = (2, 3, 2), np.random.default_rng(0)
    chain = TokenChain(Vocabulary(sizes, (0.9, 0.1, 0.5, 0.3, 0.2, 0.4, 0.6), (0, 0, -1, 0, 1, 0, 0)), 8, linear)
    every_row = jnp.array(list(np.ndindex(sizes)))
    shapes = jax.eval_shape(chain.init, jax.random.key(0), every_row)
    params = jax.tree.map(lambda leaf: jnp.asarray(rng.normal(0, 0.5, leaf.shape), leaf.dtype), shapes)
    chances = np.exp(-np.asarray(chain_nll(chain, params, every_row)))
    assert chances.sum() == pytest.approx(1, abs=1e-5)

    drawn = sample_tokens(chain, params, jax.random.key(0), None, jnp.zeros((20_000, 0)), None, 0.0)
    counts = np.bincount(np.ravel_multi_index(np.asarray(drawn).T, sizes), minlength=len(chances))
    assert_within_noise(counts, 20_000 * chances, np.sqrt(20_000 * chances) + 1)
