import jax
import jax.numpy as jnp
import pytest

from sgm_jax.diffusion import VE, VP, SubVP


@pytest.fixture(params=[VP(), SubVP(), VE()], ids=lambda sde: type(sde).__name__)
def sde(request):
    return request.param


@pytest.fixture
def mixture_score(sde):
    """The exact score of round Gaussians with these weights, means and one deviation."""

    def build(weights, means, deviation):
        def score(x, s):
            variance = (sde.scale(s) * deviation) ** 2 + sde.noise(s) ** 2
            offsets = sde.scale(s) * jnp.array(means)[None] - x[:, None]
            shares = jax.nn.softmax(jnp.log(jnp.array([weights])) - (offsets**2).sum(-1) / (2 * variance))
            return (shares[..., None] * offsets).sum(1) / variance

        return score

    return build
