import numpy as np

from sgm_jax.networks.vocabulary import Vocabulary
from sgm_jax.rows.encoding import Rows
from sgm_jax.tables.fast.penalties import squared_effects


def test_an_effect_is_found_at_its_size_and_a_bystander_gets_none():
    rng, count = np.random.default_rng(0), 20_000
    cause, bystander = rng.integers(0, 2, count), rng.integers(0, 3, count)
    z = rng.normal(0, 0.8, (count, 2)) + np.outer(2 * cause - 1, [0.6, -0.3])
    z[rng.random(count) < 0.3, 1] = np.nan
    vocabulary = Vocabulary((2, 3), (0.5, 0.5, 1 / 3, 1 / 3, 1 / 3), (0.0,) * 5)
    effects = squared_effects(vocabulary, Rows(np.column_stack([cause, bystander]), z))
    np.testing.assert_allclose(effects[:2], 0.6**2 + 0.3**2, rtol=0.1)
    assert effects[2:].max() < 0.001
