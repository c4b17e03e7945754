"""Quantile mapping: correcting each number's z, so that the sampled column has the real one's distribution.

A denoiser that stops early leaves z a little too narrow, and redrawing the rows that break a rule shifts it.
"""

from dataclasses import replace

import numpy as np
from jax import Array
from scipy.special import ndtr

from sgm_jax.runtime.devices import agreed, replicated
from sgm_jax.runtime.keys import generator_from
from sgm_jax.tables.fast.model import FastTableModel

DRAWN_ROWS, FEWEST_CELLS = 32_768, 500
_LEVELS = np.linspace(-2.5, 2.5, 21)
"""In z."""
_BEYOND = 10.0


def calibrate_marginals(model: FastTableModel, key: Array) -> FastTableModel:
    """The real z is standard normal by construction, so no real row is needed."""
    encoding = model.rows.model.encoding
    if not encoding.marginals:
        return model
    drawn = encoding.encode(model.draw_allowed(key, DRAWN_ROWS, None, complete=False))
    tokens, z = drawn.at(generator_from(key).random(drawn.low.shape))
    maps = []
    for column, filled in zip(z.T, encoding.holds_number(tokens, np).T, strict=True):
        quantiles = np.quantile(column[filled], ndtr(_LEVELS)) if filled.sum() >= FEWEST_CELLS else _LEVELS
        maps.append([_extended(quantiles), _extended(_LEVELS)])
    return replace(model, weights=model.weights | {"quantile_maps": replicated(agreed(np.array(maps, np.float32)))})


def _extended(knots: np.ndarray) -> np.ndarray:
    """Past its ends, a map only shifts."""
    return np.concatenate([knots[:1] - _BEYOND, knots, knots[-1:] + _BEYOND])
