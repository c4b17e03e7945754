"""How the fast recipes train a network: until held-out loss stops falling, and then a finale on all the data."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.runtime.batches import subkey
from sgm_jax.runtime.devices import scaled_for_device, shared_out, threads_allowed
from sgm_jax.training import Clock, Learner, Monitor, Optimiser, Params, Progress, Stage, train

FINALE = 0.2
SAFE_PASSES = 20
"""Too few to learn rows by heart, so a fit that ends sooner needn't compile its validation."""
FEWEST_STEPS_APART = 5


class Pool(NamedTuple):
    """Row numbers, or windows."""

    members: Any
    """Those to train on come first. The finale draws on the rest as well."""
    training: Any
    """How many those are."""
    validation: Any
    owners: Any
    """How many the training members have between them."""


def pool_of(training: np.ndarray, rest: np.ndarray, held_out: np.ndarray, validated: int, owners: int) -> Pool:
    spread = np.linspace(0, len(held_out) - 1, min(validated, 100 * len(held_out))).round().astype(int)
    members = np.concatenate([training, rest]).astype(np.int32)
    return Pool(members, np.int32(len(training)), held_out[spread], np.int32(owners))


@dataclass(frozen=True, eq=False)
class Course:
    name: str
    init: Callable[[Array], Params]
    loss: Callable[[Params, Array, Any, Array, bool], Array]
    """(params, key, data, members, training)"""
    data: Any
    pool: Pool
    batch: int
    steps: int
    steps_per_pass: float
    """The steps in which each owner is seen about once."""
    settings: Any
    rate: float = 4e-3
    weight_decay: float = 0.1

    @property
    def optimiser(self) -> Optimiser:
        return Optimiser(rate=self.rate, weight_decay=self.weight_decay, ema=0.998)


def train_courses(courses: Sequence[Course], seconds: float | None, key: Array, monitor: Monitor) -> dict[str, Params]:
    """Side by side where that is allowed, each with all of the time, and otherwise in turn."""
    keys = {course.name: subkey(key, place) for place, course in enumerate(courses)}
    if not threads_allowed() or not courses:
        return {own.name: _train(own, seconds and seconds / len(courses), keys[own.name], monitor) for own in courses}
    stopping = Event()

    def report(progress: Progress) -> None:
        if stopping.is_set():
            raise CancelledError
        monitor.report(progress)

    with ThreadPoolExecutor(len(courses)) as pool:
        runs = {
            own.name: pool.submit(_train, own, seconds, keys[own.name], replace(monitor, report=report))
            for own in courses
        }
        try:
            for run in wait(runs.values(), return_when=FIRST_EXCEPTION).done:
                run.result()
        finally:
            stopping.set()
    return {name: run.result() for name, run in runs.items()}


def stage_of(course: Course, seconds: float | None = None) -> Stage[Learner]:
    """Its data is the course's data and pool."""
    safe_steps = SAFE_PASSES * course.steps_per_pass
    usual = min(500, -(-course.steps // 20))
    # A few owners are learned by heart in a few steps, so they are checked more often, though for no shorter a time.
    every = min(usual, max(FEWEST_STEPS_APART, usual // 8, round(safe_steps)))
    return Stage(
        course.name,
        course.steps,
        partial(_step, course),
        course.settings,
        partial(_held_out_loss, course) if len(course.pool.validation) else None,
        validate_every=every,
        validate_from=safe_steps,
        patience=4 * usual // every,
        steps_per_call=scaled_for_device(25),
        seconds=seconds,
        finale=FINALE,
    )


def _train(course: Course, seconds: float | None, key: Array, monitor: Monitor) -> Params:
    began = time.monotonic()
    learner = course.optimiser.start_from(course.init, subkey(key, 0))
    left = seconds and max(seconds - (time.monotonic() - began), seconds / 2)
    return train(stage_of(course, left), learner, (course.data, course.pool), key, monitor).average


def _step(course: Course, learner: Learner, key: Array, clock: Clock, both: tuple[Any, Pool]) -> tuple[Learner, Array]:
    (data, pool), (pick_key, key) = both, jax.random.split(key)
    picks = jax.random.randint(pick_key, (course.batch,), 0, jnp.where(clock.finale, len(pool.members), pool.training))
    members = shared_out(pool.members[picks])
    return course.optimiser.step(learner, lambda params: course.loss(params, key, data, members, True), clock)


def _held_out_loss(course: Course, learner: Learner, both: tuple[Any, Pool]) -> Array:
    return course.loss(learner.average, jax.random.key(0), both[0], shared_out(both[1].validation), False)
