"""The training loop that every model shares.

Step k draws its randomness from fold_in(key, k) and nothing else carries over but the state, so a run that
resumes from a checkpoint ends exactly where an uninterrupted one does.
"""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from annotated_types import Ge, Lt
from jax import Array
from pydantic import AllowInfNan, NonNegativeInt, PositiveInt

from sgm_jax.errors import DivergedError
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import agreed, is_first_host, replicated
from sgm_jax.runtime.settings import Checked
from sgm_jax.storage.atomic import write_text
from sgm_jax.storage.bundle import digest
from sgm_jax.training.checkpoints import load_checkpoint, save_checkpoint
from sgm_jax.training.optimiser import Clock

State = TypeVar("State")
Update = Callable[[State, Array, Clock, Any], tuple[State, Array]]
"""(state, key, clock, data) -> (state, loss)"""
Limit = Annotated[float, Ge(0), AllowInfNan()]


@dataclass(frozen=True)
class Stage(Checked, Generic[State]):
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
    finale: Annotated[float, Ge(0), Lt(1)] = 0.0
    """The share of the steps that carry on from the best state, with no validation, to the end of the schedule."""


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float
    """From 0 to 1."""
    loss: float | None = None


@dataclass(frozen=True)
class Monitor(Checked):
    """Where a run keeps its checkpoints and logs, and whom it tells of its progress. By default, nowhere and nobody."""

    folder: Path | None = None
    report: Callable[[Progress], None] = lambda progress: None
    checkpoint_seconds: Limit = 30.0

    def within(self, start: float, stop: float) -> "Monitor":
        """For the part of a longer job that lies between these shares of it."""
        return replace(self, report=lambda own: self.report(replace(own, done=start + (stop - start) * own.done)))


@dataclass
class _Record:
    step: int = 0
    seconds: float = 0.0
    done: float = 0.0
    leg: tuple[int, int, float, float] = (0, 0, 0.0, 0.0)
    """The first step and the length of the present leg, and `done` and `seconds` at its start."""
    finale: bool = False
    best: tuple[float, int, float] | None = None
    """The lowest held-out loss, with the step and `done` at which it came."""
    since_best: int = 0
    log: list[dict[str, float]] = field(default_factory=list)


def train(stage: Stage[State], state: State, data: Any, key: Array, monitor: Monitor = Monitor()) -> State:
    """Runs the stage, or what is left of it. `data` is a tree of arrays that stays on the device."""
    if stage.steps == 0:
        return state
    record, best = _Record(leg=(0, stage.steps, 0.0, 0.0)), state
    folder = monitor.folder and monitor.folder / "checkpoints" / stage.name
    if folder:
        identity = digest([repr(stage.settings), stage.steps], [data, jax.random.key_data(key)])
        if found := load_checkpoint(folder, identity, (state, best)):
            record, (state, best) = _Record(**found[0]), found[1]
    state, best, data = replicated((state, best, data))
    advance = compiled(advance_steps, static_argnames="update")
    validate = stage.validate and compiled(stage.validate)
    started_at, saved_at = time.monotonic() - record.seconds, record.seconds

    while record.done < 1:
        first, length, done_then, seconds_then = record.leg
        to_validation = stage.validate_every - record.step % stage.validate_every
        stop = min(record.step + min(stage.steps_per_call, to_validation), first + length)
        clock, pace = Clock(record.step, record.done, record.finale), (1 - done_then) / length
        state, mean_loss = advance(stage.update, state, data, key, clock, stop, pace)
        loss = _require_finite(mean_loss, stage, stop, folder)
        record.step, record.seconds = stop, float(agreed(time.monotonic() - started_at))
        if not record.log:
            # The first call went on compiling, which counts against the limit but not towards the schedule.
            record.leg = first, length, done_then, (seconds_then := record.seconds)
        left = (stage.seconds or math.inf) - seconds_then
        by_time = (record.seconds - seconds_then) / left if left > 0 else 1
        record.done = 1 - (1 - done_then) * max(0.0, 1 - max((stop - first) / length, by_time))
        entry = {"step": stop, "seconds": round(record.seconds, 2), "loss": loss}

        searched = record.done >= 1 - stage.finale
        if validate is None or record.finale or stop < stage.validate_from:
            best = state
        elif stop % stage.validate_every == 0 or searched:
            entry["held_out_loss"] = held_out = _require_finite(validate(state, data), stage, stop, folder)
            record.since_best += 1
            if record.best is None or held_out < record.best[0]:
                best, record.best, record.since_best = state, (held_out, stop, record.done), 0
            if searched or record.since_best == stage.patience:
                state, record = best, _after_search(stage, record)

        record.log.append(entry)
        saving = record.done == 1 or record.seconds - saved_at >= monitor.checkpoint_seconds
        if saving:
            # The last update can break the weights after its own loss was computed.
            total = sum(float(np.sum(leaf)) for leaf in jax.tree.leaves(jax.device_get(state)))
            _require_finite(total, stage, stop, folder)
            saved_at = record.seconds
        if folder and saving:
            if is_first_host():
                log = "".join(json.dumps(row) + "\n" for row in record.log)
                write_text(folder.parents[1] / f"{stage.name}.jsonl", log)
            save_checkpoint(folder, stop, identity, asdict(record), (state, best))
        monitor.report(Progress(stage.name, record.done, loss))
    return best


def _after_search(stage: Stage[State], record: _Record) -> _Record:
    assert record.best
    _, step, done = record.best
    length = round(step * stage.finale / (1 - stage.finale))
    if length == 0:
        return replace(record, done=1.0)
    done = min(done, 1 - stage.finale)
    return replace(record, done=done, leg=(record.step, length, done, record.seconds), finale=True)


def advance_steps(
    update: Update[State], state: State, data: Any, key: Array, clock: Clock, stop: int, pace: float
) -> tuple[State, Array]:
    """The steps up to `stop`, and their mean loss. The bounds are traced, so every call shares one compilation."""

    def body(step: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        now = Clock(step, jnp.minimum(clock.progress + pace * (step - clock.step), 1), clock.finale)
        state, loss = update(carry[0], jax.random.fold_in(key, step), now, data)
        return state, carry[1] + loss

    state, total = jax.lax.fori_loop(clock.step, stop, body, (state, jnp.zeros(())))
    return state, total / (stop - clock.step)


def _require_finite(loss: Array | float, stage: Stage[State], step: int, folder: Path | None) -> float:
    if not math.isfinite(loss):
        kept = f"; the last good checkpoint is in {folder}" if folder and folder.exists() else ""
        raise DivergedError(f"{stage.name}: the loss was not finite by step {step}; try a lower learning rate{kept}")
    return float(loss)
