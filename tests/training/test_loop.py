import json
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sgm_jax import DivergedError, InputError
from sgm_jax.training import Monitor, Optimiser, Progress, Stage, train
from sgm_jax.training.progress import showing_progress

X = (
    np.random.default_rng(0).normal(size=(256, 4)).astype("f")
    * np.array([[1, 1, 0.3, 10]], "f")
    @ np.triu(np.ones((4, 4), "f"))
)
TRUTH = np.arange(8, dtype="f").reshape(4, 2) / 8
OPTIMISER, KEY = Optimiser(rate=0.05, warmup=5), jax.random.key(0)
START = OPTIMISER.start({"w": jnp.zeros((4, 2))})


def regress(learner, key, clock, x):
    rows = jax.random.choice(key, x, (64,))
    return OPTIMISER.step(learner, lambda params: jnp.mean((rows @ (params["w"] - TRUTH)) ** 2), clock)


STAGE = Stage("fit", 400, regress)


class Killed(BaseException):
    pass


def test_soap_solves_an_ill_conditioned_regression():
    np.testing.assert_allclose(train(STAGE, START, X, KEY).params["w"], TRUTH, atol=0.01)


def test_a_stopped_run_resumes_to_the_same_weights_and_log(tmp_path):
    def stop(progress):
        if progress.done > 0.4:
            raise Killed

    with pytest.raises(Killed):
        train(STAGE, START, X, KEY, Monitor(tmp_path, stop, checkpoint_seconds=0))
    seen = []
    resumed = train(STAGE, START, X, KEY, Monitor(tmp_path, seen.append))
    assert seen[0].done > 0.5
    chex.assert_trees_all_equal(resumed, train(STAGE, START, X, KEY))
    log = [json.loads(line) for line in (tmp_path / "fit.jsonl").read_text().splitlines()]
    assert [row["step"] for row in log] == list(range(50, 401, 50))


@pytest.mark.parametrize("moment", ["before the rename", "before the old one is removed"])
def test_a_kill_during_a_save_loses_nothing(tmp_path, monkeypatch, moment):
    rename = Path.replace

    def die(source, target):
        if Path(target).name == "000000150":
            if moment != "before the rename":
                rename(source, target)
            # A real kill runs no clean-up either.
            monkeypatch.setattr("shutil.rmtree", lambda *_, **__: None)
            raise Killed
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", die)
    with pytest.raises(Killed):
        train(STAGE, START, X, KEY, Monitor(tmp_path, checkpoint_seconds=0))
    monkeypatch.undo()
    chex.assert_trees_all_equal(train(STAGE, START, X, KEY, Monitor(tmp_path)), train(STAGE, START, X, KEY))
    assert [folder.name for folder in (tmp_path / "checkpoints/fit").iterdir()] == ["000000400"]


def test_a_checkpoint_from_other_data_or_settings_is_refused(tmp_path):
    train(STAGE, START, X, KEY, Monitor(tmp_path))
    for stage, data in [(STAGE, X + 1), (replace(STAGE, settings="other"), X)]:
        with pytest.raises(InputError, match="other data or settings"):
            train(stage, START, data, KEY, Monitor(tmp_path))


def test_a_non_finite_loss_stops_and_keeps_the_last_good_checkpoint(tmp_path):
    stage = Stage("count", 400, lambda total, key, clock, _: (total + 1, jnp.where(clock.step < 120, 1, jnp.nan)))
    with pytest.raises(DivergedError, match=r"not finite by step 150.*last good checkpoint"):
        train(stage, jnp.zeros(1), X, KEY, Monitor(tmp_path, checkpoint_seconds=0))
    assert [folder.name for folder in (tmp_path / "checkpoints/count").iterdir()] == ["000000100"]


def test_the_best_held_out_state_is_kept_and_patience_stops_early():
    seen = []
    stage = Stage(
        "count", 5000, lambda n, *_: (n + 1, n), None, lambda n, _: (n - 200) ** 2, validate_every=100, patience=2
    )
    assert train(stage, jnp.zeros(()), X, KEY, Monitor(report=seen.append)) == 200
    assert len(seen) == 8


def test_a_time_limit_still_ends_the_schedule():
    stage = Stage("clock", 10**9, lambda _, key, clock, data: (clock.progress, 0.0), seconds=1.0)
    assert train(stage, jnp.zeros(()), X, KEY) > 0.9


def test_progress_is_plain_lines_outside_a_terminal(capsys):
    with showing_progress(Monitor()) as monitor:
        train(STAGE, START, X, KEY, monitor)
    lines = capsys.readouterr().err.splitlines()
    assert lines[-1].startswith("fit 100%  loss") and "\x1b" not in "".join(lines)


def test_a_finale_goes_on_from_the_best_state_to_the_end_of_the_schedule():
    def update(state, key, clock, _):
        return jnp.array([state[0] + 1, state[1] + clock.cooldown, clock.progress]), 0.0

    stage = Stage("count", 5000, update, None, lambda state, _: (state[0] - 200) ** 2, 100, patience=2, cooldown=0.2)
    np.testing.assert_allclose(train(stage, jnp.zeros(3), X, KEY), [250, 50, 1], atol=0.02)


def test_a_notebook_gets_one_output_that_is_redrawn(monkeypatch):
    shown = []
    cell = SimpleNamespace(update=shown.append)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=lambda first, display_id: cell))
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    with showing_progress(Monitor()) as monitor:
        for done in (0.1, 0.2, 1.0):
            monitor.report(Progress("numbers", done))
    pages = [table._repr_mimebundle_(None, None)["text/html"] for table in shown]
    assert "10%" in pages[0] and "100%" in pages[-1]
