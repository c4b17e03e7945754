"""The papers' own settings, for the `:paper` variants."""

from dataclasses import replace

from sgm_jax.diffusion import Objective, Sampler
from sgm_jax.experiments.config import Experiment
from sgm_jax.series import TSGM
from sgm_jax.tables import FineTuning, STaSy, STaSyNetwork, STaSyTraining
from sgm_jax.training import Optimiser, SelfPaced


def published_tsgm(plain: Experiment, iter_pre: int) -> Experiment:
    """Keeps d_in, d_t and use_alt. What the paper leaves open follows TimeGAN's and Song et al.'s defaults."""
    recipe = plain.recipe
    assert isinstance(recipe, TSGM)
    network = replace(recipe.network, channels=32, max_channels=128, blocks=2, middle_width=256, whiten=False)
    train = replace(
        recipe.train,
        pretrain_steps=iter_pre,
        steps=40_000,
        batch=128,
        pairs=None,
        objective=Objective(),
        optimiser=Optimiser("adam", rate=2e-4, warmup=5000, anneal=False, ema=0.9999),
        autoencoder_optimiser=Optimiser("adam", rate=1e-3, warmup=0, anneal=False),
        alt_rate=1e-3,
        validate_every=5000,
    )
    return replace(plain, recipe=replace(recipe, network=network, train=train, sampler=Sampler("pc", steps=1000)))


def published_stasy(plain: Experiment) -> Experiment:
    """The paper's default SDE, network, optimiser and sampler. It tunes the steps and epochs for each data set."""
    recipe = STaSy(
        sde="ve",
        network=STaSyNetwork(widths=(256, 512, 1024, 1024, 512, 256), standardise=False),
        train=STaSyTraining(
            steps=100_000,
            batch=1000,
            objective=Objective(),
            optimiser=Optimiser("adam", rate=2e-3, warmup=5000, anneal=False, ema=0.9999),
            self_paced=SelfPaced(),
            safe_passes=None,
        ),
        fine_tune=FineTuning(epochs=5, probes=None, solver_steps=None),
        sampler=Sampler("adaptive_flow", tolerance=1e-5),
    )
    return replace(plain, recipe=recipe)
