"""python -m sgm_jax.main --config=configs/air.py [--workdir=runs/air] [--config.train.steps=2000]"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from sgm_jax.cli.shell import Parser, exit_status, use_compilation_cache
lazy from sgm_jax.experiments.config import load_config, parse_spec
lazy from sgm_jax.experiments.run import run_experiment
lazy from sgm_jax.training import Monitor
lazy from sgm_jax.training.progress import showing_progress

OVERRIDE = "--config."


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog="python -m sgm_jax.main",
        description="Trains, samples, scores and plots one experiment. The same command resumes an unfinished run.",
        epilog="Any setting can be changed, as in --config.train.steps=2000.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", required=True, help="a file or a shipped config's name, with an optional :variant")
    parser.add_argument(
        "--workdir", type=Path, help="the folder for the results (default: runs/ and the config's name)"
    )
    parser.add_argument("--print-config", action="store_true", help="show every setting and stop")
    options, rest = parser.parse_known_args(arguments)
    overrides, words = {}, iter(rest)
    for word in words:
        if not word.startswith(OVERRIDE):
            parser.error(f"unknown argument {word}")
        key, equals, value = word.removeprefix(OVERRIDE).partition("=")
        overrides[key] = value if equals else next(words, "")
    return exit_status(lambda: _run(options, overrides))


def _run(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    experiment = load_config(options.config, overrides)
    if options.print_config:
        print(json.dumps(experiment.settings(), indent=1))
        return

    file, variant = parse_spec(options.config)
    workdir = options.workdir or Path("runs", file.stem if variant == "plain" else f"{file.stem}-{variant}")
    use_compilation_cache()
    with showing_progress(Monitor()) as monitor:
        scores = run_experiment(experiment, workdir, monitor.report)
    for name, value in scores.items():
        if not name.endswith("_std"):
            spread = f" ± {scores[f'{name}_std']:.3f}" if f"{name}_std" in scores else ""
            print(f"{name:<20}{value:.3f}{spread}")
    print(f"The model, samples.csv and samples.png are in {workdir}")


if __name__ == "__main__":
    sys.exit(main())
