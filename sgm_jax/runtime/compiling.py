"""`jax.jit` with less waiting. On small data, compiling takes longer than training does."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any

import jax

from sgm_jax.runtime.devices import everywhere, shared_out

KEPT_INSTANCES = 4


def compiled(function: Callable[..., Any], optimised: bool | None = None, **options: Any) -> Callable[..., Any]:
    """For outermost calls only. Every device, on every host, gets the whole result.

    Code that isn't `optimised` compiles in half the time, and runs half as fast. None leaves it to JAX's own setting.
    """
    if optimised is None:
        optimised = not jax.config.read("jax_disable_most_optimizations")
    # On a CPU, these take a third off the time to compile, and nothing off the speed of the result.
    quick = {"xla_backend_optimization_level": int(optimised), "xla_llvm_disable_expensive_passes": True}
    on_cpu = jax.default_backend() == "cpu"
    return jax.jit(function, out_shardings=everywhere(), compiler_options=quick if on_cpu else None, **options)


def compiled_over_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function whose results all have a batch as their first axis, which the devices then share."""
    return compiled(lambda *arguments: shared_out(function(*arguments)))


def compiled_method(method: Callable[..., Any]) -> "cached_property[Callable[..., Any]]":
    """`compiled_over_rows` for a frozen dataclass. Equal instances, such as a model and its copy, share the code."""
    return cached_property(lru_cache(KEPT_INSTANCES)(lambda self: compiled_over_rows(partial(method, self))))
