"""Scoring any tool's synthetic data against the real data that it was made from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.ownership import as_names
from sgm_jax.data.columns.inference import Kind
from sgm_jax.data.columns.markers import Markers
from sgm_jax.data.columns.names import Scalar, require_columns
from sgm_jax.data.time.order import with_index_as_columns
from sgm_jax.evaluation.comparison import Comparison, compare
from sgm_jax.evaluation.copying import copying, coverage
from sgm_jax.evaluation.explanations import leaking_column, telling_columns
from sgm_jax.evaluation.leaks import exposed_owners, exposed_rows, exposed_stretches, repeated_identifiers
from sgm_jax.evaluation.logic import Logic, check_logic
from sgm_jax.evaluation.series_scores import SeriesComparison, compare_series, series_scores
from sgm_jax.evaluation.table_scores import detection, pair_error, shape_errors, usefulness
from sgm_jax.privacy.linking import first_rows
from sgm_jax.storage.atomic import write_text
from sgm_jax.training.holdout import without_holdout
lazy from sgm_jax.evaluation.page import render

EXPLAINED_DETECTION = 0.9


@dataclass(frozen=True, eq=False)
class Report:
    scores: dict[str, float]
    """A name that ends in `_real` is the same score with real rows in the synthetic ones' place."""
    comparison: Comparison = field(repr=False)
    series: SeriesComparison | None = field(repr=False)
    logic: Logic = field(repr=False)
    target: Any = None

    @property
    def broken_rules(self) -> pd.DataFrame:
        """The real data's rules that synthetic rows break, with the shares of those and of held-out rows that do."""
        return pd.DataFrame(self.logic.broken, columns=["rule", "columns", "synthetic", "real"])

    @cached_property
    def telling_columns(self) -> list[Scalar]:
        """Those by which the classifier tells a table's synthetic rows from real ones, if it can."""
        return telling_columns(self.comparison) if self.scores.get("detection", 1) < EXPLAINED_DETECTION else []

    @cached_property
    def leaking_column(self) -> Scalar | None:
        """One that all but settles a table's target."""
        names = [column.name for column in self.comparison.columns]
        return None if self.series else leaking_column(self.comparison, names.index(self.target))

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """One file that works offline."""
        write_text(Path(path), render(self))


def evaluate(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    holdout: pd.DataFrame | None = None,
    *,
    target: Any = None,
    window: int | None = None,
    time: Any = None,
    entity: Any = None,
    kinds: Mapping[Any, Kind] | None = None,
    owner: Any = None,
    public: Any = None,
    missing: Markers = None,
    date_format: str | None = None,
) -> Report:
    """`holdout` is real data that the generator never saw. docs/evaluation.md defines the scores.

    The data is a series if `window`, `time` or `entity` is given. A table's `target` is its last column unless told.
    """
    if holdout is not None:
        real = without_holdout(real, holdout)
    hints, series = Hints(kinds or {}, missing, date_format, (), as_names(owner), as_names(public)), None
    frames = [frame for frame in (real, synthetic, holdout) if frame is not None]
    if window is None and time is None and entity is None:
        comparison = compare(frames, hints)
        names = [column.name for column in comparison.columns]
        target = names[-1] if target is None else target
        require_columns(names, [target])
        scores = _table_scores(comparison) | usefulness(comparison, names.index(target))
    else:
        comparison, series = compare_series(frames, window, time, entity, hints)
        scores = series_scores(comparison, series, series.synthetic)
        if series.holdout:
            scores |= _as_real(series_scores(comparison, series, series.holdout))
    for suffix, table in {"": comparison.synthetic, "_real": comparison.holdout}.items():
        if table is not None:
            scores[f"shape_error{suffix}"] = float(shape_errors(comparison, table).mean())
            scores[f"pair_error{suffix}"] = pair_error(comparison, table)
    logic = check_logic(comparison)
    scores |= logic.scores | _leak_scores(comparison, series)
    keys = [name for grouping in comparison.owners.groupings for name in grouping.keys]
    identifiers = list(dict.fromkeys([*(column.name for column in comparison.identifiers), *keys]))
    real, synthetic, *others = (with_index_as_columns(frame, identifiers) for frame in frames)
    if identifiers := [name for name in identifiers if name in real]:
        scores["repeated_identifiers"] = repeated_identifiers([real, *others], synthetic, identifiers)
    return Report(
        {name: value for name, value in scores.items() if np.isfinite(value)}, comparison, series, logic, target
    )


def _table_scores(comparison: Comparison) -> dict[str, float]:
    real, synthetic, *holdout = comparison.points()
    scores = {"detection": detection(real, synthetic), "coverage": coverage(real, synthetic)}
    for table in holdout:
        scores |= _as_real({"detection": detection(real, table), "coverage": coverage(real, table)})
    # A row's own duplicate would leave no room around it for a copy to stand out in.
    once = [first_rows(grouping.owner) for grouping in comparison.owners.groupings if grouping.duplicates]
    return scores | copying(real[once[0]] if once and once[0].sum() > 2 else real, synthetic, *holdout)


def _leak_scores(comparison: Comparison, series: SeriesComparison | None) -> dict[str, float]:
    counts = {
        "exposed_rows": exposed_rows(comparison),
        "exposed_owners": exposed_owners(comparison),
        "exposed_stretches": exposed_stretches(comparison, series) if series else None,
    }
    return {name: float(count) for name, count in counts.items() if count is not None}


def _as_real(scores: dict[str, float]) -> dict[str, float]:
    return {f"{name}_real": value for name, value in scores.items()}
