import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.networks.tabular import ConditionedLayer
from sgm_jax.tables import FineTuning, STaSy, STaSyNetwork, STaSyTraining
from sgm_jax.training import Monitor, Optimiser, SelfPaced


@pytest.mark.parametrize("layer_type", ["concat", "squash", "concatsquash"])
def test_the_layers_follow_their_formulas(layer_type):
    layer, h, level = ConditionedLayer(2, layer_type), jnp.ones(3), jnp.array(0.5)
    ones = jax.tree.map(jnp.ones_like, layer.init(jax.random.key(0), h, level))
    gate = 1 / (1 + np.exp(-1.5))
    np.testing.assert_allclose(
        layer.apply(ones, h, level),
        {"concat": 4.5, "squash": 4 * gate, "concatsquash": 4 * gate + 0.5}[layer_type],
        rtol=1e-6,
    )


def test_self_paced_training_and_exact_fine_tuning_learn_a_table(tmp_path):
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b"], 1500, p=[0.3, 0.7])
    frame = pd.DataFrame({"group": group, "x": (rng.normal(size=1500) + 4 * (group == "a")).round(2)})
    training = STaSyTraining(steps=1500, batch=256, optimiser=Optimiser("adam", 5e-3), self_paced=SelfPaced(steps=300))
    recipe = STaSy("ve", network=STaSyNetwork((48, 48)), train=training, fine_tune=FineTuning(probes=None))
    seen = []
    sgm_jax.fit_table(frame, recipe=recipe, monitor=Monitor(report=seen.append)).save(tmp_path / "model")
    assert {"score", "fine-tune-1"} <= {progress.stage for progress in seen}

    model = sgm_jax.load(tmp_path / "model")
    rows = model.sample(2000, seed=0)
    assert (rows["group"] == "a").mean() == pytest.approx(0.3, abs=0.06)
    np.testing.assert_allclose(rows.groupby("group")["x"].agg(["mean", "std"]), [[4, 1], [0, 1]], atol=0.3)
    with pytest.raises(sgm_jax.InputError, match="stasy recipe can't impute; fit the fast recipe"):
        model.impute(frame)
