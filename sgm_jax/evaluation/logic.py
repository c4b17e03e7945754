"""The rules that every real row keeps, and how often the synthetic rows break each."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.constraints import contradicts_lookup
from sgm_jax.data.codec.fields import equal
from sgm_jax.data.codec.fitting import codec_for
from sgm_jax.data.codec.stages import ColumnValues
from sgm_jax.data.columns.names import Scalar
from sgm_jax.evaluation.comparison import Comparison
from sgm_jax.evaluation.table_scores import some_rows

MOST_ROWS = 100_000
_KEPT_SHARE = 0.7
"""A relation that holds in some real rows counts as lost if it holds in under this share of as many synthetic ones."""


class BrokenRule(NamedTuple):
    text: str
    columns: tuple[Scalar, ...]
    synthetic: float
    """The share of the rows that break it."""
    real: float | None
    """That of the held-out rows, which shows how far the rule is an accident of the training rows."""


class Logic(NamedTuple):
    scores: dict[str, float]
    broken: list[BrokenRule]
    """The most often broken first."""
    lost: list[str]
    """Relations that hold in many real rows and in far fewer synthetic ones."""


class _Check(NamedTuple):
    text: str
    columns: Iterable[int]
    broken: list[np.ndarray]
    """A mask over the synthetic rows, and perhaps one over the held-out."""


def check_logic(comparison: Comparison) -> Logic:
    rows = some_rows(np.arange(len(comparison.real)), MOST_ROWS)
    real = ColumnValues(list(np.array(comparison.real[rows].T)))
    codec = codec_for(list(comparison.columns), real, comparison.owners.take(rows), rules=[])
    tables = (table for table in (comparison.synthetic, comparison.holdout) if table is not None)
    sides = [ColumnValues(list(np.array(some_rows(table, MOST_ROWS).T))) for table in tables]

    impossible, broken = [np.zeros(len(side[0]), bool) for side in sides], []
    listed: dict[frozenset[int], np.ndarray] = {}
    tokens = [codec.tokenise(side).tokens for side in sides]
    for check in (*_rules(codec, sides), *_exclusions(codec, tokens), *_ranges_and_regions(codec, sides, tokens)):
        # Rows that an earlier rule on the same columns has listed tell nothing new.
        columns = frozenset(check.columns)
        is_new = np.any(check.broken[0] & ~listed.get(columns, np.False_))
        impossible = [so_far | mask for so_far, mask in zip(impossible, check.broken, strict=True)]
        synthetic, *held_out = (float(mask.mean()) for mask in check.broken)
        if is_new:
            listed[columns] = check.broken[0] | listed.get(columns, np.False_)
            names = tuple(codec.columns[index].name for index in sorted(columns))
            broken.append(BrokenRule(check.text, names, synthetic, next(iter(held_out), None)))
    scores = {
        name: float(mask.mean()) for name, mask in zip(("impossible", "impossible_real"), impossible, strict=False)
    }
    return Logic(scores, sorted(broken, key=lambda rule: -rule.synthetic), list(_lost(codec, real, sides[0])))


def _rules(codec: Codec, sides: list[ColumnValues]) -> Iterator[_Check]:
    names = [column.name for column in codec.columns]
    for rule in codec.rules:
        yield _Check(rule.text, rule.columns, [rule.broken(side) for side in sides])
    for index, column in enumerate(codec.columns):
        if column.lookup:
            text = f"{column.name} follows from {names[column.lookup.source]}"
            yield _Check(
                text, [index, column.lookup.source], [contradicts_lookup(codec, index, side) for side in sides]
            )
        elif column.formula.exact and column.extent:
            wrong = [np.abs(column.remainder(side[index], side) - column.constant) > 0 for side in sides]
            yield _Check(f"{column.name} = {column.written_formula(names)}", [index, *column.formula.columns], wrong)


def _exclusions(codec: Codec, tokens: list[np.ndarray]) -> Iterator[_Check]:
    """One for each pair of columns, named by the pair of states that the synthetic rows hold most often."""
    fields, field_columns = codec.fields, codec.field_columns
    for exclusion in codec.exclusions:
        broken = [exclusion.broken(fields, side) for side in tokens]
        places, text = [exclusion.first, exclusion.second], ""
        if broken[0].any():
            pairs, counts = np.unique(tokens[0][broken[0]][:, places], axis=0, return_counts=True)
            first, second = map(partial(_state, codec), places, pairs[counts.argmax()], strict=True)
            text = f"never {first} with {second}" + (", and the like" if len(pairs) > 1 else "")
        yield _Check(text, {field_columns[place] for place in places}, broken)


def _ranges_and_regions(codec: Codec, sides: list[ColumnValues], tokens: list[np.ndarray]) -> Iterator[_Check]:
    names, field_columns = [column.name for column in codec.columns], codec.field_columns
    for limit in codec.ranges:
        state, side = _state(codec, limit.field, limit.token), "high" if limit.sign > 0 else "low"
        text = f"never {state} with so {side} a {names[limit.number]}"
        broken = list(map(limit.broken, sides, tokens, strict=True))
        yield _Check(text, [field_columns[limit.field], limit.number], broken)
    for regions in codec.regions:
        index, (first, second) = field_columns[regions.field], regions.numbers
        text = f"{names[index]} follows from {names[first]} and {names[second]}"
        yield _Check(text, [index, first, second], list(map(regions.broken, sides, tokens, strict=True)))


def _state(codec: Codec, place: int, token: int) -> str:
    field, index = codec.fields[place], codec.field_columns[place]
    column, names = codec.columns[index], [column.name for column in codec.columns]
    if token == field.missing_token:
        return f"{column.name} missing"
    if token >= field.first_reference:
        return f"{column.name} = {column.references[token - field.first_reference].written(names)}"
    if token < field.first_level or column.by_weeks or column.formula.terms:
        return f"such a value of {column.name}"
    level = column.type.decode(np.array([field.levels[token - field.first_level]]), np.random.default_rng(0))
    return f"{column.name} = {str(level.iloc[0]).removesuffix('.0')}"


def _lost(codec: Codec, real: ColumnValues, synthetic: ColumnValues) -> Iterator[str]:
    names = [column.name for column in codec.columns]
    for index, column in enumerate(codec.columns):
        for formula in column.references:
            ours, theirs = (
                np.mean(equal(side[index], np.asarray(formula.apply(side))) & (side[index] != 0))
                for side in (real, synthetic)
            )
            noise = 3 * np.sqrt(ours / len(synthetic[index]))
            if theirs < min(_KEPT_SHARE * ours, ours - noise):
                relation = f"{column.name} = {formula.written(names)}"
                yield f"{relation} in {ours:.0%} of real rows, and {theirs:.0%} of synthetic ones"
