"""The seconds that every public call and command takes, the first time and the second, on 1,000 rows and on a million.

A fit gets 1,000 steps. Where a call's cost is plainly in proportion to its rows and takes minutes, a share of the
million is timed and scaled.
"""

from pathlib import Path

import made_up
import numpy as np
from study import bars, in_own_process, start, timed

import sgm_jax

SMALL, LARGE, TIMED_ROWS = 1000, 1_000_000, 20_000


def with_gaps(frame, columns):
    hidden = np.random.default_rng(0).random(frame.shape) < 0.1 * frame.columns.isin(columns)
    return frame.mask(hidden)


def python_calls(kind, rows, folder):
    """Cold is the first call in a fresh process. A million rows leave too little to compile for a second to differ."""
    found = []

    def call(name, function, *arguments, scale=1, **options):
        result, cold = timed(function, *arguments, **options)
        warm = timed(function, *arguments, **options)[1] if rows == SMALL else np.nan
        found.append({"call": name, "cold": cold * scale, "warm": warm * scale})
        return result

    frame, series = getattr(made_up, kind)(rows), {"time": "time"} if kind == "series" else {}
    call("write", sgm_jax.write, frame, folder / f"{kind}.csv")
    call("read", sgm_jax.read, folder / f"{kind}.csv")
    model = call("fit", sgm_jax.fit_series if series else sgm_jax.fit_table, frame, steps=1000, **series)
    call("save", model.save, folder / kind, overwrite=True)
    model = call("load", sgm_jax.load, folder / kind)
    synthetic = call("sample", model.sample, rows // 24 if series else rows)
    some, gappy = frame.head(TIMED_ROWS), with_gaps(frame.head(TIMED_ROWS), ["amount_0", "group_3", "level"])
    if rows == LARGE:  # so that compiling isn't scaled up too
        model.log_prob(some.head(2)), model.impute(gappy.head(100))
    call("log_prob", model.log_prob, some, scale=rows / len(some))
    call("impute", model.impute, gappy, scale=rows / len(some))
    if series:
        call("forecast", model.forecast, frame, horizon=24)
    report = call("evaluate", sgm_jax.evaluate, frame, synthetic, **series)
    call("to_html", report.to_html, folder / "report.html")
    sgm_jax.write(gappy.head(SMALL), folder / f"{kind}-gaps.csv")
    return found


def commands(kind, folder):
    """Cold is with an empty compilation cache."""
    series, out = "--time time" * (kind == "series"), "--out out.csv --overwrite"
    lines = [
        f"inspect {kind}.csv {series}",
        f"fit {kind}.csv {series} --steps 1000 --out {kind} --overwrite",
        f"sample {kind} --n {SMALL // 24 if series else SMALL} --out synthetic.csv --overwrite",
        f"impute {kind} {kind}-gaps.csv {out}",
        f"log-prob {kind} {kind}.csv {out}",
        *[f"forecast {kind} {kind}.csv --horizon 24 {out}"] * bool(series),
        f"report {kind}.csv synthetic.csv {series} --out report.html --overwrite",
    ]
    return [
        {"call": f"sgm-jax {line.split()[0]}"}
        | {run: made_up.command(line, folder)["seconds"] for run in ("cold", "warm")}
        for line in lines
    ]


def main():
    study = start(__doc__, quick=False)
    for kind in ("table", "series"):
        for rows in (SMALL, LARGE):
            folder = Path(study.folder, str(rows))
            study.measure(
                {"data": kind, "rows": rows, "by": "Python"}, in_own_process, python_calls, kind, rows, folder
            )
        study.measure({"data": kind, "rows": SMALL, "by": "command"}, commands, kind, study.folder / str(SMALL))
    study.finish(lambda results, figure: bars(results, figure, "call", ["data", "rows"], ["cold", "warm"]))


if __name__ == "__main__":
    main()
