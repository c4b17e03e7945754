"""The training loop that every model shares.

Step k draws its randomness from fold_in(key, k) and nothing else carries over but the state, so a run that
resumes from a checkpoint ends exactly where an uninterrupted one does.
"""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.compiling import compiled
from sgm_jax.errors import DivergedError
from sgm_jax.storage.atomic import write_text
from sgm_jax.storage.bundle import digest
from sgm_jax.training.checkpoints import load_checkpoint, save_checkpoint
from sgm_jax.training.optimiser import Clock

State = TypeVar("State")
Update = Callable[[State, Array, Clock, Any], tuple[State, Array]]
"""(state, key, clock, data) -> (state, loss)"""


@dataclass(frozen=True)
class Stage(Generic[State]):
    name: str
    steps: int
    update: Update[State]
    settings: Any = None
    """Whatever shapes `update`. A checkpoint is resumed only if this prints the same and the data is the same."""
    validate: Callable[[State, Any], Array] | None = None
    """The held-out loss. With it, the stage returns its best state and not its last."""
    validate_every: int = 500
    patience: int | None = None
    """Stop after this many validations in a row without a new best."""
    steps_per_call: int = 50
    seconds: float | None = None
    """A time limit. The clock's progress then follows whichever runs out first."""


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float
    """From 0 to 1."""
    loss: float | None = None


@dataclass(frozen=True)
class Monitor:
    """Where a run keeps its checkpoints and logs, and whom it tells of its progress. By default, nowhere and nobody."""

    folder: Path | None = None
    report: Callable[[Progress], None] = lambda progress: None
    checkpoint_seconds: float = 30.0


@dataclass
class _Record:
    step: int = 0
    seconds: float = 0.0
    done: float = 0.0
    best_loss: float | None = None
    since_best: int = 0
    log: list[dict[str, float]] = field(default_factory=list)


def train(stage: Stage[State], state: State, data: Any, key: Array, monitor: Monitor = Monitor()) -> State:
    """Runs the stage, or what is left of it. `data` is a tree of arrays that stays on the device."""
    if stage.steps == 0:
        return state
    record, best = _Record(), state
    folder = monitor.folder and monitor.folder / "checkpoints" / stage.name
    if folder:
        identity = digest([repr(stage.settings), stage.steps], [data, jax.random.key_data(key)])
        if found := load_checkpoint(folder, identity, (state, best)):
            record, (state, best) = _Record(**found[0]), found[1]
    data = jax.device_put(data)
    advance = compiled(_advance, static_argnames="update")
    validate = stage.validate and compiled(stage.validate)
    saved_at = time.monotonic()
    started_at = saved_at - record.seconds

    while record.done < 1:
        to_validation = stage.validate_every - record.step % stage.validate_every
        stop = min(record.step + min(stage.steps_per_call, to_validation), stage.steps)
        state, mean_loss = advance(stage.update, state, data, key, record.step, stop, stage.steps, record.done)
        loss = _require_finite(mean_loss, stage, stop, folder)
        record.step, record.seconds = stop, time.monotonic() - started_at
        record.done = min(1.0, max(stop / stage.steps, record.seconds / (stage.seconds or math.inf)))
        entry = {"step": stop, "seconds": round(record.seconds, 2), "loss": loss}

        if validate is None:
            best = state
        elif stop % stage.validate_every == 0 or record.done == 1:
            entry["held_out_loss"] = held_out = _require_finite(validate(state, data), stage, stop, folder)
            record.since_best += 1
            if record.best_loss is None or held_out < record.best_loss:
                best, record.best_loss, record.since_best = state, held_out, 0
            if record.since_best == stage.patience:
                record.done = 1.0

        record.log.append(entry)
        saving = record.done == 1 or time.monotonic() - saved_at >= monitor.checkpoint_seconds
        if saving:
            # The last update can break the weights after its own loss was computed.
            _require_finite(
                sum(float(np.sum(leaf)) for leaf in jax.tree.leaves(jax.device_get(state))), stage, stop, folder
            )
        if folder and saving:
            write_text(folder.parents[1] / f"{stage.name}.jsonl", "".join(json.dumps(row) + "\n" for row in record.log))
            save_checkpoint(folder, stop, identity, asdict(record), (state, best))
            saved_at = time.monotonic()
        monitor.report(Progress(stage.name, record.done, loss))
    return best


def _advance(
    update: Update[State], state: State, data: Any, key: Array, start: int, stop: int, steps: int, done: float
) -> tuple[State, Array]:
    """Steps start to stop, and their mean loss. The bounds are traced, so every call shares one compilation."""

    def body(step: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        clock = Clock(step, jnp.maximum(step / steps, done))
        state, loss = update(carry[0], jax.random.fold_in(key, step), clock, data)
        return state, carry[1] + loss

    state, total = jax.lax.fori_loop(start, stop, body, (state, jnp.zeros(())))
    return state, total / (stop - start)


def _require_finite(loss: Array | float, stage: Stage[State], step: int, folder: Path | None) -> float:
    if not math.isfinite(loss):
        kept = f"; the last good checkpoint is in {folder}" if folder and folder.exists() else ""
        raise DivergedError(f"{stage.name}: the loss was not finite by step {step}; try a lower learning rate{kept}")
    return float(loss)
