"""Train, sample, score and plot, into one folder."""

import json
import math
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from sgm_jax.data.files.writing import write
from sgm_jax.errors import InputError
from sgm_jax.evaluation.plots import plot_distributions, plot_windows
from sgm_jax.evaluation.report import evaluate
from sgm_jax.evaluation.window_scores import score_windows
from sgm_jax.experiments.config import Experiment
from sgm_jax.experiments.datasets import load_dataset, load_split
from sgm_jax.series import TSGM, FastSeries, fit_series
from sgm_jax.series.windows import all_windows
from sgm_jax.storage.atomic import staged, write_text
from sgm_jax.tables import FastTable, STaSy, fit_table
from sgm_jax.training import Monitor, Progress

Results = tuple[dict[str, float], Figure]


def run_experiment(
    experiment: Experiment, workdir: Path, report: Callable[[Progress], None] = Monitor.report
) -> dict[str, float]:
    """Returns the scores. Training carries on from any checkpoint in `workdir`."""
    monitor, recipe = Monitor(workdir, report), experiment.recipe
    if isinstance(recipe, TSGM | FastSeries):
        scores, figure = _run_series(experiment, recipe, workdir, monitor)
    else:
        scores, figure = _run_table(experiment, recipe, workdir, monitor)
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


def _run_series(experiment: Experiment, recipe: TSGM | FastSeries, workdir: Path, monitor: Monitor) -> Results:
    frame = load_dataset(experiment.data.name, experiment.data.path)
    _claim(workdir, experiment)
    model = fit_series(frame, recipe=recipe, seed=experiment.seed, missing=experiment.data.missing, monitor=monitor)
    real = all_windows(frame.to_numpy(float), recipe.window)
    model.save(workdir / "model", overwrite=True)
    samples = model.sample(len(real), seed=experiment.seed, monitor=monitor)
    write(samples, workdir / "samples.csv")
    monitor.report(Progress("scoring", 0.0))
    synthetic = samples[frame.columns].to_numpy(float).reshape(real.shape)
    return score_windows(real, synthetic, experiment.score_seeds), plot_windows(real, synthetic, list(frame.columns))


def _run_table(experiment: Experiment, recipe: STaSy | FastTable, workdir: Path, monitor: Monitor) -> Results:
    training, held_out = load_split(experiment.data.name, experiment.data.path)
    _claim(workdir, experiment)
    model = fit_table(training, recipe=recipe, seed=experiment.seed, missing=experiment.data.missing, monitor=monitor)
    model.save(workdir / "model", overwrite=True)
    samples = model.sample(len(training) + len(held_out), seed=experiment.seed)
    write(samples, workdir / "samples.csv")
    monitor.report(Progress("scoring", 0.0))
    report = evaluate(training, samples.head(len(training)), held_out, missing=experiment.data.missing)
    return report.scores, plot_distributions(report.comparison)
