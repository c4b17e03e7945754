"""A column as the search for owners sees it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

Role = Literal["key", "person", "serial", "measured", "count", "label"]
"""A key is an identifier, and so is a person. A serial is a run of whole numbers that may turn out to be a key.
A count is a number with too few values to single anyone out."""

FEWEST_UNNAMED = 10
"""Unless a key names them, fewer groups than this are the levels of something, and not owners."""
MOST_UNNAMED_ROWS = 200
"""Likewise, groups of more rows than this are periods, routes or products."""


@dataclass(frozen=True, eq=False)
class Trait:
    name: Hashable
    values: np.ndarray
    """Floats, with NaN for missing. Those of a key or a label number its distinct cells."""
    role: Role
    distinct: int
    public: bool = False
    """Whether its values are things, such as cities or dates, so that what goes with them is nobody's."""

    @property
    def is_key(self) -> bool:
        return self.role in ("key", "person")

    @property
    def ordered(self) -> bool:
        return self.role in ("serial", "measured", "count")

    @property
    def telling(self) -> np.ndarray:
        """The rows whose cell could tie them to another. Zero is everybody's."""
        return ~np.isnan(self.values) & ((self.values != 0) | (self.role != "measured"))
