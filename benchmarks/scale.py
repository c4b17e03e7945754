"""Time and peak memory of the commands on CSV files, at two sizes a factor of ten apart.

Training gets 300 steps: its default budget doesn't grow with the rows, nor its memory with the steps.
"""

import made_up
from study import bars, in_own_process, start

import sgm_jax


def save(make, rows, file):
    sgm_jax.write(make(rows), file)


def fit(folder, make, rows, options):
    file = folder / "data.csv"
    in_own_process(save, make, rows, file)
    found = made_up.command(f"fit data.csv --out {make.__name__} --overwrite --steps 300 {options}", folder)
    file.unlink()
    return found


def sample(folder, rows):
    found = made_up.command(f"sample table --n {rows} --out rows.parquet --overwrite", folder)
    (folder / "rows.parquet").unlink()
    return found


def main():
    study = start(__doc__, quick=False)
    tasks = {
        "fit a table": (5_000_000, lambda rows: fit(study.folder, made_up.table, rows, "")),
        "fit a series": (10_000_000, lambda rows: fit(study.folder, made_up.series, rows, "--time time")),
        "sample a table": (10_000_000, lambda rows: sample(study.folder, rows)),
    }
    for task, (most, run) in tasks.items():
        for rows in (most // 10, most):
            study.measure({"task": task, "rows": rows}, run, rows)
    study.finish(lambda results, figure: bars(results, figure, "task", "rows", ["seconds", "peak GB"]))


if __name__ == "__main__":
    main()
