"""The TSGM paper's Tables 3, 4, B and C, and the shallower U-Net of its Table 5, at a budget for two cores."""

import resource
from dataclasses import replace

import numpy as np
from study import bars, gigabytes, in_own_process, start, timed

import sgm_jax
from sgm_jax.cli.shell import use_compilation_cache
from sgm_jax.diffusion import Objective, Sampler
from sgm_jax.evaluation.window_scores import copying, timegan_scores
from sgm_jax.experiments import load_config
from sgm_jax.experiments.datasets import load_dataset
from sgm_jax.series import TSGM, TSGMNetwork, TSGMTraining
from sgm_jax.series.windows import all_windows

PRETRAIN_STEPS, STEPS, WINDOWS = 1000, 2000, 2000
DATA_SETS = "stocks", "energy", "air", "ai4i", "occupancy"
PAPER = {
    # Discriminative and predictive scores, in the order of DATA_SETS.
    ("full", "vp"): [(0.022, 0.037), (0.221, 0.257), (0.122, 0.005), (0.147, 0.218), (0.402, 0.022)],
    ("full", "subvp"): [(0.021, 0.037), (0.198, 0.252), (0.127, 0.005), (0.150, 0.217), (0.414, 0.022)],
    ("no pre-training", "vp"): [(0.022, 0.037), (0.322, 0.252)],
    ("no pre-training", "subvp"): [(0.059, 0.037), (0.284, 0.251)],
    ("depth 3", "vp"): [(0.022, 0.037), (0.175, 0.253)],
    ("depth 3", "subvp"): [(0.020, 0.037), (0.182, 0.253)],
}
TRIAL = TSGM(
    window=4,
    network=TSGMNetwork(d_in=4, d_t=8, depth=1, middle_width=8, middle_blocks=0, whiten=False),
    train=TSGMTraining(pretrain_steps=20, steps=20, use_alt=False, held_out=0),
    sampler=Sampler("dpm", steps=2),
)


def reduced(config, sde):
    """With the paper's own loss. The configs' is set by noise level, which would make both SDEs train alike."""
    recipe = load_config(config).recipe
    train = replace(recipe.train, pretrain_steps=PRETRAIN_STEPS, steps=STEPS, objective=Objective())
    return replace(recipe, sde=sde, train=train)


def variant_of(recipe, variant):
    if variant == "depth 3":
        return replace(recipe, network=replace(recipe.network, depth=3))
    return replace(recipe, train=replace(recipe.train, pretrain_steps=0)) if variant == "no pre-training" else recipe


def scores(frame, synthetic, predictive=True):
    """Against as many real windows, drawn at random."""
    real = all_windows(frame.to_numpy(float), synthetic.shape[1])
    some = real[np.random.default_rng(0).permutation(len(real))[: len(synthetic)]]
    found = timegan_scores(some, synthetic, seeds=3, predictive_seeds=int(predictive))
    kept = {name: value for name, value in found.items() if name != "predictive_std"}
    return kept | copying(real.__getitem__, np.arange(len(real)), synthetic)


def run(name, recipe, windows):
    use_compilation_cache()
    frame = load_dataset(name)
    model, fitting = timed(sgm_jax.fit_series, frame, recipe=recipe)
    memory = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    model.sample_array(1)
    synthetic, sampling = timed(model.sample_array, windows, seed=0)
    costs = {"fit seconds": fitting, "training GB": memory, "seconds per 1,000": 1000 * sampling / windows}
    return scores(frame, synthetic) | costs


def main():
    study = start(__doc__)
    if study.quick:
        study.measure({"variant": "full", "sde": "vp", "data": "goog"}, run, "goog", TRIAL, 64)
    for (variant, sde), published in {} if study.quick else PAPER.items():
        for name, (discriminative, predictive) in zip(DATA_SETS, published, strict=False):
            labels, recipe = {"variant": variant, "sde": sde, "data": name}, variant_of(reduced(name, sde), variant)
            study.measure(labels, in_own_process, run, name, recipe, WINDOWS)
            for row in (row for row in study.rows if labels.items() <= row.items()):
                row |= {"paper discriminative": discriminative, "paper predictive": predictive}
    values = "discriminative", "paper discriminative", "predictive"
    study.finish(lambda results, figure: bars(results, figure, "data", ["variant", "sde"], values))


if __name__ == "__main__":
    main()
