"""One number column's distribution, stored without any single owner's value.

The quantile function is piecewise linear. A value that enough owners share is a flat piece, so that round amounts
come back round. Every other knot is a mean of several distinct values, from several owners.
"""

from dataclasses import dataclass

import numpy as np

from sgm_jax.privacy.owners import MIN_SUPPORT, Owners, Tally

MAX_FLATS = 1024
KNOTS = 256
MAX_DECIMALS = 10


@dataclass(frozen=True)
class Extent:
    """The values that may come out: from low to high, and multiples of `step` unless that is 0."""

    low: float
    high: float
    step: float

    @property
    def width(self) -> float:
        """Or 1 if it has none, so that it can be divided by."""
        return self.high - self.low or 1.0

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


def fit_extent(values: np.ndarray, owners: Owners) -> Extent:
    counted, (low, high) = owners.tally(values), owners.bounds(values)
    shared = counted.values[counted.common]
    low, high = min(low, high, shared.min(initial=np.inf)), max(low, high, shared.max(initial=-np.inf))
    return Extent(float(low), float(high), grid_step(counted.values))


def grid_step(values: np.ndarray) -> float:
    """The largest decimal number that divides every value, or 0 if there is none."""
    sizes = np.abs(values[values != 0])
    if len(sizes) == 0:
        return 1.0
    sizes = sizes[sizes > 1e-12 * np.median(sizes)]  # the rest is what binary arithmetic leaves of a zero
    for decimals in range(MAX_DECIMALS + 1):
        scaled = sizes * 10.0**decimals
        if scaled.max() > 2.0**53 or (decimals and scaled.max() > 1e13):
            break
        if np.all(np.abs(scaled - np.round(scaled)) <= 1e-15 * scaled + 1e-7) and scaled.min() > 0.5:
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
        mass = np.diff(self.interval(inside), axis=0)[0]
        width = self.extent.step or span / 1000
        density = np.maximum((around[1] - around[0]) / np.maximum(stop - start, width), mass / width)
        return np.log(density) - 10 * np.log1p(5 * np.abs(values - inside) / span)

    def _cdf(self, values: np.ndarray, side: str) -> np.ndarray:
        quantiles, probabilities = np.array(self.quantiles), np.array(self.probabilities)
        after = np.clip(np.searchsorted(quantiles, values, side), 1, len(quantiles) - 1)  # type: ignore[call-overload]
        start, width = quantiles[after - 1], quantiles[after] - quantiles[after - 1]
        past = values > start if side == "left" else values >= start
        share = np.divide(values - start, width, out=past.astype(float), where=width > 0)
        return probabilities[after - 1] + np.clip(share, 0, 1) * (probabilities[after] - probabilities[after - 1])


def fit_marginal(values: np.ndarray, owners: Owners) -> Marginal:
    counted, extent = owners.tally(values), fit_extent(values, owners)
    distinct, mass = counted.values, counted.counts / counted.counts.sum()
    upper, flat = mass.cumsum(), counted.common.copy()
    if flat.sum() > MAX_FLATS:
        flat &= counted.counts > np.sort(counted.counts[flat])[-MAX_FLATS - 1]
    group = _knot_groups(values, counted, flat, owners)

    def group_means(of: np.ndarray) -> np.ndarray:
        """Each distinct value counts once, so that an owner with many rows can't pull a knot onto theirs."""
        sizes = np.bincount(group[group >= 0])
        return np.bincount(group[group >= 0], of[group >= 0])[sizes > 0] / sizes[sizes > 0]

    probabilities = np.concatenate([[0], (upper - mass)[flat], upper[flat], group_means(upper - mass / 2), [1]])
    quantiles = np.concatenate([[extent.low], distinct[flat], distinct[flat], group_means(distinct), [extent.high]])
    inside = (quantiles >= extent.low) & (quantiles <= extent.high)
    probabilities = np.sort(np.clip(probabilities[inside], 0, 1)).round(9)
    return Marginal(tuple(probabilities.tolist()), tuple(np.sort(quantiles[inside]).tolist()), extent)


def _knot_groups(values: np.ndarray, counted: Tally, flat: np.ndarray, owners: Owners) -> np.ndarray:
    """For each distinct value, the knot that it goes into, or -1.

    Groups are even in the arcsine of the probability, which makes them finer in the tails. None spans a flat.
    """
    run, stretch = np.flatnonzero(~flat), flat.cumsum()
    upper = np.minimum(counted.counts.cumsum() / counted.counts.sum(), 1)
    band = (KNOTS * np.arcsin(np.sqrt(upper[run])) / (np.pi / 2)).astype(int)
    band = band[np.arange(len(run)) // MIN_SUPPORT * MIN_SUPPORT]
    group = np.full(len(flat), -1)
    _, firsts, group[run] = np.unique(band + (KNOTS + 1) * stretch[run], return_index=True, return_inverse=True)
    stretches = stretch[run][firsts]
    large = np.bincount(group[run]) >= MIN_SUPPORT
    if owners.groupings:
        present = ~np.isnan(values)
        places, holding = np.searchsorted(counted.values, values[present]), owners.take(present)
        while True:
            large = np.minimum(np.bincount(group[run]), holding.support(group[places], len(stretches))) >= MIN_SUPPORT
            joins = _joins(~large, stretches)
            if not joins.any():
                break
            group[run], stretches = (np.cumsum(~joins) - 1)[group[run]], stretches[~joins]
    return np.where(np.append(large, False)[group], group, -1)


def _joins(small: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """The groups that join the one before: each that follows a small one, unless that has just joined another."""
    joins = np.zeros(len(small), bool)
    for place in np.flatnonzero(small[:-1] & (np.diff(stretches) == 0)):
        joins[place + 1] = not joins[place]
    return joins


def _decimals(step: float) -> int:
    return next((decimals for decimals in range(MAX_DECIMALS) if round(step, decimals) == step), MAX_DECIMALS)
