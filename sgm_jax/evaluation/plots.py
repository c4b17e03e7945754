"""Real against synthetic. Figures are made without pyplot, so they need no display and touch no global state."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

COLOURS = {"real": "#d1495b", "synthetic": "#00798c"}
TSNE_POINTS = 1000


def plot_windows(real: np.ndarray, synthetic: np.ndarray, names: Sequence[str]) -> Figure:
    """The TSGM paper's t-SNE plot, beside traces of up to four channels."""
    generator = np.random.default_rng(0)
    sides = [windows[generator.permutation(len(windows))[:TSNE_POINTS]] for windows in (real, synthetic)]
    channels = np.unique(np.linspace(0, len(names) - 1, 4).round().astype(int))
    figure = Figure(figsize=(13, 6), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(5, 7))

    # As in TimeGAN's plots, a point is a window's mean over its scaled channels.
    low, span = real.min((0, 1)), np.ptp(real, axis=(0, 1)) + 1e-7
    _draw_tsne(left.subplots(), *(((windows - low) / span).mean(2) for windows in sides))

    grid = right.subplots(len(channels), 2, sharex=True, sharey="row", squeeze=False)
    for column, (label, windows) in enumerate(zip(COLOURS, sides, strict=True)):
        grid[0, column].set_title(label)
        grid[-1, column].set_xlabel("step")
        for axes, channel in zip(grid[:, column], channels, strict=True):
            axes.plot(windows[:12, :, channel].T, color=COLOURS[label], linewidth=0.9, alpha=0.8)
            axes.spines[["top", "right"]].set_visible(False)
    for axes, channel in zip(grid[:, 0], channels, strict=True):
        axes.set_ylabel(names[channel], parse_math=False, fontsize=9)
    return figure


def _draw_tsne(axes: Axes, real: np.ndarray, synthetic: np.ndarray) -> None:
    points = np.vstack([real, synthetic])
    embedded = TSNE(perplexity=min(40, len(points) / 4), max_iter=300, random_state=0).fit_transform(points)
    for label, side in zip(COLOURS, np.split(embedded, [len(real)]), strict=True):
        axes.scatter(*side.T, s=9, alpha=0.45, linewidths=0, color=COLOURS[label], label=label)
    axes.set(title="t-SNE", xticks=[], yticks=[])
    axes.legend(frameon=False, markerscale=2)
