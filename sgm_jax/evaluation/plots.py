"""Real against synthetic. Figures are made without pyplot, so they need no display and touch no global state."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.manifold import TSNE

from sgm_jax.data.codec.marginal import fit_extent
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.dates import DateType
from sgm_jax.data.columns.inference import ColumnType
from sgm_jax.data.time.axis import fit_time_axis
from sgm_jax.data.time.order import time_columns
from sgm_jax.evaluation.comparison import Comparison
from sgm_jax.evaluation.table_scores import correlations, shape_errors, some_rows
from sgm_jax.privacy.owners import Owners

COLOURS = {"real": "#d1495b", "synthetic": "#00798c"}
TSNE_POINTS = 1000


def plot_windows(real: np.ndarray, synthetic: np.ndarray, names: Sequence[object], traces: bool = True) -> Figure:
    """The TSGM paper's t-SNE plot, beside up to four channels. Without `traces`, no single window can be read off."""
    generator = np.random.default_rng(0)
    sides = [windows[generator.permutation(len(windows))[:TSNE_POINTS]] for windows in (real, synthetic)]
    channels = np.unique(np.linspace(0, len(names) - 1, 4).round().astype(int))
    figure = Figure(figsize=(13, 6), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(5, 7), squeeze=False)[0]

    # As in TimeGAN's plots, a point is a window's mean over its scaled channels.
    low, span = real.min((0, 1)), np.ptp(real, axis=(0, 1)) + 1e-7
    _draw_tsne(left.subplots(), *(((windows - low) / span).mean(2) for windows in sides))

    grid = right.subplots(len(channels), 2, sharex=True, sharey="row", squeeze=False)
    for column, (label, windows) in enumerate(zip(COLOURS, sides, strict=True)):
        grid[0, column].set_title(label)
        grid[-1, column].set_xlabel("step")
        for axes, channel in zip(grid[:, column], channels, strict=True):
            if traces:
                axes.plot(windows[:12, :, channel].T, color=COLOURS[label], linewidth=0.9, alpha=0.8)
            else:
                _draw_fan(axes, windows[:, :, channel], COLOURS[label])
            axes.spines[["top", "right"]].set_visible(False)
    for axes, channel in zip(grid[:, 0], channels, strict=True):
        axes.set_ylabel(_short(names[channel]), parse_math=False, fontsize=9)
    return figure


def _draw_fan(axes: Axes, windows: np.ndarray, colour: str) -> None:
    moves = windows - windows[:, :1]
    for share in (0.1, 0.25):
        low, high = np.quantile(moves, [share, 1 - share], axis=0)
        axes.fill_between(np.arange(len(low)), low, high, color=colour, alpha=0.25, linewidth=0)


def _draw_tsne(axes: Axes, real: np.ndarray, synthetic: np.ndarray) -> None:
    points = np.vstack([real, synthetic])
    embedded = TSNE(
        perplexity=min(40, len(points) / 4),
        max_iter=300,
        init="pca" if points.shape[1] > 1 else "random",
        random_state=0,
    ).fit_transform(points)
    for label, side in zip(COLOURS, np.split(embedded, [len(real)]), strict=True):
        axes.scatter(side[:, 0], side[:, 1], s=9, alpha=0.45, linewidths=0, color=COLOURS[label], label=label)
    axes.set(title="t-SNE", xticks=[], yticks=[])
    axes.legend(frameon=False, markerscale=2)


def plot_distributions(comparison: Comparison, most: int = 24) -> Figure:
    """The worst columns first. Axes stop short of the extremes, and rare levels are pooled, so nobody shows."""
    errors = shape_errors(comparison, comparison.synthetic)
    worst = np.argsort(-errors, kind="stable")[:most]
    figure, grid = _panels(len(worst))
    for axes, index in zip(grid, worst, strict=False):
        column, sides = comparison.columns[index], (comparison.real[:, index], comparison.synthetic[:, index])
        _title(axes, f"{_short(column.name)}  ({errors[index]:.1f}% off)")
        if isinstance(column.type, CategoryType):
            _draw_levels(axes, column.type, *sides)
        elif (owners := comparison.owners.of(column.name)).enough(sides[0]):
            _draw_histogram(axes, column.type, owners, *sides)
    return figure


def plot_correlations(comparison: Comparison, most: int = 30) -> Figure | None:
    """Of numbers and two-level categories."""
    usable = [i for i, c in enumerate(comparison.columns) if len(getattr(c.type, "levels", ())) <= 2][:most]
    if len(usable) < 2:
        return None
    real, synthetic = (correlations(some_rows(table)[:, usable]) for table in (comparison.real, comparison.synthetic))
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    grid = figure.subplots(1, 3, sharey=True)
    for axes, (title, matrix) in zip(
        grid, {"real": real, "synthetic": synthetic, "difference": synthetic - real}.items(), strict=True
    ):
        image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set(title=title, xticks=[])
    grid[0].set_yticks(
        range(len(usable)), [_short(comparison.columns[i].name) for i in usable], parse_math=False, fontsize=8
    )
    figure.colorbar(image, ax=grid, shrink=0.8)
    return figure


def plot_tsne(comparison: Comparison) -> Figure:
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    count = min(TSNE_POINTS, len(comparison.real), len(comparison.synthetic))
    _draw_tsne(figure.subplots(), *(some_rows(points, count) for points in comparison.points()[:2]))
    return figure


def plot_curves(
    names: Sequence[object], across: np.ndarray, real: np.ndarray, synthetic: np.ndarray, label: str
) -> Figure:
    """A panel for each column of the two arrays, the furthest apart first."""
    gaps = np.nan_to_num(np.abs(real - synthetic)).mean(0) / (np.nan_to_num(np.abs(real)).max(0) + 1e-12)
    worst = np.argsort(-gaps, kind="stable")[:12]
    figure, grid = _panels(len(worst))
    for axes, index in zip(grid, worst, strict=False):
        _title(axes, _short(names[index]))
        for side, curves in zip(COLOURS, (real, synthetic), strict=True):
            axes.plot(across, curves[:, index], color=COLOURS[side], linewidth=1.8)
    figure.supxlabel(label, fontsize=10)
    return figure


def plot_forecast(
    history: pd.DataFrame,
    paths: pd.DataFrame,
    *,
    time: Any = None,
    entity: Any = None,
    columns: Sequence[Any] | None = None,
) -> Figure:
    """A fan chart: the end of the history, then the paths' median and central 50% and 90%. Of the first entity."""
    if entity is not None:
        history, paths = (frame[frame[entity] == paths[entity].iloc[0]] for frame in (history, paths))
    times = time_columns(time)
    if times:
        history = history.iloc[np.argsort(fit_time_axis(paths, times, {}, None).moments(history), kind="stable")]
    horizon = len(paths) // paths.iloc[:, 0].nunique()
    numbers = [name for name in paths.iloc[:, 1:].select_dtypes("number") if name not in (*times, entity)]
    names = list(columns or numbers[-12:])
    figure, grid = _panels(len(names), across=2)
    for axes, name in zip(grid, names, strict=False):
        past = pd.to_numeric(history[name], errors="coerce").to_numpy(float, na_value=np.nan)[-3 * horizon :]
        bands = np.nanquantile(paths[name].to_numpy(float).reshape(-1, horizon), [0.05, 0.25, 0.5, 0.75, 0.95], 0)
        ahead = np.arange(1, horizon + 1)
        _title(axes, _short(name))
        axes.plot(np.arange(1 - len(past), 1), past, color=COLOURS["real"])
        axes.plot(ahead, bands[2], color=COLOURS["synthetic"])
        for low, high in (bands[[0, 4]], bands[[1, 3]]):
            axes.fill_between(ahead, low, high, color=COLOURS["synthetic"], alpha=0.2, linewidth=0)
    figure.supxlabel("steps ahead", fontsize=10)
    return figure


def _panels(count: int, across: int = 4) -> tuple[Figure, list[Axes]]:
    down = max(1, -(-count // across))
    figure = Figure(figsize=(12, 2.3 * down + 0.2), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, parse_math=False, fontsize=10, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)


def _short(text: object, most: int = 22) -> str:
    line = "".join(char if char.isprintable() else " " for char in str(text))
    return line if len(line) <= most else line[: most - 1] + "…"


def _draw_levels(axes: Axes, column_type: CategoryType, real: np.ndarray, synthetic: np.ndarray) -> None:
    shown = np.argsort(-np.bincount(real[real >= 0].astype(int), minlength=len(column_type.levels)), kind="stable")[:8]
    for offset, side, values in zip((-0.2, 0.2), COLOURS, (real, synthetic), strict=True):
        axes.barh(
            np.arange(len(shown)) + offset, [np.mean(values == level) for level in shown], 0.4, color=COLOURS[side]
        )
    axes.set_yticks(range(len(shown)), [_short(column_type.levels[level], 14) for level in shown], parse_math=False)
    axes.invert_yaxis()
    axes.locator_params("x", nbins=3)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_histogram(
    axes: Axes, column_type: ColumnType, owners: Owners, real: np.ndarray, synthetic: np.ndarray
) -> None:
    extent = fit_extent(np.clip(real, *np.nanquantile(real, [0.005, 0.995])), owners)
    step = extent.step or (extent.high - extent.low) / 30 or 1
    width = step * max(1, round((extent.high - extent.low) / step / 30))
    edges = np.arange(extent.snap(np.array(extent.low)) - step / 2, extent.high + width, width)
    places = column_type.local_times(edges) if isinstance(column_type, DateType) else edges
    for side, values in zip(COLOURS, (real, synthetic), strict=True):
        shares = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0] / len(values)
        shares = np.append(shares, shares[-1])
        axes.fill_between(places, shares, step="post", facecolor=(COLOURS[side], 0.25), edgecolor=COLOURS[side])
    # A panel has room for about five short labels.
    if isinstance(column_type, DateType):
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    else:
        axes.locator_params("x", nbins=4)
        axes.ticklabel_format(axis="x", scilimits=(-3, 6))
    axes.set(yticks=[], ylim=(0, None))
