"""What each command of `sgm-jax` does."""

from argparse import Namespace
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import sgm_jax
from sgm_jax.cli.outputs import check_output
from sgm_jax.cli.shell import printable, use_compilation_cache
from sgm_jax.cli.summary import print_summary
from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.columns.names import unused_name
from sgm_jax.data.files.as_written import write_as_read
from sgm_jax.data.files.reading import Reading, Table, read_table
from sgm_jax.data.files.workbooks import has_sheet
from sgm_jax.data.files.writing import check_extension, write
from sgm_jax.errors import InputError
from sgm_jax.runtime.devices import is_first_host
from sgm_jax.runtime.settings import require_count
from sgm_jax.series import SeriesModel
from sgm_jax.series.fit import SeriesPlan, plan_series
from sgm_jax.storage.atomic import staged
from sgm_jax.storage.models import check_destination
from sgm_jax.tables.fit import TablePlan, plan_table
from sgm_jax.training import Monitor
from sgm_jax.training.checkpoints import remove_run
from sgm_jax.training.holdout import choose_holdout
from sgm_jax.training.progress import showing_progress
lazy from sgm_jax.evaluation.verdicts import verdicts


def inspect(options: Namespace) -> None:
    frame = read_table(options.data, _reading(options), _hints(options).missing).frame
    print_summary(frame, _plan(frame, options))


def fit(options: Namespace) -> None:
    check_output(options.out, options.overwrite, [options.data], folder=True)
    check_destination(options.out, options.overwrite)
    if options.holdout_out:
        _check_table_output(options.holdout_out, options, options.data, options.out)
    seed, hints = require_count("seed", options.seed or 0), _hints(options)
    table = read_table(options.data, _reading(options), hints.missing)
    frame, holdout = table.frame, None
    if options.holdout_out:
        held = choose_holdout(frame, _is_series(options), options.time or [], options.entity, hints, seed)
        frame, holdout = frame[~held], frame[held]
    plan = _plan(frame, options, steps=options.steps, minutes=options.minutes)
    if is_first_host():
        print_summary(frame, plan)

    use_compilation_cache()
    unfinished = options.out.resolve().with_name(f"{options.out.resolve().name}.unfinished")
    if unfinished.exists() and not unfinished.is_dir():
        raise InputError(f"{unfinished} is needed for checkpoints; move it, or choose another --out")
    with ExitStack() as outputs:
        if holdout is not None and is_first_host():
            # Drafted now, so that a refusal comes before the training and not after it.
            write_as_read(holdout, table, outputs.enter_context(staged(options.holdout_out)), holdout.columns)
        del table  # its text takes more memory than its values
        unfinished.mkdir(mode=0o700, parents=True, exist_ok=True)
        with showing_progress(Monitor(unfinished, checkpoint_seconds=15), is_first_host()) as monitor:
            model = plan.fit(seed, monitor)
        model.save(options.out, overwrite=options.overwrite)
    if is_first_host():
        remove_run(unfinished)
        if holdout is not None:
            print(printable(f"Wrote {len(holdout):,} rows to {options.holdout_out}"))
        following = f"sgm-jax sample {options.out} --n 1000 --out synthetic.csv"
        print(printable(f"Saved the model in {options.out}. Next: {following}"))


def sample(options: Namespace) -> None:
    model = _open(options)
    arguments = {"seed": options.seed, "given": dict(options.given), "complete": options.complete}
    if isinstance(model, SeriesModel):
        arguments["length"] = options.length
    elif options.length is not None:
        raise InputError(f"--length is for series, and {options.model} is a model of a table")
    with showing_progress(Monitor(), is_first_host()) as monitor:
        _write(model.stream(options.n, monitor=monitor, **arguments), options.out)


def impute(options: Namespace) -> None:
    model, table = _open_with_data(options)
    filled = model.impute(table.frame, seed=options.seed, best=options.best)
    _write_as_read(filled, table, options.out, _names(model))


def forecast(options: Namespace) -> None:
    if options.chart:
        check_output(options.chart, options.overwrite, [options.data, options.model, options.out])
        if options.chart.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"{options.chart} should end in .png, .svg or .pdf")
    model, table = _open_with_data(options)
    history = table.frame
    paths = model.forecast(history, horizon=options.horizon, paths=options.paths, seed=options.seed)
    _write(model.quantiles(paths, options.quantile) if options.quantile else paths, options.out)
    if options.chart:
        series = model.series
        for column in series.value_columns:
            history[column.name] = column.cells(history)
        figure = sgm_jax.plot_forecast(
            history, paths, time=series.time_names, entity=series.entity and series.entity.name
        )
        with staged(options.chart) as draft:
            figure.savefig(draft)


def log_prob(options: Namespace) -> None:
    model, table = _open_with_data(options)
    scored = table.frame.assign(**{unused_name("log_prob", table.frame.columns): model.log_prob(table.frame)})
    _write_as_read(scored, table, options.out, _names(model))


def report(options: Namespace) -> None:
    files = options.real, options.synthetic, options.holdout
    check_output(options.out, options.overwrite, files)
    hints = _hints(options)
    real, synthetic, holdout = _read_alike(files, _reading(options), hints.missing)
    result = sgm_jax.evaluate(
        real,
        synthetic,
        holdout,
        target=options.target,
        window=options.window,
        time=options.time,
        entity=options.entity,
        kinds=hints.kinds,
        owner=hints.owner,
        public=hints.public,
        missing=hints.missing,
        date_format=options.date_format,
    )
    result.to_html(options.out)
    for verdict in verdicts(result.scores, len(result.comparison.real), result.series is not None):
        print(f"{verdict.topic}: {verdict.headline}")
    print(printable(f"Wrote {options.out}"))


def _is_series(options: Namespace) -> bool:
    return any(option is not None for option in (options.window, options.time, options.entity))


def _hints(options: Namespace) -> Hints:
    markers = defaultdict(list)
    for text in options.missing:
        column, equals, value = text.rpartition("=")
        markers[column if equals else None].append(value)
    rules = getattr(options, "rule", ())
    return Hints(
        dict(options.kind), dict(markers), options.date_format, rules, owner=options.owner, public=options.public
    )


def _plan(frame: pd.DataFrame, options: Namespace, **limits: Any) -> TablePlan | SeriesPlan:
    if _is_series(options):
        return plan_series(
            frame, options.window, options.time, options.entity, options.recipe, _hints(options), **limits
        )
    return plan_table(frame, options.recipe, _hints(options), **limits)


def _reading(options: Namespace) -> Reading:
    return Reading(options.date_format, options.decimal, options.encoding, options.sheet, options.header)


def _read_alike(files: Sequence[Path], reading: Reading, missing: Any) -> list[Any]:
    """The options describe the first file. Any other may be like it, or as these commands write them."""
    real = read_table(files[0], reading, missing)

    def read_other(file: Path) -> pd.DataFrame:
        sheet = reading.sheet if reading.sheet and has_sheet(file, reading.sheet) else None
        return read_table(file, replace(reading, encoding=None, sheet=sheet), missing, like=real).frame

    return [real.frame, *(file and read_other(file) for file in files[1:])]


def _open(options: Namespace) -> Any:
    _check_table_output(options.out, options, options.model, getattr(options, "data", None))
    use_compilation_cache()
    return sgm_jax.load(options.model)


def _open_with_data(options: Namespace) -> tuple[Any, Table]:
    model = _open(options)
    markers = {column.name: column.markers for column in model.codec.columns}
    return model, read_table(options.data, _reading(options), markers)


def _names(model: Any) -> Sequence[Any]:
    return model.series.names if isinstance(model, SeriesModel) else [column.name for column in model.codec.columns]


def _check_table_output(path: Path, options: Namespace, *protected: Path | None) -> None:
    check_output(path, options.overwrite, protected)
    check_extension(path)


def _write(frames: pd.DataFrame | Iterator[pd.DataFrame], path: Path) -> None:
    if is_first_host():
        print(printable(f"Wrote {write(frames, path):,} rows to {path}"))
    else:
        deque(frames, 0)  # this host's devices still have their share to draw


def _write_as_read(frame: pd.DataFrame, table: Table, path: Path, understood: Collection[Any]) -> None:
    with staged(path) as draft:
        rows = write_as_read(frame, table, draft, understood)
    print(printable(f"Wrote {rows:,} rows to {path}"))
