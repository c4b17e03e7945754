"""The default recipes' matmul FLOPs a second, in training and in sampling, as a share of this machine's matmul rate."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxprs_in_params
from study import bars, default_series_model, default_table_model, start, timed

from sgm_jax.experiments.datasets import load_dataset, load_split
from sgm_jax.series.fast.fitting import series_jobs, untrained_model
from sgm_jax.series.fit import plan_series
from sgm_jax.tables.fast.fitting import table_jobs
from sgm_jax.tables.fit import plan_table
from sgm_jax.training import Clock, Monitor, train

TABLES, SERIES = ("adult", "default"), ("etth",)
SECONDS, ROWS, KEY = 5, 100_000, jax.random.key(0)


def matmul_rate():
    square, multiply = jnp.ones((2048, 2048)), jax.jit(jnp.matmul)
    return 2 * 2048**3 / min(timed(lambda: multiply(square, square).block_until_ready())[1] for _ in range(8))


def flops(function, *arguments):
    """Of matmuls alone. A choice counts as its cheapest branch, which leaves out the optimiser's occasional work."""

    def of(equation):
        if equation.primitive.name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            return 2 * equation.outvars[0].aval.size * math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
        inner = [sum(map(of, jaxpr.eqns)) for jaxpr in jaxprs_in_params(equation.params)]
        return min(inner) if equation.primitive.name == "cond" else sum(inner) * equation.params.get("length", 1)

    return sum(map(of, jax.make_jaxpr(function)(*arguments).eqns))


def jobs_of(name):
    if name in TABLES:
        plan = plan_table(load_split(name)[0])
        codec, values, owners = plan.encoded.codec, plan.encoded.values, plan.encoded.owners
        *_, jobs = table_jobs(plan.recipe, codec, codec.tokenise(values), owners, np.random.default_rng(0))
        return list(jobs.values())
    plan = plan_series(load_dataset(name))
    jobs = series_jobs(untrained_model(plan.recipe, plan.data), plan.data)
    return [jobs.recursion, *jobs.first_row.values()]


def training(name):
    """All the networks side by side, as in a fit, over the seconds in which all have been compiled and none is done."""
    jobs, reports = jobs_of(name), {}

    def run(job):
        def report(progress):
            reports.setdefault(job.stage.name, []).append(time.perf_counter())
            if len(reports) == len(jobs) and time.perf_counter() > max(map(min, reports.values())) + SECONDS:
                raise StopIteration

        stage, learner, data = job.stage, job.start(KEY), jax.device_put(job.data)
        cost = flops(stage.update, learner, KEY, Clock(0, 0.0), data)
        with suppress(StopIteration):
            train(replace(stage, steps=10**9, validate=None), learner, data, KEY, Monitor(report=report))
        return cost, stage.steps_per_call

    with ThreadPoolExecutor(len(jobs)) as pool:
        costs = list(pool.map(run, jobs))
    began, total = max(map(min, reports.values())), 0
    for job, (cost, steps) in zip(jobs, costs, strict=True):
        calls = np.diff(
            np.interp([began, began + SECONDS], reports[job.stage.name], range(len(reports[job.stage.name])))
        )
        total += cost * steps * calls.item()
    return {"MFLOP a step or row": sum(cost for cost, _ in costs) / 1e6, "GFLOP/s": total / SECONDS / 1e9}


def sampling(name):
    """The whole of `sample`, with the decoding into a data frame."""
    if name in TABLES:
        model = default_table_model(name)
        rows, weights, context, encoder, count = model.rows.model, model.weights, 0, 0, ROWS
    else:
        model = default_series_model(name)
        recursion, weights = model.recursion, model.weights["recursion"]
        rows, context, count = recursion.row_model, recursion.context_size, ROWS // 24
        encoder = 2 * sum(leaf.size for leaf in jax.tree.leaves(weights["history"]))
        reader = weights["channels"]["params"]
        encoder += 2 * (reader["heads"].size + len(reader["heads"]) * reader["shared"]["kernel"].size)
    cost = encoder + flops(partial(rows.sample, weights, model.config.sampler), KEY, jnp.zeros((512, context))) / 512
    model.sample(count // 10)
    frame, seconds = timed(model.sample, count)
    return {"MFLOP a step or row": cost / 1e6, "GFLOP/s": cost * len(frame) / seconds / 1e9}


def with_share(measure, name):
    found, rate = measure(name), matmul_rate() / 1e9
    return found | {"matmul GFLOP/s": rate, "share": found["GFLOP/s"] / rate}


def main():
    study = start(__doc__, quick=False)
    for measure in (training, sampling):
        for name in (*TABLES, *SERIES):
            study.measure({"phase": measure.__name__, "data": name}, with_share, measure, name)
    study.finish(lambda results, figure: bars(results, figure, "data", "phase", ["share"]))


if __name__ == "__main__":
    main()
