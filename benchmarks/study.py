"""What the benchmarks share: options, measurements that resume, and the table, JSON and plot that each one writes."""

import argparse
import json
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import sgm_jax
from sgm_jax.experiments.datasets import load_dataset, load_split
from sgm_jax.storage.atomic import write_text

MODELS = Path("runs", "models")


@dataclass(frozen=True)
class Study:
    folder: Path
    quick: bool
    only: str
    rows: list = field(default_factory=list)

    def measure(self, labels, function, *arguments):
        """Adds the rows that function(*arguments) gives, or that it gave in an earlier run."""
        name = "-".join(map(str, labels.values())).replace(" ", "_")
        file = self.folder / "measured" / f"{name}.json"
        if not file.exists() and fnmatch(name, self.only):
            print(f"measuring {name}", file=sys.stderr)
            write_text(file, json.dumps(function(*arguments), default=float))
        if file.exists():
            found = json.loads(file.read_text(encoding="utf-8"))
            self.rows.extend(labels | row for row in (found if isinstance(found, list) else [found]))

    def finish(self, plot):
        """`plot` draws the results' frame on a figure."""
        if not self.rows:
            sys.exit(f"no measurement is named like {self.only}")
        results, figure = pd.DataFrame(self.rows), Figure((10, 4), layout="constrained")
        table = results.to_string(index=False, na_rep="", float_format="{:.4g}".format)
        write_text(self.folder / "table.txt", table + "\n")
        write_text(self.folder / "results.json", results.to_json(orient="records", indent=1))
        plot(results, figure)
        figure.savefig(self.folder / "plot.png", dpi=110)
        print(table)


def start(description, quick=True):
    """The study that the command line asks for. `quick` says whether it has a quick form."""
    parser = argparse.ArgumentParser(description=description)
    parser.set_defaults(quick=False)
    if quick:
        parser.add_argument("--quick", action="store_true", help="a brief trial on small data, with no download")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="measure only the entries named like this")
    parser.add_argument("--out", type=Path, help="the results' folder; an unfinished study in it is resumed")
    options = parser.parse_args()
    folder = options.out or Path("runs", Path(sys.argv[0]).stem)
    return Study(folder / "quick" if options.quick else folder, options.quick, options.only)


def kept_model(name, fit):
    """Several studies ask their questions of the same models."""
    if not (MODELS / name).exists():
        fit().save(MODELS / name)
    return sgm_jax.load(MODELS / name)


def default_table_model(name):
    return kept_model(name, lambda: sgm_jax.fit_table(load_split(name)[0]))


def default_series_model(name):
    return kept_model(name, lambda: sgm_jax.fit_series(load_dataset(name)))


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def in_own_process(function, *arguments):
    """So that nothing is already compiled, and the peak memory is of this call alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def gigabytes(usage):
    """The peak resident memory."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def bars(results, figure, groups, series, values):
    """A panel for each of the `values`, with a bar for each of the `series` in each of the `groups`."""
    values = [value for value in values if value in results]
    for axes, value in zip(figure.subplots(1, len(values), squeeze=False)[0], values, strict=True):
        table = results.pivot_table(value, groups, series, sort=False)
        table.plot.bar(ax=axes, title=value, xlabel="", rot=20, legend=value == values[0])
