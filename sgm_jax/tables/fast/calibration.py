"""Correcting a trained model, so that each sampled column has the real one's distribution.

A network that stops early is a little off, and redrawing the rows that break a rule shifts it further. No real row is
needed: the fields know their tokens' frequencies, and the real z is standard normal by construction.
"""

from dataclasses import replace

import numpy as np
from jax import Array
from scipy.special import ndtr

from sgm_jax.rows.encoding import Rows
from sgm_jax.runtime.devices import agreed, replicated
from sgm_jax.runtime.keys import generator_from, subkey
from sgm_jax.tables.fast.model import FastTableModel

RAKING_ROUNDS, RAKING_ROWS, MAPPING_ROWS = 4, 8192, 65_536
FEWEST_CELLS = 500
_DAMPING = 0.6
"""Fields that go together would each make the whole correction."""
_STANDARD_ERRORS = 1.0
"""Of a token's miss, what is put down to the draw's own noise."""
_LEVELS = np.linspace(-2.5, 2.5, 21)
"""In z."""
_BEYOND = 10.0


def calibrate_marginals(model: FastTableModel, key: Array) -> FastTableModel:
    for turn in range(RAKING_ROUNDS if "chain" in model.weights else 0):
        model = _raked(model, _draw(model, subkey(key, 0, turn), RAKING_ROWS))
    if not model.rows.model.encoding.marginals:
        return model
    return _with_quantile_maps(model, _draw(model, subkey(key, 1), MAPPING_ROWS))


def _draw(model: FastTableModel, key: Array, count: int) -> Rows:
    drawn = model.rows.model.encoding.encode(model.draw_allowed(key, count, None, complete=False))
    return drawn.at(generator_from(key).random(drawn.low.shape))


def _raked(model: FastTableModel, drawn: Rows) -> FastTableModel:
    """Moves each token's bias by the log of the real frequency over the drawn one."""
    vocabulary, params = model.rows.model.encoding.vocabulary, model.weights["chain"]["params"]
    counts = np.bincount((drawn.tokens + vocabulary.first_tokens[None]).ravel(), minlength=vocabulary.size)
    wanted = len(drawn.tokens) * np.array(vocabulary.frequencies)
    miss, noise = np.log((wanted + 1) / (counts + 1)), _STANDARD_ERRORS / np.sqrt(wanted + 1)
    bias = np.asarray(params["bias"]) + _DAMPING * (miss - np.clip(miss, -noise, noise))
    chain = {"params": params | {"bias": replicated(agreed(bias.astype(np.float32)))}}
    return replace(model, weights=model.weights | {"chain": chain})


def _with_quantile_maps(model: FastTableModel, drawn: Rows) -> FastTableModel:
    maps = []
    for column, filled in zip(drawn.z.T, model.rows.model.encoding.holds_number(drawn.tokens, np).T, strict=True):
        quantiles = np.quantile(column[filled], ndtr(_LEVELS)) if filled.sum() >= FEWEST_CELLS else _LEVELS
        maps.append([_extended(quantiles), _extended(_LEVELS)])
    return replace(model, weights=model.weights | {"quantile_maps": replicated(agreed(np.array(maps, np.float32)))})


def _extended(knots: np.ndarray) -> np.ndarray:
    """Past its ends, a map only shifts."""
    return np.concatenate([knots[:1] - _BEYOND, knots, knots[-1:] + _BEYOND])
