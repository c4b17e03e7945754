"""The seconds that 1,000 windows take: the fast recipe against TSGM's published sampler, once compiled.

    python benchmarks/sampling_speed.py DATA_SET FAST_MODEL

The published sampler would take hours, so a few of its 1,000 equal steps are timed and scaled. Its cost doesn't depend
on its weights, so they are left untrained.
"""

import argparse
import time
from dataclasses import replace

import sgm_jax
from sgm_jax.data.datasets import load_dataset
from sgm_jax.experiments import load_config

WINDOWS, TIMED_WINDOWS, TIMED_STEPS = 1000, 256, 3


def seconds(function):
    function()
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_set")
    parser.add_argument("fast_model")
    options = parser.parse_args()
    fast, paper = sgm_jax.load(options.fast_model), load_config(f"{options.data_set}:paper").recipe
    untrained = replace(paper.train, pretrain_steps=1, steps=1, batch=1, held_out=0, use_alt=False)
    brief = replace(paper, train=untrained, sampler=replace(paper.sampler, steps=TIMED_STEPS))
    slow = sgm_jax.fit_series(load_dataset(options.data_set), recipe=brief)
    scale = WINDOWS / TIMED_WINDOWS * paper.sampler.steps / TIMED_STEPS * paper.window / 4
    published = scale * seconds(lambda: slow.sample(TIMED_WINDOWS, length=4))
    ours = seconds(lambda: fast.sample(WINDOWS))
    print(f"published {published:,.0f} s, fast {ours:.2f} s: {published / ours:,.0f} times faster")


if __name__ == "__main__":
    main()
