"""What a cell costs to write down, in nats. A relation is worth what it saves."""

import numpy as np

_NEIGHBOURS = 16
DEAREST = 12.0
"""The cost of a number with no grid, and the most that any cell is taken to cost."""


def cell_costs(values: np.ndarray, step: float) -> np.ndarray:
    """Minus the log of each one's share, from the cells that equal it or from its neighbours' spacing. 0 if missing."""
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[np.argsort(values[rows])]
    ordered, places = values[rows], np.arange(len(rows))
    below, above = np.maximum(places - _NEIGHBOURS, 0), np.minimum(places + _NEIGHBOURS, len(rows) - 1)
    by_spacing = (above - below) * step / (ordered[above] - ordered[below] + (step or 1))
    ties = np.searchsorted(ordered, ordered, "right") - np.searchsorted(ordered, ordered) - 1
    costs = np.zeros(len(values))
    costs[rows] = -np.log(np.maximum(np.maximum(ties, by_spacing) / max(1, len(rows)), np.exp(-DEAREST)))
    return costs
