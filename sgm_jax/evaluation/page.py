"""The report as one HTML page, with its pictures inside it."""

import base64
import io
import warnings
from collections.abc import Iterator
from importlib.resources import files

import numpy as np
import pandas as pd
from jinja2 import Environment
from matplotlib.figure import Figure

from sgm_jax.evaluation import plots
from sgm_jax.evaluation.comparison import Comparison
from sgm_jax.evaluation.report import Report
from sgm_jax.evaluation.series_scores import SeriesComparison
from sgm_jax.evaluation.table_scores import some_rows
from sgm_jax.evaluation.verdicts import verdicts

FEWEST_DRAWN_WINDOWS = 30
"""The quantiles of fewer would follow single ones."""
MOST_LISTED = 12

# For each score: its label, the best value, and its format.
_SCORES = {
    "detection": ("Hard to tell apart", "1", "{:.2f}"),
    "coverage": ("Real rows covered", "97%", "{:.0%}"),
    "impossible": ("Rows that break a real rule", "0", "{:.1%}"),
    "shape_error": ("Error in single columns", "0", "{:.1f}%"),
    "pair_error": ("Error in pairs of columns", "0", "{:.1f}%"),
    "step_error": ("Error in steps", "0", "{:.1f}%"),
    "autocorrelation_error": ("Error in autocorrelation", "0", "{:.1f}%"),
    "cross_correlation_error": ("Error in moving together", "0", "{:.1f}%"),
    "length_error": ("Error in lengths", "0", "{:.1f}%"),
    "texture": ("Texture", "0.5", "{:.2f}"),
    "auroc": ("AUROC", "1", "{:.3f}"),
    "f1": ("F1", "1", "{:.3f}"),
    "r2": ("R²", "1", "{:.3f}"),
    "exposed_rows": ("Real rows exposed", "0", "{:,.0f}"),
    "exposed_owners": ("Real owners exposed", "0", "{:,.0f}"),
    "exposed_stretches": ("Real stretches exposed", "0", "{:,.0f}"),
    "copied": ("Near copies", "0", "{:.1%}"),
    "memorised": ("Memorised", "0", "{:.2f}"),
    "membership": ("Training rows told by nearness", "0.5", "{:.2f}"),
    "novelty": ("Novelty", "1", "{:.2f}"),
    "exact_copies": ("Equal to a real row", "0", "{:.1%}"),
    "repeated_identifiers": ("Real identifiers", "0", "{:.1%}"),
}


def render(report: Report) -> str:
    scores, comparison, series = report.scores, report.comparison, report.series

    def figures(names: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        for name in (name for name in names if name in scores):
            label, best, number_format = _SCORES[name]
            # These two are measured against the holdout, which therefore scores 0.
            real = scores.get(f"{name}_real", 0 if name in ("copied", "memorised") and "memorised" in scores else None)
            value = max(0, scores[name]) if name in ("copied", "memorised") else scores[name]
            yield label, number_format.format(value), "" if real is None else number_format.format(real), best

    template = Environment(autoescape=True).from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        cards=[
            (verdict, list(figures(verdict.scores)))
            for verdict in verdicts(scores, len(comparison.real), series is not None)
        ],
        pictures=[(title, note, _embedded(figure)) for title, note, figure in _pictures(comparison, series) if figure],
        comparison=comparison,
        report=report,
        target=report.target,
        most_listed=MOST_LISTED,
        colours=plots.COLOURS,
    )


def _pictures(comparison: Comparison, series: SeriesComparison | None) -> Iterator[tuple[str, str, Figure | None]]:
    yield "Distributions", "Each column on its own, the worst first.", plots.plot_distributions(comparison)
    yield (
        "Correlations",
        "How numbers move together. The paler the third square, the better.",
        plots.plot_correlations(comparison),
    )
    numbers = [index for index, column in enumerate(comparison.columns) if column.type.kind == "number"]
    if series is None or not numbers:
        yield (
            "The overall shape",
            "Similar rows lie together. The two colours should mix everywhere.",
            plots.plot_tsne(comparison),
        )
        return
    names, sides = [comparison.columns[index].name for index in numbers], (series.real, series.synthetic)
    filler = np.nan_to_num(pd.DataFrame(series.real.values).median().to_numpy())
    windows = [
        side.windows(some_rows(side.window_ends(series.window), plots.TSNE_POINTS), series.window, filler)[..., numbers]
        for side in sides
    ]
    if min(map(len, windows)) >= FEWEST_DRAWN_WINDOWS:
        note = (
            "Left: similar windows lie together, and the colours should mix. Right: how far windows move from their "
            "first step, as the middle half and the middle 80%."
        )
        yield "Windows", note, plots.plot_windows(windows[0], windows[1], names, traces=False)
    if series.lags > 1:
        real, synthetic = (side.autocorrelations(series.lags)[:, numbers] for side in sides)
        yield (
            "Autocorrelation",
            "How much a value tells of later ones.",
            plots.plot_curves(names, np.arange(1, series.lags + 1), real, synthetic, "steps apart"),
        )
    if series.real.hours is not None:
        real, synthetic = (
            pd.DataFrame(side.values[:, numbers]).groupby(side.hours).mean().reindex(range(24)).to_numpy()
            for side in sides
        )
        yield (
            "The daily cycle",
            "The mean at each hour.",
            plots.plot_curves(names, np.arange(24), real, synthetic, "hour of the day"),
        )


def _embedded(figure: Figure) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(picture, format="png", dpi=110)
    return base64.b64encode(picture.getvalue()).decode()
