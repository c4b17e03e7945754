import math
import re
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sgm_jax import InputError
from sgm_jax.diffusion import VE, VP, Objective, Sampler, SubVP, named_sde
from sgm_jax.runtime.batches import even_chunks
from sgm_jax.series import TSGM, FastSeries, SeriesNetwork, SeriesTraining, TSGMNetwork, TSGMTraining
from sgm_jax.tables import FastTable, FineTuning, RowNetwork, RowTraining, STaSy, STaSyNetwork, STaSyTraining
from sgm_jax.training import Monitor, Optimiser, SelfPaced, Stage


@pytest.mark.parametrize(
    ("settings", "name", "value"),
    [
        (Sampler(), "method", "dpm++"),
        (Sampler(), "steps", 2.5),
        (Objective(), "weighting", "snr"),
        (Objective(), "log_sigma", (0, -1)),
        (Optimiser(), "method", "adamw"),
        (Optimiser(), "rate", math.inf),
        (Optimiser(), "rate", jnp.asarray(-1.0)),
        (SelfPaced(), "alpha", math.nan),
        (RowTraining(), "steps", 0),
        (RowNetwork(), "observed_share", 2),
        (SeriesTraining(), "passes", 0),
        (SeriesNetwork(), "width", 0),
        (STaSy(), "sde", "VP"),
        (STaSy(), "train", TSGMTraining()),
        (STaSyNetwork(), "widths", ()),
        (STaSyTraining(), "batch", -1),
        (FineTuning(), "probes", 0),
        (TSGM(), "window", 1),
        (TSGMNetwork(), "depth", 0),
        (TSGMTraining(), "held_out", 0.9),
        (FastTable(), "sampler", "dpm"),
        (FastSeries(), "train", 500),
        (VP(), "beta_min", 30),
        (SubVP(), "beta_max", -1),
        (VE(), "sigma_min", 50),
        (Monitor(), "report", True),
        (Stage("fit", 1, print), "validate_every", 0),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, name, value):
    with pytest.raises(InputError, match=rf"{type(settings).__name__}\.{name}="):
        replace(settings, **{name: value})


def test_settings_take_their_annotated_types():
    assert STaSyNetwork([np.int64(8), 4]).widths == (8, 4)
    assert Monitor("runs", checkpoint_seconds=math.inf).folder == Path("runs")
    assert Optimiser(clip=math.inf).clip == math.inf
    assert not TSGMTraining(alt_rate=0).use_alt
    with pytest.raises(InputError, match="'subvp'"):
        named_sde("sub-vp")


def test_traced_settings_still_work():
    assert jax.jit(jax.grad(lambda top: VE(sigma_max=top).noise(1.0)))(3.0) == pytest.approx(1)
    times = jax.jit(lambda mean: Objective(log_sigma=(mean, 0.0)).draw_times(jax.random.key(0), VE(), 1))(0.0)
    assert VE().sigma(times[0]) == pytest.approx(1, rel=1e-4)


def test_every_name_in_the_manual_follows_a_bare_import():
    root = Path(__file__).parents[2]
    manual = "".join(page.read_text() for page in [root / "README.md", *root.glob("docs/*.md")])
    names = set(re.findall(r"(?<!-m )\bsgm_jax\.(\w+(?:\.\w+)*)", manual))
    names |= set(re.findall(r"`((?:tables|series|training|diffusion|networks)\.[A-Z]\w+)", manual))
    assert {"training.Monitor", "tables.STaSy"} <= names
    # They are looked for before anything has imported them on the side.
    first_parts = {name.split(".")[0] for name in names}
    code = f"import sgm_jax; assert {first_parts} <= set(dir(sgm_jax)); " + "; ".join(f"sgm_jax.{n}" for n in names)
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_chunks_come_one_at_a_time():
    assert list(even_chunks(10, 4)) == [range(3), range(3, 6), range(6, 10)]
    assert list(even_chunks(0, 4)) == [range(0)]
    assert list(islice(even_chunks(10**15, 1000), 2)) == [range(1000), range(1000, 2000)]
