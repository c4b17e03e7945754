"""A sample of a table's rows, ready to be searched for owners."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgm_jax.privacy.linking import combinations, first_rows
from sgm_jax.privacy.owners import Grouping
from sgm_jax.privacy.ties import Ranks, Ties, compare_ties, rank
from sgm_jax.privacy.traits import FEWEST_UNNAMED, Trait

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 20_000, 100_000


@dataclass(frozen=True, eq=False)
class Search:
    traits: Sequence[Trait]
    rows: np.ndarray
    """Those that are searched. Ties show in a sample, since each row can pair with every other."""
    ranks: Ranks
    private: np.ndarray
    """A mask over the traits: those that are not public, and don't just go with one that is."""

    def ties(self, seeds: Sequence[int], known: Sequence[Grouping] = ()) -> Ties | None:
        """Those in the `seeds` columns that the known groupings don't already explain."""
        places = np.flatnonzero(self.traits[seeds[0]].telling[self.rows])
        for grouping in known:
            cells = [grouping.owner[self.rows[places]], self.ranks.places[places, seeds[0]]]
            places = places[first_rows(combinations(cells))]
        return compare_ties(self.ranks, seeds, places)

    def among(self, mask: np.ndarray, but: Sequence[int] = ()) -> list[Trait]:
        """The chosen traits, with the most distinct first."""
        chosen = (self.traits[index] for index in np.flatnonzero(mask).tolist() if index not in but)
        return sorted(chosen, key=lambda trait: -trait.distinct)

    @cached_property
    def informative(self) -> np.ndarray:
        """A product's price adds nothing to the product, but the product does tell rows apart."""
        return self.private | [trait.public for trait in self.traits]


def start_search(traits: Sequence[Trait]) -> Search:
    count, most = len(traits[0].values), int(np.clip(_CELLS // len(traits), _FEWEST_ROWS, _MOST_ROWS))
    rows = np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
    search = Search(
        traits, rows, rank([trait.values[rows] for trait in traits]), np.array([not t.public for t in traits])
    )
    private = search.private.copy()
    for index, trait in enumerate(traits):
        if trait.public and trait.distinct >= FEWEST_UNNAMED and (ties := search.ties([index])):
            private &= ~ties.constant
    return replace(search, private=private)
