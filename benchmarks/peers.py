"""Quality, fitting time and sampling rate beside mostlyai-engine and SDV. Each tool runs alone, in a fresh process.

The peers have an environment of their own, whose interpreter $PEERS_PYTHON names. Times leave out imports.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from study import MODELS, bars, in_own_process, start, timed
from tsgm import scores as window_scores

import sgm_jax
from sgm_jax.evaluation.comparison import compare
from sgm_jax.evaluation.copying import copying
from sgm_jax.evaluation.table_scores import detection
from sgm_jax.experiments.datasets import load_dataset, load_split
from sgm_jax.series.windows import all_windows

TABLES, SERIES = ("adult", "magic", "shoppers", "default"), ("stocks", "etth")
TABLE_PEERS = {"mostlyai": 180, "copula": 180, "ctgan": 30}
SERIES_PEERS = {"mostlyai": 120, "par": 30}
"""The most seconds that each may train for."""
WINDOW, WINDOWS, PROBES = 24, 2000, 3000
PAR_WINDOWS = 250
"""PAR draws a few hundred rows a second, and trains on all its windows at once."""


def training_data(name):
    return load_split(name)[0] if name in TABLES else load_dataset(name)


def scores(name, rows):
    if name in SERIES:
        frame = load_dataset(name)
        runs = [run[frame.columns].head(WINDOW).ffill().bfill() for _, run in rows.groupby("sequence", sort=False)]
        windows = np.array([run for run in runs if len(run) == WINDOW], float)
        return window_scores(frame, windows, predictive=False)
    training, held_out = load_split(name)
    real, synthetic, unseen = compare([training, rows, held_out]).points()
    copied = copying(real, synthetic[:PROBES], unseen[:PROBES])["copied"]
    return {"detection": detection(real, synthetic), "copied": copied}


def peer(name, tool, seconds):
    frame = training_data(name)
    count = len(frame) if name in TABLES else PAR_WINDOWS if tool == "par" else WINDOWS
    if name in SERIES:
        windows = all_windows(frame.to_numpy(), WINDOW)
        windows = windows[np.linspace(0, len(windows) - 1, count).astype(int)]
        frame = pd.DataFrame(windows.reshape(-1, frame.shape[1]), columns=frame.columns).astype(frame.dtypes)
        frame.insert(0, "sequence", np.repeat(np.arange(count), WINDOW))
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "real.csv"), Path(folder, "synthetic.csv")
        frame.to_csv(source, index=False)
        worker = [os.environ["PEERS_PYTHON"], Path(__file__).resolve().with_name("peer_worker.py"), tool]
        printed = subprocess.check_output([*worker, source, target, str(count), str(seconds)], cwd=folder, text=True)
        return json.loads(printed.splitlines()[-1]) | scores(name, pd.read_csv(target))


def ours(name, seconds):
    """With no compiled code at hand."""
    frame, fit = training_data(name), sgm_jax.fit_table if name in TABLES else sgm_jax.fit_series
    model, fitting = timed(fit, frame, minutes=seconds and seconds / 60)
    if seconds is None:
        model.save(MODELS / name, overwrite=True)
    count = len(frame) if name in TABLES else WINDOWS
    model.sample(count // 10)
    rows, sampling = timed(model.sample, count, seed=0)
    return {"fit seconds": fitting, "rows per second": len(rows) / sampling} | scores(name, rows)


def main():
    study = start(__doc__, quick=False)
    for name in (*TABLES, *SERIES):
        for tool, seconds in (TABLE_PEERS if name in TABLES else SERIES_PEERS).items():
            study.measure({"data": name, "tool": tool}, peer, name, tool, seconds)
        if peers := [row for row in study.rows if row["data"] == name]:
            best = max(peers, key=lambda row: row["detection"] if name in TABLES else -row["discriminative"])
            # Understanding the columns comes before the time limit starts.
            limit = 0.96 * best["fit seconds"] / 4
            study.measure({"data": name, "tool": "sgm_jax in a quarter"}, in_own_process, ours, name, limit)
        study.measure({"data": name, "tool": "sgm_jax"}, in_own_process, ours, name, None)
    values = "detection", "discriminative", "fit seconds", "rows per second"
    study.finish(lambda results, figure: bars(results, figure, "data", "tool", values))


if __name__ == "__main__":
    main()
