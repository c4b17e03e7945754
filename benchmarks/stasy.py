"""STaSy's ablation: naive training, then with self-paced learning, then with fine-tuning as well."""

from dataclasses import replace

from sklearn.datasets import load_wine
from study import bars, start, timed

import sgm_jax
from sgm_jax.cli.shell import use_compilation_cache
from sgm_jax.diffusion import Sampler
from sgm_jax.experiments.datasets import load_split
from sgm_jax.tables import FineTuning, STaSy, STaSyNetwork, STaSyTraining
from sgm_jax.training import SelfPaced

STEPS = 3000
SCORES = "f1", "auroc", "coverage", "detection", "copied"


def variants(full):
    untuned = replace(full, fine_tune=FineTuning(epochs=0))
    naive = replace(untuned, train=replace(full.train, self_paced=SelfPaced(alpha=1)))
    return {"naive": naive, "self-paced": untuned, "fine-tuned": full}


def run(training, held_out, recipe):
    model, seconds = timed(sgm_jax.fit_table, training, recipe=recipe)
    scores = sgm_jax.evaluate(training, model.sample(len(training), seed=0), held_out).scores
    return {name: scores[name] for name in SCORES} | {"fit seconds": seconds}


def main():
    study = start(__doc__)
    use_compilation_cache()
    if study.quick:
        wine = load_wine(as_frame=True).frame.iloc[:, -4:].assign(target=lambda frame: frame["target"] == 1)
        trial = STaSy(network=STaSyNetwork((8,)), train=STaSyTraining(20, 16), sampler=Sampler("dpm", 2))
        study.measure({"data": "wine", "variant": "naive"}, run, wine[::2], wine[1::2], variants(trial)["naive"])
    for name in [] if study.quick else ["default", "shoppers", "magic"]:
        for variant, recipe in variants(STaSy(train=STaSyTraining(steps=STEPS))).items():
            study.measure({"data": name, "variant": variant}, run, *load_split(name), recipe)
    study.finish(lambda results, figure: bars(results, figure, "data", "variant", SCORES[:4]))


if __name__ == "__main__":
    main()
