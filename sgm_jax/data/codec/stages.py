"""The stages that a table passes through between a data frame and the networks. Each has a type of its own.

DataFrame  <->  ColumnValues  <->  FieldValues  <->  Tokenised  <->  rows.encoding.Rows

A NaN among values is a missing cell. The two `Observed` types are for partial rows, where it is a cell to draw.
"""

from collections.abc import Sequence
from typing import NamedTuple, NewType, Protocol

import numpy as np
from jaxtyping import Float, Int

ColumnValues = NewType("ColumnValues", list[np.ndarray])
"""An array of floats for each column: a number itself, a date's seconds, or a level's index."""

FieldValues = NewType("FieldValues", list[np.ndarray])
"""An array for each field, which is what is left to model once the computed columns are taken out."""

ObservedColumns = NewType("ObservedColumns", list[np.ndarray])
ObservedFields = NewType("ObservedFields", list[np.ndarray])

UNKNOWN = -1
"""The token of a cell that is not observed, or that holds a level which its field doesn't have."""


class ByColumn(Protocol):
    """Gives a column's values by its index."""

    def __getitem__(self, index: int, /) -> np.ndarray: ...


class Tokenised(NamedTuple):
    tokens: Int[np.ndarray, "row field"]
    numbers: Float[np.ndarray, "row field"]
    """In the data's own units. NaN unless the token says that the cell holds a number."""

    def of_fields(self, places: Sequence[int]) -> "Tokenised":
        return Tokenised(self.tokens[:, places], self.numbers[:, places])


def nothing_observed(rows: int, count: int) -> list[np.ndarray]:
    """For `count` columns or fields."""
    return [np.full(rows, np.nan)] * count


def observed_or(observed: Sequence[np.ndarray], drawn: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [np.where(np.isnan(known), guess, known) for known, guess in zip(observed, drawn, strict=True)]


def take_observed(observed: ObservedColumns | None, rows: np.ndarray) -> ObservedColumns | None:
    return None if observed is None else ObservedColumns([cells[rows] for cells in observed])
