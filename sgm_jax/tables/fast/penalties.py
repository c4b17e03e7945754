"""The penalty on the denoiser's token vectors: an adaptive ridge.

Penalising them all alike keeps a network from learning rows by heart, but it also weakens what a label really does to
the numbers. So an additive model first estimates each token's effect, and a large one is penalised less.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from scipy.sparse import csr_array

from sgm_jax.networks.vocabulary import Vocabulary
from sgm_jax.rows.encoding import Rows
from sgm_jax.rows.fitting import Penalty
from sgm_jax.runtime.arrays import Params
from sgm_jax.tables.fast.settings import Priors

_SWEEPS, _PRIOR_ROWS, _NOISE_MARGIN = 3, 20, 2


def adaptive_ridge(vocabulary: Vocabulary, rows: Rows, priors: Priors) -> Penalty | None:
    """Of the denoiser's parameters, in the units of its loss, which is a mean over the numbers."""
    if not (vocabulary.size and rows.z.size):
        return None
    effects = squared_effects(vocabulary, rows)
    field_effects = (effects * vocabulary.frequencies) @ vocabulary.membership
    ridge = priors.embedding_ridge / rows.z.shape[1]
    by_token, by_field = (ridge / (1 + own / priors.halving_effect) for own in (effects, field_effects))

    def penalty(params: Params) -> Array:
        tables = params["params"]["embedding"]["tokens"].items()
        costs = [jnp.sum(table**2, 1) @ (by_token if name == "vectors" else by_field) for name, table in tables]
        return jnp.sum(jnp.stack(costs))

    return penalty


def squared_effects(vocabulary: Vocabulary, rows: Rows) -> Float[np.ndarray, " token"]:
    """On all the numbers' z, beyond what noise gives. The fields are fitted in turn to what the others leave."""
    filled, residuals = ~np.isnan(rows.z), np.nan_to_num(rows.z)
    effects, counts = np.zeros((2, vocabulary.size, rows.z.shape[1]))
    for _ in range(_SWEEPS):
        for tokens, first, size in zip(rows.tokens.T, vocabulary.first_tokens, vocabulary.sizes, strict=True):
            own, members = slice(first, first + size), _indicators(tokens, size)
            residuals += filled * (members @ effects[own])
            counts[own] = members.T @ filled
            effects[own] = members.T @ residuals / (counts[own] + _PRIOR_ROWS)
            residuals -= filled * (members @ effects[own])
    noise = counts / (counts + _PRIOR_ROWS) ** 2
    return np.maximum(np.sum(effects**2 - _NOISE_MARGIN * noise, 1), 0)


def _indicators(tokens: np.ndarray, size: int) -> csr_array:
    known = np.flatnonzero(tokens >= 0)
    return csr_array((np.ones(len(known)), (known, tokens[known])), shape=(len(tokens), size))
