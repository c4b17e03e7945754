"""Detection of Adult rows given the rarer income class, beside that of as many unconditional rows."""

import numpy as np
from study import bars, default_table_model, start

from sgm_jax.evaluation.comparison import compare
from sgm_jax.evaluation.copying import copying
from sgm_jax.evaluation.table_scores import detection
from sgm_jax.experiments.datasets import load_split

RARE, SEEDS = {"income": ">50K"}, 3


def run(given):
    model, (training, held_out) = default_table_model("adult"), load_split("adult")
    rare, unseen = (frame[frame["income"] == RARE["income"]] for frame in (training, held_out))
    real, unseen = (rare, unseen) if given else (training.head(len(rare)), held_out.head(len(unseen)))
    points = [
        compare([real, model.sample(len(real), seed=seed, given=given), unseen]).points() for seed in range(SEEDS)
    ]
    return {"detection": np.mean([detection(*own[:2]) for own in points]), "copied": copying(*points[0])["copied"]}


def main():
    study = start(__doc__, quick=False)
    for rows, given in {"given": RARE, "unconditional": None}.items():
        study.measure({"data": "adult", "rows": rows}, run, given)
    study.finish(lambda results, figure: bars(results, figure, "data", "rows", ["detection"]))


if __name__ == "__main__":
    main()
