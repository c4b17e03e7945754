"""One number column's distribution, stored without any single row's value.

The quantile function is piecewise linear. A value that enough rows share is a flat piece, so that round amounts
come back round. Every other knot is a mean of several distinct values.
"""

from dataclasses import dataclass

import numpy as np

MIN_SUPPORT = 5
"""The fewest rows, or people, that must share a value before it may be stored."""

MAX_FLATS = 1024
KNOTS = 256
MAX_DECIMALS = 10


@dataclass(frozen=True)
class Tally:
    """The distinct values in rising order, with how many rows and how many owners hold each."""

    values: np.ndarray
    counts: np.ndarray
    support: np.ndarray

    @property
    def common(self) -> np.ndarray:
        return self.support >= MIN_SUPPORT


def tally(values: np.ndarray, owners: np.ndarray | None = None) -> Tally:
    """`owners` says whose each row is. Without it, each row is its own. Missing values are left out."""
    present = ~np.isnan(values)
    if owners is None:
        distinct, counts = np.unique(values[present], return_counts=True)
        return Tally(distinct, counts, counts)
    distinct, index, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    pairs = np.unique(owners[present].astype(np.int64) * len(distinct) + index)
    return Tally(distinct, counts, np.bincount(pairs % len(distinct), minlength=len(distinct)))


def holders(values: np.ndarray, owners: np.ndarray | None = None) -> int:
    """How many rows, or owners, have any value."""
    present = ~np.isnan(values)
    return int(present.sum()) if owners is None else len(np.unique(owners[present]))


@dataclass(frozen=True)
class Extent:
    """The values that may come out: from low to high, and multiples of `step` unless that is 0."""

    low: float
    high: float
    step: float

    def snap(self, values: np.ndarray) -> np.ndarray:
        if not self.step:
            return values
        # The second rounding removes binary noise, such as that of 3 * 0.1.
        return np.round(np.round(values / self.step) * self.step, _decimals(self.step)) + 0.0

    def conform(self, values: np.ndarray) -> np.ndarray:
        return np.clip(self.snap(values), *self._limits())

    def excludes(self, values: np.ndarray) -> np.ndarray:
        low, high = self._limits()
        return (self.snap(values) < low) | (self.snap(values) > high)

    def _limits(self) -> np.ndarray:
        limits = np.array([self.low, self.high])
        inward = self.snap(limits + np.array([0.499, -0.499]) * self.step)
        return inward if inward[0] <= inward[1] else self.snap(np.full(2, limits.mean()))


def fit_extent(values: np.ndarray, owners: np.ndarray | None = None) -> Extent:
    counted = tally(values, owners)
    low, high = (-_safe_top(-values, owners), _safe_top(values, owners))
    shared = counted.values[counted.common]
    low, high = min(low, high, shared.min(initial=np.inf)), max(low, high, shared.max(initial=-np.inf))
    return Extent(float(low), float(high), grid_step(counted.values))


def grid_step(values: np.ndarray) -> float:
    """The largest decimal number that divides every value, or 0 if there is none."""
    sizes = np.abs(values[values != 0])
    if len(sizes) == 0:
        return 1.0
    for decimals in range(MAX_DECIMALS + 1):
        scaled = sizes * 10.0**decimals
        if scaled.max() > 2.0**53 or (decimals and scaled.max() > 1e13):
            break
        if np.all(np.abs(scaled - np.round(scaled)) <= 1e-15 * scaled + 1e-7) and scaled.max() > 0.5:
            divisor = int(np.gcd.reduce(np.round(scaled).astype(np.int64)))
            if len(np.unique(sizes)) < MIN_SUPPORT:
                divisor = 1  # the divisor of so few values can be one of them
            return round(divisor / 10**decimals, decimals)
    return 0.0


@dataclass(frozen=True)
class Marginal:
    probabilities: tuple[float, ...]
    quantiles: tuple[float, ...]
    extent: Extent

    def quantile(self, probability: np.ndarray) -> np.ndarray:
        return self.extent.conform(np.interp(probability, self.probabilities, self.quantiles))

    def interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities between which `quantile` gives each value."""
        half = self.extent.step / 2
        return self._cdf(values - half, "left"), self._cdf(values + half, "right")

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Per unit of the column. Beyond the range it goes on falling, ever more slowly."""
        low, high = self.extent.low, self.extent.high
        span, inside = high - low or self.extent.step or 1, np.clip(values, low, high)
        # Averaged over a neighbourhood that holds 2% of the rows, since the knots are too noisy to differentiate.
        middle = np.mean(self.interval(inside), 0)
        reach = np.clip(np.minimum(middle, 1 - middle), 1e-3, 1e-2)
        around = np.clip(middle - reach, 0, 1), np.clip(middle + reach, 0, 1)
        start, stop = (np.interp(edge, self.probabilities, self.quantiles) for edge in around)
        own = np.diff(self.interval(inside), axis=0)[0]
        width = self.extent.step or span / 1000
        density = np.maximum((around[1] - around[0]) / np.maximum(stop - start, width), own / width)
        return np.log(density) - 10 * np.log1p(5 * np.abs(values - inside) / span)

    def _cdf(self, values: np.ndarray, side: str) -> np.ndarray:
        quantiles, probabilities = np.array(self.quantiles), np.array(self.probabilities)
        after = np.clip(np.searchsorted(quantiles, values, side), 1, len(quantiles) - 1)  # type: ignore[call-overload]
        start, width = quantiles[after - 1], quantiles[after] - quantiles[after - 1]
        past = values > start if side == "left" else values >= start
        share = np.divide(values - start, width, out=past.astype(float), where=width > 0)
        return probabilities[after - 1] + np.clip(share, 0, 1) * (probabilities[after] - probabilities[after - 1])


def fit_marginal(values: np.ndarray, owners: np.ndarray | None = None) -> Marginal:
    counted, extent = tally(values, owners), fit_extent(values, owners)
    distinct, mass = counted.values, counted.counts / counted.counts.sum()
    upper = mass.cumsum()
    flat = counted.common
    if flat.sum() > MAX_FLATS:
        flat &= counted.counts > np.sort(counted.counts[flat])[-MAX_FLATS - 1]

    # Groups are even in the arcsine of the probability, which makes them finer in the tails. None spans a flat.
    run = np.flatnonzero(~flat)
    band = (KNOTS * np.arcsin(np.sqrt(np.minimum(upper[run], 1))) / (np.pi / 2)).astype(int)
    band = band[np.arange(len(run)) // MIN_SUPPORT * MIN_SUPPORT]
    group = np.unique(band + (KNOTS + 1) * flat.cumsum()[run], return_inverse=True)[1]
    large = np.bincount(group) >= MIN_SUPPORT

    def group_means(of: np.ndarray) -> np.ndarray:
        return (np.bincount(group, mass[run] * of[run]) / np.bincount(group, mass[run]))[large]

    probabilities = np.concatenate([[0], (upper - mass)[flat], upper[flat], group_means(upper - mass / 2), [1]])
    quantiles = np.concatenate([[extent.low], distinct[flat], distinct[flat], group_means(distinct), [extent.high]])
    inside = (quantiles >= extent.low) & (quantiles <= extent.high)
    probabilities = np.sort(np.clip(probabilities[inside], 0, 1)).round(9)
    return Marginal(tuple(probabilities.tolist()), tuple(np.sort(quantiles[inside]).tolist()), extent)


def _safe_top(values: np.ndarray, owners: np.ndarray | None) -> float:
    """The mean of the five highest owners' maxima, with the top two lowered to the third: no outlier shows."""
    present = ~np.isnan(values)
    maxima = values[present]
    if owners is not None:
        maxima = np.full(owners.max() + 1, -np.inf)
        np.maximum.at(maxima, owners[present], values[present])
        maxima = maxima[maxima > -np.inf]
    if len(maxima) < 2 * MIN_SUPPORT:
        return float(maxima.mean())
    fifth, fourth, third = np.sort(np.partition(maxima, -MIN_SUPPORT)[-MIN_SUPPORT:])[:3]
    return float(third + ((fourth - third) + (fifth - third)) / MIN_SUPPORT)


def _decimals(step: float) -> int:
    return next((decimals for decimals in range(MAX_DECIMALS) if round(step, decimals) == step), MAX_DECIMALS)
