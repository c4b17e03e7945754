"""The training loop that every model shares.

Step k draws its randomness from fold_in(key, k) and nothing else carries over but the state, so a run that
resumes from a checkpoint ends exactly where an uninterrupted one does.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from annotated_types import Ge, Lt
from jax import Array
from pydantic import AllowInfNan, NonNegativeInt, PositiveInt

from sgm_jax.errors import DivergedError
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import agreed, replicated
from sgm_jax.runtime.settings import Checked
from sgm_jax.storage.bundle import digest
from sgm_jax.training.checkpoints import load_checkpoint, save_checkpoint
from sgm_jax.training.monitor import Limit, Monitor, Progress
from sgm_jax.training.optimiser import Clock
from sgm_jax.training.schedule import Phase, Run

FEW_STEPS = 400
"""Optimising the code doubles its speed, but takes longer than this many steps do."""

type Update[State] = Callable[[State, Array, Clock, Any], tuple[State, Array]]
"""(state, key, clock, data) -> (state, loss)"""


@dataclass(frozen=True)
class Stage[State](Checked):
    name: str
    steps: NonNegativeInt
    update: Update[State]
    settings: Any = None
    """Whatever shapes `update`. A checkpoint is resumed only if this prints the same and the data is the same."""
    validate: Callable[[State, Any], Array] | None = None
    """The held-out loss. With it, the stage returns its best state and not its last."""
    validate_every: PositiveInt = 500
    validate_from: Limit = 0
    """Before this step, the last state is taken for the best."""
    patience: int | None = None
    """Stop after this many validations in a row without a new best."""
    steps_per_call: PositiveInt = 50
    seconds: Annotated[float, AllowInfNan()] | None = None
    """A time limit. The clock's progress then follows whichever runs out first."""
    cooldown: Annotated[float, Ge(0), Lt(1)] = 0.0
    """The share of the steps that carry on from the best state, with no validation, to the end of the schedule."""


def train[State](stage: Stage[State], state: State, data: Any, key: Array, monitor: Monitor = Monitor()) -> State:
    """Runs the stage, or what is left of it. `data` is a tree of arrays that stays on the device."""
    if stage.steps == 0:
        return state
    run, best = Run(Phase(0, stage.steps)), state
    folder = monitor.folder and monitor.folder / "checkpoints" / stage.name
    if folder:
        identity = digest([repr(stage.settings), stage.steps], [data, jax.random.key_data(key)])
        if checkpoint := load_checkpoint(folder, identity, (state, best)):
            run, (state, best) = checkpoint
    state, best, data = replicated((state, best, data))
    advance = compiled(advance_steps, optimised=stage.steps > FEW_STEPS, static_argnames="update")
    validate = stage.validate and compiled(stage.validate, optimised=False)
    started_at, saved_at = time.monotonic() - run.seconds, run.seconds

    while run.done < 1:
        to_validation = stage.validate_every - run.step % stage.validate_every
        stop = min(run.step + stage.steps_per_call, run.step + to_validation, run.phase.last_step)
        clock = Clock(run.step, run.done, run.phase.cooldown)
        state, mean_loss = advance(stage.update, state, data, key, clock, stop, run.phase.done_per_step)
        loss = _require_finite(mean_loss, stage, stop, folder)
        run.advance_to(stop, float(agreed(time.monotonic() - started_at)), stage.seconds)
        entry = {"step": stop, "seconds": round(run.seconds, 2), "loss": loss}
        run.log.append(entry)

        search_is_over = run.done >= 1 - stage.cooldown
        if validate is None or run.phase.cooldown or stop < stage.validate_from:
            best = state
        elif stop % stage.validate_every == 0 or search_is_over:
            entry["held_out_loss"] = _require_finite(validate(state, data), stage, stop, folder)
            if run.improves(entry["held_out_loss"]):
                best = state
            if search_is_over or run.validations_since_best == stage.patience:
                state = best
                run.cool_down(stage.cooldown)

        if run.done == 1 or run.seconds - saved_at >= monitor.checkpoint_seconds:
            # The last update can break the weights after its own loss was computed.
            total = sum(float(np.sum(leaf)) for leaf in jax.tree.leaves(jax.device_get(state)))
            _require_finite(total, stage, stop, folder)
            saved_at = run.seconds
            if folder:
                save_checkpoint(folder, run, identity, (state, best))
        monitor.report(Progress(stage.name, run.done, loss))
    return best


def advance_steps[State](
    update: Update[State], state: State, data: Any, key: Array, clock: Clock, stop: int, done_per_step: float
) -> tuple[State, Array]:
    """The steps up to `stop`, and their mean loss. The bounds are traced, so every call shares one compilation."""

    def body(step: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, total = carry
        progress = jnp.minimum(clock.progress + done_per_step * (step - clock.step), 1)
        state, loss = update(state, jax.random.fold_in(key, step), Clock(step, progress, clock.cooldown), data)
        return state, total + loss

    state, total = jax.lax.fori_loop(clock.step, stop, body, (state, jnp.zeros(())))
    return state, total / (stop - clock.step)


def _require_finite[State](loss: Array | float, stage: Stage[State], step: int, folder: Path | None) -> float:
    if not math.isfinite(loss):
        kept = f"; the last good checkpoint is in {folder}" if folder and folder.exists() else ""
        raise DivergedError(f"{stage.name}: the loss was not finite by step {step}; try a lower learning rate{kept}")
    return float(loss)
