"""The arguments of `sgm-jax`. Nothing heavy is imported until they have been accepted."""

import argparse
import gc
from collections.abc import Sequence
from pathlib import Path

from sgm_jax.cli.shell import Parser, add_host_options, exit_status, join_hosts


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)

    def run() -> None:
        join_hosts(options)
        # Searching the libraries' objects for garbage, while importing and again at exit, takes half a second.
        gc.disable()
        from sgm_jax.cli import commands

        gc.freeze()
        gc.enable()
        getattr(commands, options.command.replace("-", "_"))(options)

    return exit_status(run)


def _parser() -> Parser:
    parser = Parser(prog="sgm-jax", description="Learns a table or a time series, and makes synthetic data like it.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *paths: str, out: str | None = "FILE") -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
        for path in paths:
            subparser.add_argument(path.lower(), metavar=path, type=Path, help=_PATHS[path])
        if out:
            subparser.add_argument("--out", metavar=out, type=Path, required=True, help=_OUTPUTS[out])
            subparser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
        if set(paths) - {"MODEL"}:
            subparser.add_argument(
                "--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, where day and month could be swapped"
            )
            subparser.add_argument(
                "--decimal",
                choices=[".", ","],
                metavar="MARK",
                help="the decimal mark, where 1.234 could be read two ways",
            )
            subparser.add_argument("--encoding", metavar="NAME", help="of a text file, such as cp1251 or shift_jis")
            subparser.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the fullest visible one)")
            subparser.add_argument("--header", choices=["yes", "no"], help="whether the first row names the columns")
        if out and name not in ("log-prob", "report"):
            subparser.add_argument("--seed", type=int, help="makes the result repeatable")
        return subparser

    inspect = command("inspect", "show how each column would be treated", "DATA", out=None)
    fit = command("fit", "learn a model of the data", "DATA", out="MODEL")
    sample = command("sample", "write synthetic rows or sequences", "MODEL")
    impute = command("impute", "fill the missing cells of real data", "MODEL", "DATA")
    forecast = command("forecast", "continue a series' history", "MODEL", "DATA")
    command("log-prob", "add each row's log-probability; low values mark unusual rows", "MODEL", "DATA")
    report = command(
        "report", "judge synthetic data against the real, in one HTML file", "REAL", "SYNTHETIC", out="PAGE"
    )

    for subparser in (inspect, fit, report):
        subparser.add_argument(
            "--window", metavar="N", type=int, help="the steps that a series is learned in (default: 24)"
        )
        subparser.add_argument(
            "--time", metavar="COL", action="append", help="a series' time; twice for a date and a time of day"
        )
        subparser.add_argument("--entity", metavar="COL", help="whose each row is, in a panel")
        subparser.add_argument(
            "--missing", metavar="[COL=]VALUE", action="append", default=[], help="a value that means missing"
        )
        subparser.add_argument(
            "--kind",
            metavar="COL=KIND",
            action="append",
            default=[],
            type=_pair,
            help="number, category, datetime or identifier",
        )
        subparser.add_argument(
            "--owner",
            metavar="COL",
            action="append",
            default=[],
            help="the column that says whose each row is, where the guess is wrong",
        )
        subparser.add_argument(
            "--public",
            metavar="COL",
            action="append",
            default=[],
            help="a column that is nobody's secret, so all its levels are kept",
        )
    for subparser in (inspect, fit):
        subparser.add_argument(
            "--rule", metavar="EXPR", action="append", default=[], help='such as "low <= high" or "total = a + b"'
        )
        subparser.add_argument(
            "--recipe", choices=["fast", "tsgm", "stasy"], default="fast", help="the method (default: fast)"
        )
    fit.add_argument(
        "--holdout-out", metavar="FILE", type=Path, help="set a tenth of the data aside, for report --holdout"
    )
    fit.add_argument("--steps", metavar="N", type=int, help="training steps (default: as the data needs)")
    fit.add_argument("--minutes", metavar="M", type=float, help="a limit on the training time")
    sample.add_argument("--n", type=int, required=True, help="how many rows or, for a series, sequences")
    sample.add_argument("--length", metavar="L", type=int, help="the steps in each sequence")
    sample.add_argument("--given", metavar="COL=VALUE", action="append", default=[], type=_pair, help="fix a column")
    sample.add_argument("--complete", action="store_true", help="leave no cell missing")
    for subparser in (fit, sample):
        add_host_options(subparser)
    impute.add_argument("--best", action="store_true", help="the best single guess, in place of a random draw")
    forecast.add_argument("--horizon", metavar="H", type=int, required=True, help="how many steps ahead")
    forecast.add_argument("--paths", metavar="K", type=int, default=100, help="how many sample paths (default: 100)")
    forecast.add_argument(
        "--quantile", metavar="Q", type=float, action="append", help="write these quantiles in place of the paths"
    )
    forecast.add_argument("--chart", metavar="PNG", type=Path, help="also draw a fan chart")
    report.add_argument("--holdout", metavar="FILE", type=Path, help="real rows that the model never saw")
    report.add_argument(
        "--target", metavar="COL", help="the column to predict, in judging usefulness (default: the last)"
    )
    return parser


_PATHS = {
    "DATA": "a CSV, TSV, Excel or Parquet file",
    "MODEL": "a folder that fit wrote",
    "REAL": "the data that the model learned from",
    "SYNTHETIC": "the synthetic data, from any tool",
}
_OUTPUTS = {
    "FILE": "a .csv, .tsv, .xlsx or .parquet file to write",
    "MODEL": "a folder to save the model in",
    "PAGE": "an .html file to write",
}


def _pair(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} needs an = between the column and its value")
    return column, value
