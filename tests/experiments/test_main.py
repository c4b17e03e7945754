import json

import pandas as pd
import pytest

from sgm_jax.evaluation.window_scores import score_windows
from sgm_jax.experiments import load_config
from sgm_jax.experiments.datasets import load_dataset
from sgm_jax.main import main
from sgm_jax.series.windows import all_windows

TABLE_2 = {
    "stocks": (24, 96, True, 50_000),
    "energy": (56, 56, False, 100_000),
    "air": (40, 80, True, 50_000),
    "ai4i": (24, 96, True, 50_000),
    "occupancy": (40, 80, False, 100_000),
}


@pytest.mark.parametrize("name", TABLE_2)
def test_the_paper_variants_follow_table_2(name):
    plain, paper = load_config(name).recipe, load_config(f"configs/{name}.py:paper").recipe
    for recipe in (plain, paper):
        assert (recipe.network.d_in, recipe.network.d_t, recipe.train.use_alt) == TABLE_2[name][:3]
    assert (paper.train.pretrain_steps, paper.train.steps) == (TABLE_2[name][3], 40_000)
    assert (paper.sampler.method, paper.sampler.steps) == ("pc", 1000)


@pytest.mark.parametrize("name", [*TABLE_2, "adult", "default", "shoppers", "magic"])
def test_every_data_set_has_three_variants(name):
    assert len({load_config(f"{name}:{variant}").recipe for variant in ("plain", "paper", "fast")}) == 3


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config.train.stesp=5", "config.train.stesp is not a setting; did you mean config.train.steps?"),
        ("--config.train.steps=-5", "config.train.steps=-5"),
        ("--config.sde=vq", "config.sde=vq"),
        ("--config.train.use_alt=maybe", "config.train.use_alt=maybe"),
        ("--config=air:quick", "no variant 'quick'"),
        ("--config=nowhere.py", "no config 'nowhere.py'"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(capsys, argument, message):
    assert main(["--config=air", argument]) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_a_run_fills_its_folder_and_keeps_it_from_other_settings(tmp_path, capsys):
    small = "window=4 train.steps=50 train.pretrain_steps=50 network.depth=1 network.middle_blocks=0 score_seeds=1"
    adam = "train.optimiser.method=adam train.autoencoder_optimiser.method=adam"
    arguments = [
        "--config=quickstart",
        f"--workdir={tmp_path}",
        *(f"--config.{pair}" for pair in f"{small} {adam}".split()),
    ]
    assert main(arguments) == 0
    assert {"model", "samples.csv", "metrics.json", "config.json", "samples.png"} <= {
        item.name for item in tmp_path.iterdir()
    }
    samples = pd.read_csv(tmp_path / "samples.csv")
    assert (
        samples.columns.tolist() == ["sequence", "open", "high", "low", "close", "volume"] and len(samples) == 1044 * 4
    )
    real = all_windows(load_dataset("goog").to_numpy(float), 4)
    rescored = score_windows(real, samples.drop(columns="sequence").to_numpy().reshape(real.shape), seeds=1)
    assert json.loads((tmp_path / "metrics.json").read_text()) == pytest.approx(rescored, abs=0.01)
    assert main([*arguments, "--config.seed=1"]) == 2 and "other settings" in capsys.readouterr().err
