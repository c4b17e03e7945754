"""Raking a trained chain, so that its tokens come as often as the real ones.

A network that stops early is a little off, and redrawing the rows that break a rule shifts it further. No real row is
needed, since the fields know their tokens' frequencies.
"""

from dataclasses import replace

import numpy as np
from jax import Array
from jaxtyping import Int

from sgm_jax.runtime.devices import agreed, replicated
from sgm_jax.runtime.keys import subkey
from sgm_jax.tables.fast.model import FastTableModel

ROUNDS, DRAWN_ROWS = 4, 8192
_DAMPING = 0.6
"""Fields that go together would each make the whole correction."""
_STANDARD_ERRORS = 1.0
"""Of a token's miss, what is put down to the draw's own noise."""


def calibrate_tokens(model: FastTableModel, key: Array) -> FastTableModel:
    for turn in range(ROUNDS if "chain" in model.weights else 0):
        drawn = model.draw_allowed(subkey(key, 0, turn), DRAWN_ROWS, None, complete=False)
        model = _raked(model, drawn.tokens[:, model.rows.model.encoding.choices])
    return model


def _raked(model: FastTableModel, tokens: Int[np.ndarray, "row choice"]) -> FastTableModel:
    """Moves each token's bias by the log of the real frequency over the drawn one."""
    vocabulary, params = model.rows.model.encoding.vocabulary, model.weights["chain"]["params"]
    counts = np.bincount((tokens + vocabulary.first_tokens[None]).ravel(), minlength=vocabulary.size)
    wanted = len(tokens) * np.array(vocabulary.frequencies)
    miss, noise = np.log((wanted + 1) / (counts + 1)), _STANDARD_ERRORS / np.sqrt(wanted + 1)
    bias = np.asarray(params["bias"]) + _DAMPING * (miss - np.clip(miss, -noise, noise))
    chain = {"params": params | {"bias": replicated(agreed(bias.astype(np.float32)))}}
    return replace(model, weights=model.weights | {"chain": chain})
