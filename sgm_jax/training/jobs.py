"""How the fast recipes train a network: until its held-out loss stops falling, and then a cooldown on all the data."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import jax
from jax import Array

from sgm_jax.runtime.arrays import Params
from sgm_jax.runtime.batches import ceil_div
from sgm_jax.runtime.devices import scaled_for_device, shared_out, threads_allowed
from sgm_jax.runtime.keys import subkey
from sgm_jax.training.loop import Stage, train
from sgm_jax.training.monitor import Monitor, Progress
from sgm_jax.training.optimiser import Clock, Learner, Optimiser
from sgm_jax.training.splits import Split

SAFE_PASSES = 20
"""Too few to learn rows by heart, so a fit that ends sooner needn't compile its validation."""
VALIDATIONS, PATIENCE = 20, 4
"""In a whole run, and in a row without a new best."""
FEWEST_STEPS_APART, MOST_STEPS_APART = 5, 500
STEPS_PER_CALL = 25

Loss = Callable[[Params, Array, Any, Array, bool], Array]
"""(params, key, data, a batch of the split's examples, whether it is for training)"""


class Job(NamedTuple):
    """What `train` takes, but with the state still to be made, so that several can start side by side."""

    stage: Stage[Learner]
    start: Callable[[Array], Learner]
    data: tuple[Any, Split]


def minibatch_job(
    name: str,
    init: Callable[[Array], Params],
    loss: Loss,
    data: Any,
    split: Split,
    *,
    optimiser: Optimiser,
    steps: int,
    batch: int,
    rows_per_batch: int,
    cooldown: float,
    settings: Any,
) -> Job:
    def update(learner: Learner, key: Array, clock: Clock, both: tuple[Any, Split]) -> tuple[Learner, Array]:
        data, split = both
        batch_key, loss_key = jax.random.split(key)
        examples = split.draw(batch_key, batch, from_all=clock.cooldown)
        return optimiser.step(learner, lambda params: loss(params, loss_key, data, examples, True), clock)

    def held_out_loss(learner: Learner, both: tuple[Any, Split]) -> Array:
        data, split = both
        return loss(learner.average, jax.random.key(0), data, shared_out(split.validation), False)

    safe_steps = SAFE_PASSES * split.owners / rows_per_batch
    usual_interval = min(MOST_STEPS_APART, ceil_div(steps, VALIDATIONS))
    # A few owners are learned by heart in a few steps, so they are checked more often, though for no shorter a time.
    interval = min(usual_interval, max(FEWEST_STEPS_APART, usual_interval // 8, round(safe_steps)))
    stage = Stage(
        name,
        steps,
        update,
        settings,
        held_out_loss if len(split.validation) else None,
        validate_every=interval,
        validate_from=safe_steps,
        patience=PATIENCE * usual_interval // interval,
        steps_per_call=scaled_for_device(STEPS_PER_CALL),
        cooldown=cooldown,
    )
    return Job(stage, partial(optimiser.start_from, init), (data, split))


def train_jobs(jobs: Mapping[Any, Job], seconds: float | None, key: Array, monitor: Monitor) -> dict[Any, Params]:
    """Each job's averaged weights. They run side by side where that is allowed, each with all of the time."""
    keys = {name: subkey(key, place) for place, name in enumerate(jobs)}
    if not threads_allowed() or not jobs:
        return {name: _run(job, seconds and seconds / len(jobs), keys[name], monitor) for name, job in jobs.items()}
    stopping = Event()

    def report(progress: Progress) -> None:
        if stopping.is_set():
            raise CancelledError
        monitor.report(progress)

    with ThreadPoolExecutor(len(jobs)) as threads:
        stoppable = replace(monitor, report=report)
        runs = {name: threads.submit(_run, job, seconds, keys[name], stoppable) for name, job in jobs.items()}
        try:
            for run in wait(runs.values(), return_when=FIRST_EXCEPTION).done:
                run.result()
        finally:
            stopping.set()
    return {name: run.result() for name, run in runs.items()}


def _run(job: Job, seconds: float | None, key: Array, monitor: Monitor) -> Params:
    began = time.monotonic()
    learner = job.start(subkey(key, 0))
    seconds_left = seconds and max(seconds - (time.monotonic() - began), seconds / 2)
    return train(replace(job.stage, seconds=seconds_left), learner, job.data, key, monitor).average
