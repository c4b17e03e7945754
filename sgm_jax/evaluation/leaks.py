"""What of the real data is in the synthetic data: rows, stretches of a series, owners and identifiers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.text.parsing import BLANKS
from sgm_jax.evaluation.comparison import Comparison
from sgm_jax.evaluation.exposure import exposed
from sgm_jax.evaluation.series_scores import Sequences, SeriesComparison
from sgm_jax.privacy.linking import first_rows
from sgm_jax.privacy.owners import Owners

MEASURED_VALUES = 20
"""A number column with more distinct values than this is a measurement."""
MOST_STRETCH_CELLS, MOST_CELLS = 48, 2e7


def exposed_rows(comparison: Comparison) -> int:
    """Whole, or in all their measurements while the labels differ. A held-out row is a real row too."""
    (real, synthetic, *holdout), categories = comparison.unpooled, np.array(comparison.categories)
    measured = ~categories & [len(pd.unique(values)) > MEASURED_VALUES for values in real.T]
    choices = [np.ones_like(categories)]
    if 1 < measured.sum() < len(measured):
        choices.append(measured)
    sides = [(real, comparison.owners.of(None)), *((table, Owners()) for table in holdout)]
    return sum(
        max(exposed(table[:, chosen], synthetic[:, chosen], categories[chosen].tolist(), owners) for chosen in choices)
        for table, owners in sides
    )


def exposed_owners(comparison: Comparison) -> int | None:
    """By the combination of an owner's own values. None if no owner has any."""
    (real, synthetic, *_), names = comparison.unpooled, [column.name for column in comparison.columns]
    counts = []
    for grouping in comparison.owners.groupings:
        places = [
            index for index, name in enumerate(names) if name in set(grouping.own_columns) - comparison.owners.public
        ]
        if places:
            rows = first_rows(grouping.owner)
            categories = [comparison.categories[index] for index in places]
            counts.append(exposed(real[rows][:, places], synthetic[:, places], categories, Owners()))
    return max(counts, default=None)


def exposed_stretches(comparison: Comparison, series: SeriesComparison) -> int:
    """Of half a window, by their steps, so that a shifted copy is still a copy."""
    width = len(comparison.columns)
    steps = max(1, min(series.window // 2, max(2, MOST_STRETCH_CELLS // width)))

    def stretches(side: Sequences, stride: int) -> np.ndarray:
        ends = np.flatnonzero((side.ages >= steps) & (side.ages % stride == 0))[: int(MOST_CELLS / (steps * width))]
        rows = side.values[ends[:, None] + np.arange(-steps, 1)]
        changes = np.where(comparison.categories, rows[:, 1:], np.diff(rows, axis=1).round(8))
        return changes.reshape(len(ends), steps * width)

    # The real ones don't overlap, or one meeting by chance would count many times.
    real, synthetic = stretches(series.real, steps), stretches(series.synthetic, 1)
    return exposed(real, synthetic, comparison.categories * steps, Owners())


def repeated_identifiers(real: Sequence[pd.DataFrame], synthetic: pd.DataFrame, names: Sequence[Any]) -> float:
    """The largest share, in any identifier column, of synthetic cells that a real identifier column holds too."""
    known = [_spelt(pd.concat([frame[name] for frame in real if name in frame])) for name in names]
    # Two tables that each number their rows share numbers, and nobody is exposed by it.
    known = [cells for cells in known if not pd.to_numeric(cells, errors="coerce").between(0, len(cells)).all()]
    if not known:
        return 0.0
    secrets = pd.concat(known)
    words = secrets[~secrets.str.fullmatch(r"\d{0,8}")]
    shares = [0.0]
    for name in (name for name in names if name in synthetic):
        # A short number means something only in its own column, but a name is a name anywhere.
        same_column = [cells for cells in known if cells.name == name]
        shares.append(_spelt(synthetic[name]).isin(pd.concat([words, *same_column])).mean())
    return float(np.nanmax(shares))


def _spelt(cells: pd.Series) -> pd.Series:
    """One spelling for every dtype, letter case and spacing, without the blanks."""
    cells = cells.dropna()
    if cells.dtype.kind == "f":
        cells = cells.map(lambda number: np.format_float_positional(number, trim="-"))
    text = cells.astype("str").str.strip().str.normalize("NFKC").str.lower()
    text = text[~text.isin(BLANKS)].str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    return text.str.replace(r"[\s().+-]", "", regex=True).str.replace(r"^0+(\d+)$", r"\1", regex=True)
