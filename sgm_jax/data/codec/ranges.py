"""States that keep to a range of a number: an age band's ages, or a salary that is blank only for children."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from sgm_jax.data.codec.stages import UNKNOWN, ByColumn
from sgm_jax.privacy.owners import Owners

LEAST_EXPECTED = 20
"""If the state went on past its edge as it was, it would have this many more owners."""
EDGE_OWNERS = 15
"""The last ones before an edge. They show whether the state stops there, or merely fades out."""
_FADED = 0.5
_SCREENED_ROWS, _MOST_PAIRS, _FEWEST_FIELDS, _MOST_CANDIDATES = 5000, 5000, 8, 200


@dataclass(frozen=True)
class Range:
    """Where the field has this token, the number is at most `edge` or, with a `sign` of -1, at least."""

    field: int
    token: int
    number: int
    sign: float
    edge: float

    def broken(self, values: ByColumn, tokens: Int[np.ndarray, "row field"]) -> np.ndarray:
        return (tokens[:, self.field] == self.token) & (self.sign * values[self.number] > self.sign * self.edge)


def find_ranges(
    numbers: Mapping[int, np.ndarray],
    tokens: Int[np.ndarray, "row field"],
    choices: Mapping[int, int],
    owners: Owners,
) -> tuple[Range, ...]:
    """`choices` has the column of each field with several tokens."""
    likeliest = sorted(_candidates(numbers, tokens, choices), reverse=True)[:_MOST_CANDIDATES]
    found = []
    for _, field, token, number, sign in likeliest:
        edge = _upper_edge(sign * numbers[number], tokens[:, field] == token, owners)
        if edge is not None:
            found.append(Range(field, token, number, sign, sign * edge))
    return tuple(found)


def _candidates(
    numbers: Mapping[int, np.ndarray], tokens: np.ndarray, choices: Mapping[int, int]
) -> Iterator[tuple[float, int, int, int, float]]:
    """With how many of the state's rows chance would have put past its last one."""
    few_rows = np.random.default_rng(0).permutation(len(tokens))[:_SCREENED_ROWS]
    few_tokens, reach = np.asfortranarray(tokens[few_rows]), max(_FEWEST_FIELDS, _MOST_PAIRS // max(1, len(numbers)))
    for number, cells in numbers.items():
        rising = np.argsort(cells[few_rows])[: np.count_nonzero(~np.isnan(cells[few_rows]))]
        ordered = cells[few_rows[rising]]
        shares_beyond = {
            1.0: 1 - np.searchsorted(ordered, ordered, "right") / max(1, len(ordered)),
            -1.0: np.searchsorted(ordered, ordered) / max(1, len(ordered)),
        }
        for field in _nearest_fields(number, choices, reach):
            slots = few_tokens[rising, field] - UNKNOWN
            counts = np.bincount(slots)
            for sign, beyond in shares_beyond.items():
                least_beyond = np.ones(len(counts))
                np.minimum.at(least_beyond, slots, beyond)
                expected = (counts * least_beyond)[1:]
                for token in np.flatnonzero(expected >= LEAST_EXPECTED / 2).tolist():
                    yield float(expected[token]), field, token, number, sign


def _nearest_fields(column: int, choices: Mapping[int, int], count: int) -> Sequence[int]:
    others = (field for field, own_column in choices.items() if own_column != column)
    return sorted(others, key=lambda field: abs(choices[field] - column))[:count]


def _upper_edge(cells: np.ndarray, in_state: np.ndarray, owners: Owners) -> float | None:
    """A little past the state's safe bound, so that it is nobody's value. None unless the state stops there sharply."""
    in_state = in_state & ~np.isnan(cells)
    own, holders = cells[in_state], owners.take(in_state)
    holder_count = int(holders.support(np.zeros(len(own), int), 1)[0])
    if holder_count < 2 * EDGE_OWNERS:
        return None
    near_edge, bound = np.quantile(own, 1 - EDGE_OWNERS / holder_count), holders.bounds(own)[1]
    edge = bound + max(0.0, bound - float(near_edge))
    if own.max() > edge:
        return None
    share_at_edge = in_state[(cells >= near_edge) & (cells <= own.max())].mean()
    share_within = in_state[(cells >= own.min()) & (cells <= own.max())].mean()
    expected = share_at_edge * np.count_nonzero(cells > edge) * holder_count / len(own)
    return edge if share_at_edge >= _FADED * share_within and expected >= LEAST_EXPECTED else None
