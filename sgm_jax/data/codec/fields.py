"""A field is one modelled quantity. Each of its cells is a token and, under the first token only, a number.

The tokens are, in order and where the field has them: "a number from the marginal", each level (a category, or a
spike such as zero), each reference ("what that formula gives"), and "missing".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sgm_jax.data.codec.marginal import Marginal
from sgm_jax.data.codec.stages import UNKNOWN, FieldValues, ObservedFields, Tokenised

NUMBER = 0
"""The token of a cell that holds a number, in a field that has a marginal."""
LARGE_SHARE = 0.05
"""A spike with this share of the cells is one wherever it lies, and comes before any reference."""
_QUADRATURE_POINTS = 1000


@dataclass(frozen=True)
class Field:
    levels: tuple[float, ...] = ()
    marginal: Marginal | None = None
    references: int = 0
    """How many formulas it often equals. Their results are passed to its methods."""
    missing: bool = False
    ordered: bool = True
    """Whether its values are quantities, and not labels."""
    frequencies: tuple[float, ...] = ()
    """Of the tokens."""
    token_z: tuple[float, ...] = ()
    """For each token, its level's place among the field's values as a normal score, or 0 where that means nothing."""

    @property
    def token_count(self) -> int:
        return self.first_reference + self.references + self.missing

    @property
    def first_level(self) -> int:
        return int(self.marginal is not None)

    @property
    def first_reference(self) -> int:
        return self.first_level + len(self.levels)

    @property
    def missing_token(self) -> int:
        return self.token_count - 1 if self.missing else UNKNOWN

    @property
    def level_frequencies(self) -> np.ndarray:
        return np.array(self.frequencies[self.first_level : self.first_reference])

    @property
    def span(self) -> tuple[float, float]:
        """Its lowest and highest value."""
        ends = list(self.levels)
        if self.marginal:
            ends += [self.marginal.extent.low, self.marginal.extent.high]
        return min(ends), max(ends)

    def moments(self) -> tuple[float, float]:
        """The mean and deviation of its numbers and levels, or NaN and 0 if it has none."""
        values, weights = np.array(self.levels), self.level_frequencies
        if self.marginal:
            spacing = 1 / _QUADRATURE_POINTS
            values = np.append(values, self.marginal.quantile(np.arange(spacing / 2, 1, spacing)))
            weights = np.append(weights, np.full(_QUADRATURE_POINTS, self.frequencies[NUMBER] / _QUADRATURE_POINTS))
        if len(values) == 0:
            return np.nan, 0.0
        if np.ptp(values) == 0:
            return float(values[0]), 0.0
        mean = np.average(values, weights=weights)
        return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))

    def token_values(self, reference: float = np.nan) -> np.ndarray:
        """What each token stands for. A number's token has 0, and each reference has the given stand-in."""
        values = np.full(self.token_count, np.nan)
        values[: self.first_level] = 0
        values[self.first_level : self.first_reference] = self.levels
        values[self.first_reference : self.first_reference + self.references] = reference
        return values

    def tokenise(self, values: np.ndarray, references: Sequence[np.ndarray] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's token, and its number or NaN."""
        tokens = np.full(len(values), NUMBER if self.marginal else UNKNOWN, np.int32)
        if self.levels:
            levels = np.array(self.levels)
            place = nearest(levels, values)
            # With no marginal to fall to, a rare number takes the nearest level.
            matched = (levels[place] == values) | (self.ordered and not self.marginal)
            tokens[matched] = self.first_level + place[matched]
        if references:
            # A reference explains a value better than a small spike does, but zero beside zero is just two zeros.
            large_spikes = self.first_level + np.flatnonzero(self.level_frequencies >= LARGE_SHARE)
            unexplained = ~np.isin(tokens, large_spikes)
            for token, results in reversed(list(enumerate(references, self.first_reference))):
                tokens[unexplained & equal(values, results)] = token
        tokens[np.isnan(values)] = self.missing_token
        holds_number = (tokens == NUMBER) & bool(self.marginal)
        return tokens, np.where(holds_number, values, np.nan)

    def detokenise(self, tokens: np.ndarray, numbers: np.ndarray, references: Sequence[np.ndarray] = ()) -> np.ndarray:
        values = self.token_values()[tokens]
        if self.marginal:
            values = np.where(tokens == NUMBER, numbers, values)
        for token, results in enumerate(references, self.first_reference):
            chosen = tokens == token
            values[chosen] = np.where(np.isnan(results), numbers, results)[chosen]
        return values


ABSENT = Field(missing=True, frequencies=(1.0,), token_z=(0.0,))
"""A field whose every cell is missing."""


References = Mapping[int, Sequence[np.ndarray]]
"""For each field that has any, the results of its references."""


def tokenise_fields(fields: Sequence[Field], values: FieldValues, references: References | None = None) -> Tokenised:
    shape = len(values[0]), len(fields)
    tokens, numbers = np.empty(shape, np.int32, order="F"), np.empty(shape, order="F")
    for place, (field, cells) in enumerate(zip(fields, values, strict=True)):
        tokens[:, place], numbers[:, place] = field.tokenise(cells, (references or {}).get(place, ()))
    return Tokenised(tokens, numbers)


def tokenise_observed_fields(
    fields: Sequence[Field], observed: ObservedFields, references: References | None = None
) -> Tokenised:
    tokenised = tokenise_fields(fields, FieldValues(observed), references)
    for place, cells in enumerate(observed):
        tokenised.tokens[np.isnan(cells), place] = UNKNOWN
    return tokenised


def detokenise_fields(fields: Sequence[Field], tokenised: Tokenised) -> FieldValues:
    """For fields with no references."""
    by_field = zip(fields, tokenised.tokens.T, tokenised.numbers.T, strict=True)
    return FieldValues([field.detokenise(tokens, numbers) for field, tokens, numbers in by_field])


def impossibilities(fields: Sequence[Field], values: FieldValues, tokenised: Tokenised) -> np.ndarray:
    """For each row, a count of the cells that no sample could hold. A number counts more the further out it is."""
    count = (tokenised.tokens == UNKNOWN).sum(1).astype(float)
    for field, cells in zip(fields, values, strict=True):
        if field.ordered and field.levels and not field.marginal:
            levels = np.array(field.levels)
            unit = np.ptp(levels) or abs(levels[0]) or 1
            distance = np.abs(cells - levels[nearest(levels, cells)]) / unit
            count += np.where(distance > 1e-9, 1 + np.log1p(distance), 0)
    return count


def equal(values: np.ndarray, results: np.ndarray) -> np.ndarray:
    """But for binary noise."""
    return np.abs(values - results) <= 1e-12 * np.abs(values)


def nearest(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the index of the closest of the rising keys."""
    return np.searchsorted((keys[1:] + keys[:-1]) / 2, values)
