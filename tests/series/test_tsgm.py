from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import sgm_jax
from sgm_jax.diffusion import Sampler
from sgm_jax.networks import UNet
from sgm_jax.networks.unet import neighbourhoods
from sgm_jax.series import TSGM, TSGMNetwork, TSGMTraining
from sgm_jax.training import Optimiser

ADAM = Optimiser("adam", 5e-3)
SMALL = TSGM(
    window=6,
    network=TSGMNetwork(d_in=6, d_t=16, depth=2, middle_width=48, middle_blocks=1),
    train=TSGMTraining(pretrain_steps=600, steps=800, optimiser=ADAM, autoencoder_optimiser=ADAM, validate_every=200),
    sampler=Sampler("dpm", 24),
)


def test_the_matmul_convolution_is_a_convolution():
    x, kernel = jax.random.normal(jax.random.key(0), (2, 7, 4)), jax.random.normal(jax.random.key(1), (3, 4, 5))
    expected = jax.lax.conv_general_dilated(x, kernel, (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))
    np.testing.assert_allclose(neighbourhoods(x) @ kernel.reshape(12, 5), expected, atol=1e-5)


@pytest.mark.parametrize("depth", [1, 3, 4])
def test_the_unet_takes_any_depth_and_latent_size(depth):
    x = jnp.zeros((5, 13))
    output, _ = jax.eval_shape(UNet((4,) * depth, 8, 1, 16, 1).init_with_output, jax.random.key(0), x, jnp.zeros(()), x)
    assert output.shape == x.shape


@pytest.mark.parametrize("changes", [{}, {"pretrain_steps": 0, "steps": 1500}], ids=["alternating", "no pre-training"])
def test_it_recovers_a_var_process_across_time(var_process, tmp_path, changes):
    rows, transition, _, stationary = var_process
    sgm_jax.fit_series(rows, recipe=replace(SMALL, train=replace(SMALL.train, **changes))).save(tmp_path / "model")
    windows = sgm_jax.load(tmp_path / "model").sample_array(4000, seed=0)
    for later, earlier in [(0, 0), (1, 0), (5, 5), (5, 4), (5, 1)]:
        expected = np.linalg.matrix_power(transition, later - earlier) @ stationary
        np.testing.assert_allclose(windows[:, later].T @ windows[:, earlier] / 4000, expected, rtol=0.12, atol=0.15)
