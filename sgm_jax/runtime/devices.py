"""Spreading work over cores, devices and hosts.

Every device holds all the weights and data, and takes a share of each batch. XLA keeps a small matmul on one core, so
on a single device, threads run whole batches or whole networks side by side.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
lazy from jax.experimental.multihost_utils import broadcast_one_to_all

ACCELERATOR_BATCHES = 8
"""How many times larger a batch is on an accelerator, where a small one costs as much."""
LONGEST_PATH = 4096


@cache
def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("batch",))


def everywhere() -> NamedSharding | None:
    return NamedSharding(_mesh(), PartitionSpec()) if jax.device_count() > 1 else None


def replicated(tree: Any) -> Any:
    """Each host must pass the same values."""
    if (sharding := everywhere()) is None:
        return jax.device_put(tree)
    return jax.tree.map(lambda leaf: jax.make_array_from_process_local_data(sharding, np.asarray(leaf)), tree)


def shared_out(tree: Any) -> Any:
    """Under jit, splits the first axis between the devices. What flows to and from it follows."""
    if jax.device_count() == 1:
        return tree
    return jax.lax.with_sharding_constraint(tree, NamedSharding(_mesh(), PartitionSpec("batch")))


def scaled_for_device[Size: (int, float)](size: Size) -> Size:
    return size if jax.default_backend() == "cpu" else size * ACCELERATOR_BATCHES


def is_first_host() -> bool:
    """It alone writes files."""
    return jax.process_index() == 0


def agreed(value: Any) -> Any:
    """The first host's, for what a clock or chance decides."""
    if jax.process_count() == 1:
        return value
    return broadcast_one_to_all(np.asarray(value))


def agreed_path(path: Path) -> Path:
    spelt = np.frombuffer(os.fsencode(path).ljust(LONGEST_PATH, b"\0"), np.uint8)
    return Path(os.fsdecode(np.asarray(agreed(spelt), np.uint8).tobytes().rstrip(b"\0")))


def wait_for_hosts() -> None:
    agreed(0)


def threads_allowed() -> bool:
    """Devices that exchange values must all run their programs in one order."""
    return jax.device_count() == 1


def in_threads[Result](function: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
    """`map`, with a thread for each core."""
    with ThreadPoolExecutor(os.process_cpu_count() if threads_allowed() else 1) as pool:
        yield from pool.map(function, items)
