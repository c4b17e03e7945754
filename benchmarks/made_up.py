"""Data of any size that no default was tuned on, and a way to time a command on it."""

import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from study import gigabytes


def table(rows):
    """20 columns that share three hidden causes: amounts, counts, categories, a column with gaps and a label."""
    generator = np.random.default_rng(0)
    causes = generator.normal(size=(rows, 3))

    def effect():
        return causes @ generator.normal(0, 0.5, 3) + generator.normal(0, 0.6, rows)

    def category(levels):
        names = pd.array([f"kind {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"[:levels]], "str")
        return names[np.clip(levels * (effect() / 5 + 0.5), 0, levels - 1).astype(int)]

    columns = {f"amount_{k}": np.exp(3 + effect()).round(2) for k in range(8)}
    columns |= {f"count_{k}": generator.poisson(np.exp(effect())) for k in range(4)}
    columns |= {f"group_{k}": category(levels) for k, levels in enumerate([3, 4, 6, 9, 14, 26])}
    return pd.DataFrame(columns | {"score": np.where(effect() > 1, np.nan, effect().round(1)), "label": effect() > 0})


def series(rows):
    """Readings every minute: two slow channels, a count with a daily cycle and a switch."""
    generator = np.random.default_rng(0)
    slow, fast = (lfilter([1], [1, -memory], generator.normal(size=rows)) for memory in (0.995, 0.9))
    day = np.sin(2 * np.pi * np.arange(rows) / 1440)
    channels = {
        "level": (100 + slow).round(2),
        "flow": (fast + 2 * day).round(2),
        "events": generator.poisson(3 + 2 * day),
        "valve": slow > 5,
    }
    return pd.DataFrame({"time": pd.date_range("2005-01-01", periods=rows, freq="min")} | channels)


def command(line, folder):
    """The seconds and peak memory of `sgm-jax`, run in the folder, which also holds its compilation cache."""
    began, program = time.perf_counter(), "import sys; from sgm_jax.cli.app import main; sys.exit(main())"
    environment = os.environ | {"XDG_CACHE_HOME": str(folder.resolve() / "cache")}
    process = subprocess.Popen(
        [sys.executable, "-c", program, *line.split()], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"sgm-jax {line} failed")
    return {"seconds": time.perf_counter() - began, "peak GB": gigabytes(usage)}
