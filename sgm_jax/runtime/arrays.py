"""Types for arrays and weights."""

from typing import Any, TypeAlias

Tensor: TypeAlias = Any
"""A NumPy array on the host, or a JAX one on a device. Its axes go beside it: `Float[Tensor, "row field"]`."""

Params: TypeAlias = Any
"""A Flax module's variables, or any other tree of arrays."""

Weights: TypeAlias = dict[str, Params]
"""A model's trees of arrays, by name."""
