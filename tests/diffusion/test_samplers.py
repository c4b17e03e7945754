import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sgm_jax import diffusion
from sgm_jax.diffusion import VP, Sampler

SAMPLERS = [
    Sampler("pc", 500, "euler_maruyama", snr=0),
    Sampler("pc", 500, "ancestral", snr=0),
    Sampler("pc", 500, "reverse_diffusion"),
    Sampler("flow", 60),
    Sampler("adaptive_flow"),
    Sampler("dpm", 40),
    Sampler("dpm_sde", 80),
    Sampler("angular", 40),
]


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: f"{sampler.method}-{sampler.predictor}")
def test_every_sampler_recovers_a_mixture_under_every_sde(sde, mixture_score, sampler):
    means = np.array([[-2.0, 1.0], [2.0, -1.0]])
    score = mixture_score([0.3, 0.7], means, 0.4)
    x = np.asarray(jax.jit(lambda key: sampler(key, sde, score, (4000, 2)))(jax.random.key(0)))
    chex.assert_shape(x, (4000, 2))
    chex.assert_tree_all_finite(x)
    mode = (x[:, 0] > 0).astype(int)
    assert mode.mean() == pytest.approx(0.7, abs=0.03)
    np.testing.assert_allclose((x - means[mode]).mean(0), 0, atol=0.03)
    np.testing.assert_allclose((x - means[mode]).std(0), 0.4, rtol=0.06)


@pytest.mark.parametrize("solver", [diffusion.probability_flow, diffusion.dpm_solver, diffusion.angular_solver])
def test_the_flow_solvers_are_second_order(sde, mixture_score, solver):
    score, x = mixture_score([1.0], [[0.0]], 0.5), jnp.ones((1, 1))
    start, stop = sde.time_at(5.0), sde.time_at(0.1)
    exact = jnp.hypot(0.5 * sde.scale(stop), sde.noise(stop)) / jnp.hypot(0.5 * sde.scale(start), sde.noise(start))
    coarse, fine = (
        abs(solver(sde, score, x, sde.time_at(jnp.geomspace(5.0, 0.1, n + 1)))[0, 0] - exact) for n in (20, 40)
    )
    assert 1.7 < np.log2(coarse / fine) < 2.5


def test_the_corrector_pulls_a_cloud_to_the_target():
    x = 2 + 0.1 * jax.random.normal(jax.random.key(0), (2000, 8))
    noise = jax.random.normal(jax.random.key(1), (200, *x.shape))
    x, _ = jax.lax.scan(lambda x, z: (diffusion.langevin(x, -x, z, snr=0.16), None), x, noise)
    assert (x.mean(), x.std()) == pytest.approx((0, 1), abs=0.04)


class TestVariants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_standard_normal_data_stays_standard_normal(self):
        x = self.variant(lambda key: Sampler("pc", 200)(key, VP(), lambda x, _: -x, (2000, 3)))(jax.random.key(0))
        assert (x.mean(), x.std()) == pytest.approx((0, 1), abs=0.05)


def test_new_keys_and_weights_do_not_retrace():
    @jax.jit
    @chex.assert_max_traces(1)
    def sample(key, mean):
        return Sampler("dpm", 30)(key, VP(), lambda x, s: VP().scale(s) * mean - x, (500, 2))

    for seed, mean in enumerate([1.0, -2.0]):
        assert sample(jax.random.key(seed), mean).mean() == pytest.approx(mean, abs=0.15)
