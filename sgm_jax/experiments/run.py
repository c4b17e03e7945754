"""Train, sample, score and plot, into one folder."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from sgm_jax.data.datasets import load_dataset
from sgm_jax.data.windows import all_windows
from sgm_jax.errors import InputError
from sgm_jax.evaluation.plots import plot_windows
from sgm_jax.evaluation.window_scores import score_windows
from sgm_jax.experiments.config import Experiment
from sgm_jax.series import fit_tsgm
from sgm_jax.storage.atomic import staged, write_text
from sgm_jax.training import Monitor, Progress


def run_experiment(
    experiment: Experiment, workdir: Path, report: Callable[[Progress], None] = Monitor.report
) -> dict[str, float]:
    """Returns the scores. Training carries on from any checkpoint in `workdir`."""
    frame = load_dataset(experiment.data.name, experiment.data.path)
    _claim(workdir, experiment)
    monitor = Monitor(workdir, report)
    scores, figure = _run_series(experiment, frame, workdir, monitor)
    with staged(workdir / "samples.png") as draft:
        figure.savefig(draft, dpi=110)
    defined = {name: value if math.isfinite(value) else None for name, value in scores.items()}
    write_text(workdir / "metrics.json", json.dumps(defined, indent=1))
    monitor.report(Progress("scoring", 1.0))
    return scores


def _claim(workdir: Path, experiment: Experiment) -> None:
    file, settings = workdir / "config.json", json.dumps(experiment.settings(), indent=1)
    same = file.exists() and file.read_text(encoding="utf-8") == settings
    # A folder with only a config is from a run that failed before its first checkpoint.
    if not same and any(item != file for item in workdir.glob("[!.]*")):
        holds = "a run with other settings" if file.exists() else "other files"
        raise InputError(f"{workdir} holds {holds}; pass another --workdir, or delete it")
    write_text(file, settings)


def _run_series(
    experiment: Experiment, frame: pd.DataFrame, workdir: Path, monitor: Monitor
) -> tuple[dict[str, float], Figure]:
    model = fit_tsgm(frame, experiment.recipe, seed=experiment.seed, monitor=monitor)
    model.save(workdir / "model", overwrite=True)
    real = all_windows(frame.to_numpy(float), experiment.recipe.window)
    samples = model.sample(len(real), seed=experiment.seed, monitor=monitor)
    with staged(workdir / "samples.csv") as draft:
        samples.to_csv(draft, index=False)
    monitor.report(Progress("scoring", 0.0))
    synthetic = samples[frame.columns].to_numpy(float).reshape(real.shape)
    return score_windows(real, synthetic, experiment.score_seeds), plot_windows(real, synthetic, list(frame.columns))
