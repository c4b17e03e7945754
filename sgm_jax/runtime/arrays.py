"""Types for arrays and weights."""

from typing import Any

type Tensor = Any
"""A NumPy array on the host, or a JAX one on a device. Its axes go beside it: `Float[Tensor, "row field"]`."""

type Params = Any
"""A Flax module's variables, or any other tree of arrays."""

type Weights = dict[str, Params]
"""A model's trees of arrays, by name."""
