"""From drawn tokens and numbers to every column's values, with the computed columns worked out from the others."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sgm_jax.data.codec.codec import Codec, join_dates
from sgm_jax.data.codec.stages import ColumnValues, ObservedColumns, Tokenised

_SMALLEST_MISS = 9
"""In decimals of a column's range. Less is binary noise."""


class Decoded(NamedTuple):
    values: ColumnValues
    violation: Float[np.ndarray, " row"]
    """How far the computed cells are from the observed ones, plus 1 for each range or rule that the row breaks."""


def detokenise(
    codec: Codec, drawn: Tokenised, observed: ObservedColumns | None = None, bounded: bool = True
) -> Decoded:
    """An observed cell takes the drawn one's place, and other columns are computed from it.

    Unless they are `bounded`, values may leave the range that was learned, as a forecast's must.
    """
    decoder = _Decoder(codec, drawn, observed, bounded)
    values = ColumnValues([decoder[index] for index in range(len(codec.columns))])
    broken = sum(bound.broken(values) for bound in codec.pool_bounds) + sum(
        rule.broken(values) for rule in codec.checks
    )
    return Decoded(values, decoder.violation + broken)


class _Decoder:
    """Works out a column when it is first asked for, so that sources come before what is computed from them."""

    def __init__(self, codec: Codec, drawn: Tokenised, observed: ObservedColumns | None, bounded: bool) -> None:
        self.columns, self.drawn, self.observed, self.bounded = codec.columns, drawn, observed, bounded
        self.first_fields = np.cumsum([0, *(len(column.fields) for column in codec.columns)])
        self.violation = np.zeros(len(drawn.tokens))
        self.finished: dict[int, np.ndarray] = {}

    def __getitem__(self, index: int) -> np.ndarray:
        if index not in self.finished:
            values = self._in_range(index, self._looked_up(index))
            self.finished[index] = self._as_observed(index, values)
        return self.finished[index]

    def _modelled(self, index: int) -> np.ndarray:
        column = self.columns[index]
        if not column.fields:
            return np.full(len(self.violation), np.nan)
        field_values = [
            field.detokenise(
                self.drawn.tokens[:, place], self.drawn.numbers[:, place], column.reference_remainders(self)
            )
            for place, field in enumerate(column.fields, self.first_fields[index])
        ]
        remainder = join_dates(*field_values) if column.by_weeks else field_values[0]
        return column.formula.apply(self) + remainder

    def _looked_up(self, index: int) -> np.ndarray:
        lookup = self.columns[index].lookup
        if lookup is None:
            return self._modelled(index)
        source = self[lookup.source]
        looked_up = lookup.apply(source, self.columns[lookup.source].type)
        return np.where(lookup.settles(source), looked_up, self._modelled(index))

    def _in_range(self, index: int, values: np.ndarray) -> np.ndarray:
        column = self.columns[index]
        if column.extent is None:
            return values
        if self.bounded and (column.computed or column.by_weeks or column.references):
            free = True if self.observed is None else np.isnan(self.observed[index])
            self.violation += free & column.extent.excludes(values)
        # Clipping a computed column would break its formula.
        return column.extent.conform(values) if self.bounded and not column.computed else column.extent.snap(values)

    def _as_observed(self, index: int, values: np.ndarray) -> np.ndarray:
        if self.observed is None:
            return values
        column, observed = self.columns[index], self.observed[index]
        free = np.isnan(observed)
        if column.computed:
            miss = np.abs(values - observed) / (column.extent.width if column.extent else 1)
            self.violation[~free] += np.nan_to_num(miss[~free], nan=1).round(_SMALLEST_MISS)
        return np.where(free, values, observed)
