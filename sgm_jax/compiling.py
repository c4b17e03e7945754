"""`jax.jit` with less waiting. On small data, compiling takes longer than training does."""

from collections.abc import Callable
from typing import Any

import jax


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """For outermost calls only. These settings halve the compile time on a CPU, and the code runs as fast."""
    quick = {"xla_backend_optimization_level": 1, "xla_cpu_use_fusion_emitters": False}
    # JAX 0.11 no longer has the second setting, and the first gains nothing alone.
    available = jax.__version_info__ < (0, 11) and jax.default_backend() == "cpu"
    return jax.jit(function, compiler_options=quick if available else None, **options)
