"""The seconds that 1,000 windows take, once compiled: the fast recipe against TSGM's published sampler.

The published sampler would take an hour, so a few of its 1,000 equal steps are timed and scaled. Its cost doesn't
depend on its weights, so they are left untrained.
"""

from dataclasses import replace

from study import bars, default_series_model, start, timed

import sgm_jax
from sgm_jax.experiments import load_config
from sgm_jax.experiments.datasets import load_dataset

WINDOWS, TIMED_WINDOWS, TIMED_STEPS, TIMED_LENGTH = 1000, 256, 3, 4


def second_call(function, *arguments, **options):
    return [timed(function, *arguments, **options)[1] for _ in range(2)][1]


def published(name):
    paper = load_config(f"{name}:paper").recipe
    untrained = replace(paper.train, pretrain_steps=1, steps=1, batch=1, held_out=0, use_alt=False)
    brief = replace(paper, train=untrained, sampler=replace(paper.sampler, steps=TIMED_STEPS))
    model = sgm_jax.fit_series(load_dataset(name), recipe=brief)
    scale = WINDOWS / TIMED_WINDOWS * paper.sampler.steps / TIMED_STEPS * paper.window / TIMED_LENGTH
    return {"seconds": scale * second_call(model.sample, TIMED_WINDOWS, length=TIMED_LENGTH)}


def fast(name):
    return {"seconds": second_call(default_series_model(name).sample, WINDOWS)}


def main():
    study = start(__doc__, quick=False)
    for name in ("stocks", "energy"):
        for sampler in (published, fast):
            study.measure({"data": name, "sampler": sampler.__name__}, sampler, name)
    study.finish(lambda results, figure: bars(results, figure, "data", "sampler", ["seconds"]))


if __name__ == "__main__":
    main()
