"""Rules that every row obeys, such as `low <= high` or `total = a + b`: parsing and finding them."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.columns.names import require_columns
from sgm_jax.errors import InputError

HALF_STEP = 0.501
"""How far off its grid, in steps, an equation may come out by rounding alone."""
_Linear = dict[int | None, float]
"""Weights by column, with the constant under None."""


@dataclass(frozen=True)
class Rule:
    """left + constant, in this relation to right."""

    text: str
    left: Formula
    relation: Literal["<", "<=", "="]
    right: Formula
    constant: float = 0.0

    @property
    def columns(self) -> set[int]:
        return {*self.left.columns, *self.right.columns}

    def excess(self, values: Sequence[np.ndarray]) -> np.ndarray:
        left, right = (np.asarray(side.apply(values)) for side in (self.left, self.right))
        excess = left + self.constant - right
        return np.where(np.abs(excess) <= 1e-14 * (np.abs(left) + np.abs(right)), 0, excess)

    def broken(self, values: Sequence[np.ndarray], rounding: float = 0.0) -> np.ndarray:
        """A row with a missing cell breaks no rule on it."""
        excess = self.excess(values)
        if self.relation == "=":
            return np.abs(excess) > rounding
        return excess >= 0 if self.relation == "<" else excess > 0


def parse_rules(text: str, names: Sequence[object]) -> list[Rule]:
    """A chain such as `a <= b <= c` gives several. The text is only parsed, never run."""
    places = {str(name): index for index, name in enumerate(names)}
    pieces = re.split(r"""(`[^`]*`|"[^"]*"|'[^']*')""", text)
    source = "".join(repr(p[1:-1]) if i % 2 else re.sub("(?<![<>=!])=(?!=)", "==", p) for i, p in enumerate(pieces))
    try:
        tree = ast.parse(source.strip(), mode="eval").body
        if not isinstance(tree, ast.Compare):
            raise SyntaxError
        sides = [tree.left, *tree.comparators]
        return [_rule(text, *parts, places) for parts in zip(sides, tree.ops, sides[1:], strict=False)]
    except (SyntaxError, RecursionError, ZeroDivisionError):
        raise InputError(
            f"the rule {text!r} can't be read. Compare sums of columns and numbers by <, <=, >, >= or =, as in "
            '"total = a + b", and put an awkward column name in `backticks`'
        ) from None


def find_orderings(values: Mapping[int, np.ndarray], names: Sequence[object]) -> list[Rule]:
    """Orderings that hold in every row, between columns so alike in scale that shuffled rows would often break them."""
    if len(values) < 2:
        return []
    indices, columns = list(values), list(values.values())
    rows = np.random.default_rng(0).permutation(len(columns[0]))[:500]
    below = _likely_orderings(np.array([column[rows] for column in columns]))
    checked = np.zeros_like(below)
    # Only the links that no chain implies are checked on every row. One that fails may bare others.
    while (links := _unimplied(below & ~below.T) & ~checked).any():
        for low, high in np.argwhere(links):
            below[low, high], checked[low, high] = not np.any(columns[low] > columns[high]), True
    rules = []
    for low, high in np.argwhere(_unimplied(below & ~below.T)).tolist():
        relation: Literal["<", "<="] = "<=" if np.any(columns[low] == columns[high]) else "<"
        sides = [Formula(((indices[place], 1.0),)) for place in (low, high)]
        rules.append(Rule(f"{names[indices[low]]} {relation} {names[indices[high]]}", sides[0], relation, sides[1]))
    return rules


def _likely_orderings(sample: np.ndarray) -> np.ndarray:
    """Shaped (low, high), from a sample shaped (column, row). A few rows rule out nearly every pair."""
    below, few = np.zeros((len(sample), len(sample)), bool), np.ascontiguousarray(sample[:, :12].T)
    lowest, highest = np.fmin.reduce(sample, 1), np.fmax.reduce(sample, 1)
    for low, cells in enumerate(sample):
        others = np.flatnonzero(~(cells[:12, None] > few).any(0) & (highest[low] > lowest))
        by_chance = (np.roll(cells, 1)[None] > sample[others]).sum(1)
        below[low, others] = ~(cells[None] > sample[others]).any(1) & (by_chance >= max(12, 0.15 * len(cells)))
    return below & ~np.eye(len(sample), dtype=bool)


def _unimplied(below: np.ndarray) -> np.ndarray:
    steps = below[:, below.any(0) & below.any(1)], below[below.any(0) & below.any(1)]
    return below & (steps[0].astype(np.float32) @ steps[1].astype(np.float32) == 0)


def _rule(text: str, left: ast.expr, operator: ast.cmpop, right: ast.expr, places: dict[str, int]) -> Rule:
    if isinstance(operator, ast.Eq):
        if _column(left, places) is None:
            left, right = right, left
        if (target := _column(left, places)) is None:
            raise InputError(f"the rule {text!r} needs one column alone on a side of its =")
        defined = Formula(((target, 1.0),))
        if isinstance(right, ast.BinOp) and isinstance(right.op, ast.Mult):
            first, second = _column(right.left, places), _column(right.right, places)
            if first is not None and second is not None:
                return Rule(text, Formula(((first, 1.0), (second, 1.0)), product=True, exact=True), "=", defined)
        weights = _linear(right, places)
        return Rule(text, Formula(_terms(weights), exact=True), "=", defined, weights.get(None, 0.0))
    if isinstance(operator, ast.Gt | ast.GtE):
        left, right = right, left
    elif not isinstance(operator, ast.Lt | ast.LtE):
        raise SyntaxError
    lower, upper = _linear(left, places), _linear(right, places)
    if not _terms(lower) + _terms(upper):
        raise SyntaxError
    relation: Literal["<", "<="] = "<" if isinstance(operator, ast.Lt | ast.Gt) else "<="
    return Rule(
        text, Formula(_terms(lower)), relation, Formula(_terms(upper)), lower.get(None, 0.0) - upper.get(None, 0.0)
    )


def _terms(weights: _Linear) -> tuple[tuple[int, float], ...]:
    return tuple((index, weight) for index, weight in weights.items() if index is not None and weight)


def _column(node: ast.expr, places: dict[str, int]) -> int | None:
    name = node.id if isinstance(node, ast.Name) else node.value if isinstance(node, ast.Constant) else None
    if not isinstance(name, str):
        return None
    require_columns(places, [name])
    return places[name]


def _linear(node: ast.expr, places: dict[str, int]) -> _Linear:
    def scaled(weights: _Linear, factor: float) -> _Linear:
        return {index: factor * weight for index, weight in weights.items()}

    if (index := _column(node, places)) is not None:
        return {index: 1.0}
    match node:
        case ast.Constant(value=int() | float() as number):
            return {None: float(number)}
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return scaled(_linear(operand, places), -1)
        case ast.BinOp(left=left, op=operator, right=right):
            first, second = _linear(left, places), _linear(right, places)
            if isinstance(operator, ast.Add | ast.Sub):
                second = scaled(second, 1 if isinstance(operator, ast.Add) else -1)
                return {index: first.get(index, 0) + second.get(index, 0) for index in first | second}
            if isinstance(operator, ast.Mult | ast.Div) and list(second) == [None]:
                return scaled(first, second[None] if isinstance(operator, ast.Mult) else 1 / second[None])
            if isinstance(operator, ast.Mult) and list(first) == [None]:
                return scaled(second, first[None])
    raise SyntaxError
