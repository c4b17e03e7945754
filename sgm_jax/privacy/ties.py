"""What rows that tie in some columns have in common, beyond what rows that nearly tie there do.

Two rows with the very same salary and the very same home are one person's. Two with the same temperature in Celsius
also agree in Fahrenheit, but then so do rows a degree apart, nearly. The difference marks an owner.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

OWN_AGREEMENT = 0.85
"""How far a column's agreement among ties must go from chance to certainty. The rest allows for cells that differ."""
NEAR_SHARE = 0.1
"""Values are near when at most this share of their column's distinct values lies between them."""
FEWEST_TIES = 5
_CELLS_COMPARED, _FEWEST_PAIRS, _MOST_PAIRS = 100_000, 48, 1000
_FINE_REACH, _LEAST_IN_STEP = 20, 0.2


@dataclass(frozen=True, eq=False)
class Ranks:
    """Some rows of a table, with each cell as the place of its value among the column's distinct ones."""

    places: np.ndarray
    """Shaped (row, column), with a large negative number for a missing cell."""
    reach: np.ndarray
    """For each column, the most places apart that are near. Labels such as A1 and A2 sort as numbers do."""


@dataclass(frozen=True, eq=False)
class Ties:
    """Each array has a share of pairs of rows for each column. Every tied value counts alike, however many hold it."""

    count: int
    """Of the values that were compared."""
    coverage: float
    """The share of the rows that tie with another."""
    same: np.ndarray
    """Tied rows agree."""
    near: np.ndarray
    """Rows with neighbouring values are near each other."""
    by_chance: np.ndarray
    """What `same` would be if a tie meant no more than a near miss."""
    closer: np.ndarray
    """The tied row is closer than the neighbouring one, with a draw as a half."""
    next_door: np.ndarray
    """Rows with neighbouring values have neighbouring ones here too, though the column has hundreds."""

    @property
    def in_step(self) -> np.ndarray:
        """The columns that a formula ties to it in some rows, as a start date is to the days until a study's end."""
        return (self.next_door > _LEAST_IN_STEP) & (self.by_chance < self.next_door / 4) & ~self.constant

    @property
    def constant(self) -> np.ndarray:
        """The columns that the ties settle, for whatever reason."""
        return self.same - self.by_chance > OWN_AGREEMENT * (1 - self.by_chance)

    @property
    def owned(self) -> np.ndarray:
        """Those of them that are no smooth function of what ties."""
        return (self.same - self.near > OWN_AGREEMENT * (1 - self.near)) & self._beyond(self.same, self.near)

    @property
    def alike(self) -> np.ndarray:
        """The columns in which each tied value has a level of its own, as a patient has a usual blood pressure."""
        return (self.closer > 0.75) & self._beyond(self.closer, np.full_like(self.closer, 0.5)) & ~self.constant

    @property
    def splitting(self) -> np.ndarray:
        """The columns in which some tied rows agree exactly, and far too many, as if they mixed a few owners."""
        return ~self.constant & (self.same > 2 * self.by_chance) & self._beyond(self.same, self.by_chance)

    def _beyond(self, share: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """By Chernoff's bound, allowing for the number of pairs of columns that are tried."""
        chance = (chance * self.count + 1) / (self.count + 2)
        nats = self.count * (rel_entr(share, chance) + rel_entr(1 - share, 1 - chance))
        return (share > chance) & (nats > 5 + 2 * np.log(len(share)))


def rank(columns: Sequence[np.ndarray]) -> Ranks:
    places, reach = np.empty((len(columns[0]), len(columns)), np.int32), np.zeros(len(columns), np.int32)
    for index, column in enumerate(columns):
        distinct, place = np.unique(column, return_inverse=True)
        places[:, index] = np.where(np.isnan(column), -(2**30), place)
        reach[index] = NEAR_SHARE * len(distinct)
    return Ranks(places, reach)


def compare_ties(ranks: Ranks, columns: Sequence[int], rows: np.ndarray) -> Ties | None:
    """Among `rows`, of those that tie in all of `columns`. None if too few do."""
    keys = ranks.places[rows[:, None], list(columns)]
    order = np.lexsort(keys.T[::-1])
    starts = np.flatnonzero(np.append(True, np.diff(keys[order], axis=0).any(1)))
    sizes = np.diff(starts, append=len(rows))
    repeated = np.flatnonzero(sizes > 1)
    if len(repeated) < FEWEST_TIES:
        return None
    generator = np.random.default_rng(0)
    pairs = int(np.clip(_CELLS_COMPARED // len(ranks.reach), _FEWEST_PAIRS, _MOST_PAIRS))
    value = np.resize(generator.permutation(repeated), pairs)
    neighbour = np.where(value + 1 < len(sizes), value + 1, value - 1)
    first = generator.integers(sizes[value])
    second = (first + generator.integers(1, sizes[value])) % sizes[value]
    picks = starts[value] + first, starts[value] + second, starts[neighbour] + generator.integers(sizes[neighbour])
    anchor, tied, beside = (ranks.places[rows[order[pick]]] for pick in picks)
    to_tied, to_beside = np.abs(anchor - tied), np.abs(anchor - beside)
    off_by_one = (to_tied == 1).mean(0) / 2 * (ranks.reach > 0)
    return Ties(
        count=min(pairs, len(repeated)),
        coverage=float(sizes[repeated].sum() / len(rows)),
        same=(to_tied == 0).mean(0),
        near=(to_beside <= ranks.reach).mean(0),
        by_chance=np.maximum((to_beside == 0).mean(0), off_by_one),
        closer=(1 + np.sign(to_beside - to_tied).mean(0)) / 2,
        next_door=(to_beside == 1).mean(0) * (ranks.reach >= _FINE_REACH),
    )
