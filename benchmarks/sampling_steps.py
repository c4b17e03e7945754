"""Quality against time for TSGM on Stocks: predictor-corrector (the paper's Table 5) and the fast solvers."""

from dataclasses import replace

import numpy as np
from study import start, timed
from tsgm import TRIAL, reduced, scores

import sgm_jax
from sgm_jax.cli.shell import use_compilation_cache
from sgm_jax.diffusion import Sampler
from sgm_jax.evaluation.table_scores import distance
from sgm_jax.experiments.datasets import load_dataset

WINDOWS = 256
SAMPLERS = [
    *(Sampler(method, steps) for method in ("dpm", "angular") for steps in (2, 4, 8, 16, 32, 64)),
    *(Sampler("pc", steps) for steps in (100, 250, 500, 1000)),
]


def run(frame, recipe, folder, sampler):
    if not folder.exists():
        sgm_jax.fit_series(frame, recipe=recipe).save(folder)
    model = sgm_jax.load(folder)
    model = replace(model, config=replace(model.config, sampler=sampler))
    model.sample_array(1)
    synthetic, seconds = timed(model.sample_array, WINDOWS, seed=0)
    # So few windows make the discriminative score noisy, and their thousands of steps are a finer test.
    pairs = zip(frame.diff()[1:].to_numpy().T, np.diff(synthetic, axis=1).T, strict=True)
    step_error = 100 * np.mean([distance(real, drawn.ravel()) for real, drawn in pairs])
    return {"seconds": seconds, "step_error": step_error} | scores(frame, synthetic, predictive=False)


def plot(results, figure):
    for axes, score in zip(figure.subplots(1, 2), ("discriminative", "step_error"), strict=True):
        for (sde, sampler), rows in results.groupby(["sde", "sampler"]):
            axes.plot(rows["seconds"], rows[score], "o-", label=f"{sampler}, {sde}")
        axes.set(xscale="log", xlabel=f"seconds for {WINDOWS} windows", title=score)
    axes.legend()


def main():
    study = start(__doc__)
    use_compilation_cache()
    frame = load_dataset("goog" if study.quick else "stocks")
    for sde in ["vp"] if study.quick else ["vp", "subvp"]:
        recipe = TRIAL if study.quick else reduced("quickstart", sde)
        for sampler in SAMPLERS[:1] if study.quick else SAMPLERS:
            labels = {"sde": sde, "sampler": sampler.method, "steps": sampler.steps}
            study.measure(labels, run, frame, recipe, study.folder / f"{sde}.model", sampler)
    study.finish(plot)


if __name__ == "__main__":
    main()
