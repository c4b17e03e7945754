import gc
import os
from pathlib import Path

import jax
import numpy as np
import optax
import pandas as pd
import pytest

if hasattr(os, "sched_setaffinity") and "PYTEST_XDIST_WORKER" in os.environ:
    # With cores of their own, the workers' thread pools don't spin against each other.
    worker, workers = int(os.environ["PYTEST_XDIST_WORKER"][2:]), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[worker::workers] or os.sched_getaffinity(0))

# Or the first process would take most of a GPU's memory, and leave the other workers and the commands none.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax.config.update("jax_numpy_rank_promotion", "raise")
# Compiling takes most of the tests' time. Long training is optimised all the same.
jax.config.update("jax_disable_most_optimizations", True)
# Tracing makes millions of objects that live on in JAX's caches, and each full collection walks them all.
gc.set_threshold(200_000)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps downloads and compiled code out of the user's own cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def adam_only(monkeypatch):
    """For a fit of a few steps, whose weights don't matter. SOAP would double its time to compile."""
    monkeypatch.setattr("sgm_jax.training.optimiser.scale_by_soap", optax.scale_by_adam)


@pytest.fixture(scope="session")
def real_data():
    if "SGM_JAX_DATA" not in os.environ:
        pytest.skip("SGM_JAX_DATA is not set")
    return lambda name: next(Path(os.environ["SGM_JAX_DATA"]).rglob(name))


@pytest.fixture(scope="session")
def orders():
    """A table with every kind of column, and secrets that must not come out."""
    rng, n = np.random.default_rng(0), 2000
    zone = rng.choice([f"zone {letter}" for letter in "abcdefgh"], n).astype(object)
    borough = np.where(zone < "zone e", "north", "south")
    zone[np.flatnonzero(borough == "south")[:3]] = "Secret Cove"
    price = np.round(rng.lognormal(3, 0.4, n) * np.where(borough == "north", 2, 1), 2)
    tip = np.where(rng.random(n) < 0.4, 0, np.round(price * rng.uniform(0.1, 0.2, n), 2))
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        rng.integers(0, 200, n) * 86400 + rng.integers(32400, 61200, n), "s"
    )
    weight = rng.normal(50, 5, n).round(1)
    weight[7] = 987654.3
    return pd.DataFrame(
        {
            "order_id": np.arange(n) + 50_001,
            "customer_no": rng.choice(rng.choice(np.arange(700_000, 799_999), 120, replace=False), n),
            "email": [f"private{i}@real.test" for i in range(n)],
            "zone": zone,
            "borough": pd.Categorical(borough),
            "price": price,
            "tip": tip,
            "total": (price + tip).round(2),
            "items": rng.integers(1, 6, n).astype("int16"),
            "rating": pd.array(np.where(tip == 0, None, rng.integers(1, 6, n)), "Int64"),
            "weight": weight.astype("float32"),
            "gift": rng.random(n) < 0.02,
            "placed": placed,
            "shipped": placed + pd.to_timedelta(rng.integers(1, 5000, n), "min"),
            "currency": "EUR",
            "notes": np.nan,
        }
    )


@pytest.fixture(scope="session")
def var_process():
    """x_t = A x_{t-1} + e_t: the rows, A, the covariance of e, and the stationary covariance."""
    transition, noise = np.array([[0.85, 0.1], [-0.2, 0.5]]), np.array([[1.0, 0.4], [0.4, 0.8]])
    rows = np.random.default_rng(0).multivariate_normal([0, 0], noise, 12_000)
    for t in range(1, len(rows)):
        rows[t] += transition @ rows[t - 1]
    stationary = np.linalg.solve(np.eye(4) - np.kron(transition, transition), noise.ravel()).reshape(2, 2)
    return rows, transition, noise, stationary


@pytest.fixture(scope="session")
def assert_within_noise():
    """Four standard errors, which honest noise passes in all but one trial in 16,000."""

    def check(found, expected, standard_error):
        misses = np.abs(np.asarray(found) - np.asarray(expected)) / standard_error
        assert np.all(misses < 4), f"off by {misses} standard errors"

    return check
