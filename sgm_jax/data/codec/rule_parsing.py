"""Reading the rules that a user states. The text is only parsed, never run."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import pandas as pd

from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.rules import Condition, Implication, Membership, Rule
from sgm_jax.data.columns.categories import RARE
from sgm_jax.data.columns.dates import DAY, DateType
from sgm_jax.data.columns.names import require_columns
from sgm_jax.data.columns.numbers import NumberType
from sgm_jax.errors import InputError

_Linear = dict[int | None, float]
"""Weights by column, with the constant under None."""
_QUOTED = r"""(`[^`]*`|"[^"]*"|'[^']*')"""
_TO_PYTHON = {
    r"(?<![<>=!])=(?!=)": "==",
    r"(?i)\bis\s+not\s+missing\b": "is not None",
    r"(?i)\bis\s+missing\b": "is None",
    r"(?i)^\s*if\b": "(",
    r"(?i)\bthen\b": ") >> (",
}


def parse_rules(text: str, columns: Sequence[Column]) -> list[Rule | Implication]:
    """A chain such as `a <= b <= c` gives several, and so does `and`."""
    with _refusing(text):
        premise, conclusion = _premise_and_conclusion(text)
        parser = _Parser(text, columns)
        premises = () if premise is None else tuple(parser.conditions(premise, defining=False))
        conclusions = parser.conditions(conclusion, defining=premise is None)
        return [
            condition if isinstance(condition, Rule) and not premises else Implication(text, premises, condition)
            for condition in conclusions
        ]


def columns_in_arithmetic(text: str, columns: Sequence[Column]) -> set[int]:
    """Those whose own numbers a rule computes with. Ordering two dates, or asking for a value, is no arithmetic."""
    with _refusing(text):
        parser, found = _Parser(text, columns), set[int]()
        parts = [part for part in _premise_and_conclusion(text) if part is not None]
        for left, operator, right in (comparison for part in parts for comparison in _comparisons(part)):
            if parser.is_membership(left, operator, right):
                continue
            named = {*parser.side(left)[0].columns, *parser.side(right)[0].columns}
            types = [columns[index].type for index in named]
            scales = {bool(kind.day_of_month) if isinstance(kind, DateType) else None for kind in types}
            orders_two_dates = scales in ({True}, {False}) and None not in (parser.column(left), parser.column(right))
            if not orders_two_dates:
                found |= named
        return found


@contextmanager
def _refusing(text: str) -> Iterator[None]:
    try:
        yield
    except SyntaxError, RecursionError, ZeroDivisionError, MemoryError:
        raise InputError(
            f"the rule {text!r} can't be read. Compare sums, products or ratios of columns and numbers, as in "
            """"total = a + b" or "if size = 'large' then weight > 5", and put an awkward name in `backticks`"""
        ) from None


def _premise_and_conclusion(text: str) -> tuple[ast.expr | None, ast.expr]:
    pieces = re.split(_QUOTED, text)
    for pattern, replacement in _TO_PYTHON.items():
        pieces[::2] = [re.sub(pattern, replacement, piece) for piece in pieces[::2]]
    pieces[1::2] = [repr(piece[1:-1]) for piece in pieces[1::2]]
    source = "".join(pieces).strip()
    if not re.match(r"(?i)\s*if\b", text):
        return None, ast.parse(source, mode="eval").body
    match ast.parse(f"{source})", mode="eval").body:
        case ast.BinOp(left=premise, op=ast.RShift(), right=conclusion):
            return premise, conclusion
    raise SyntaxError


def _comparisons(node: ast.expr) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    match node:
        case ast.BoolOp(op=ast.And(), values=parts):
            for part in parts:
                yield from _comparisons(part)
        case ast.Compare(left=left, ops=operators, comparators=others):
            yield from zip([left, *others], operators, others, strict=False)
        case _:
            raise SyntaxError


class _Parser:
    def __init__(self, text: str, columns: Sequence[Column]) -> None:
        self.text, self.columns = text, columns
        self.places = {str(column.name): index for index, column in enumerate(columns)}

    def conditions(self, node: ast.expr, defining: bool) -> list[Condition]:
        """A `defining` equation computes the column that stands alone in it."""
        conditions: list[Condition] = []
        for left, operator, right in _comparisons(node):
            if self.is_membership(left, operator, right):
                conditions.append(self._membership(left, operator, right))
            elif isinstance(operator, ast.Eq) and defining:
                conditions.append(self._definition(left, right))
            else:
                conditions.append(self._comparison(left, operator, right))
        return conditions

    def column(self, node: ast.AST) -> int | None:
        name = node.id if isinstance(node, ast.Name) else node.value if isinstance(node, ast.Constant) else None
        if not isinstance(name, str):
            return None
        require_columns(self.places, [name])
        return self.places[name]

    def is_membership(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> bool:
        if not isinstance(operator, ast.Eq):
            return isinstance(operator, ast.NotEq | ast.In | ast.NotIn | ast.Is | ast.IsNot)
        index = self.column(left)
        is_value = isinstance(right, ast.Constant) and right.value not in self.places
        return index is not None and self.columns[index].type.kind == "category" and (is_value or _is_negative(right))

    def _membership(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Membership:
        if (index := self.column(left)) is None:
            raise SyntaxError
        negated, column = isinstance(operator, ast.NotEq | ast.NotIn | ast.IsNot), self.columns[index]
        try:
            stated = ast.literal_eval(right)
        except ValueError, TypeError:
            raise SyntaxError from None
        if stated is None:
            return Membership(index, None, negated)
        cells = list(stated) if isinstance(stated, tuple | list | set) else [stated]
        if column.type.kind == "identifier":
            raise InputError(f"the rule {self.text!r} names a value of {column.name!r}, which is an identifier")
        values = column.encode(pd.DataFrame({column.name: cells}))
        if column.type.kind == "category" and RARE in values:
            raise InputError(
                f"the rule {self.text!r} names {cells[list(values).index(RARE)]!r}, which is not a level of "
                f"{column.name!r}, or too rare to be kept unless the column is public"
            )
        return Membership(index, tuple(values.tolist()), negated)

    def _definition(self, left: ast.expr, right: ast.expr) -> Rule:
        if self.column(left) is None:
            left, right = right, left
        if (target := self.column(left)) is None:
            raise InputError(f"the rule {self.text!r} needs one column alone on a side of its =")
        formula, constant = self.side(right)
        defined = Formula(((target, 1.0),))
        if self._has_dates(defined):
            formula, constant = self._in_seconds(formula), constant * DAY
        elif self._has_dates(formula) and not self._is_in_seconds(target):
            formula = replace(self._in_seconds(formula), scale=1 / DAY)
        return Rule(self.text, replace(formula, exact=True), "=", defined, constant)

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Rule:
        if isinstance(operator, ast.Gt | ast.GtE):
            left, right = right, left
        (lower, lower_constant), (upper, upper_constant) = self.side(left), self.side(right)
        if not lower.terms and not upper.terms:
            raise SyntaxError
        constant = lower_constant - upper_constant
        if self._has_dates(lower) or self._has_dates(upper):
            lower, upper, constant = self._in_seconds(lower), self._in_seconds(upper), constant * DAY
        relation: Literal["<", "<=", "="] = "<" if isinstance(operator, ast.Lt | ast.Gt) else "<="
        return Rule(self.text, lower, "=" if isinstance(operator, ast.Eq) else relation, upper, constant)

    def _has_dates(self, formula: Formula) -> bool:
        types = (self.columns[index].type for index in formula.columns)
        return any(isinstance(kind, DateType) and not kind.day_of_month for kind in types)

    def _is_in_seconds(self, index: int) -> bool:
        kind = self.columns[index].type
        return isinstance(kind, DateType) or (isinstance(kind, NumberType) and kind.written_as == "duration")

    def _in_seconds(self, formula: Formula) -> Formula:
        """Beside a date, a plain number counts days."""
        if formula.operation != "sum":
            raise SyntaxError
        return Formula(
            tuple((index, weight if self._is_in_seconds(index) else weight * DAY) for index, weight in formula.terms)
        )

    def side(self, node: ast.expr) -> tuple[Formula, float]:
        """A sum of columns, or one product of them, and a constant."""
        match node:
            case ast.BinOp(
                left=left, op=ast.Add() | ast.Sub() as operator, right=ast.Constant(value=int() | float() as number)
            ):
                formula, constant = self.side(left)
                return formula, constant + (number if isinstance(operator, ast.Add) else -number)
        try:
            weights = self._linear(node)
        except SyntaxError:
            powers, scale = self._product(node)
            return Formula(tuple(powers.items()), "product", scale=scale), 0.0
        terms = tuple((index, weight) for index, weight in weights.items() if index is not None and weight)
        return Formula(terms), weights.get(None, 0.0)

    def _linear(self, node: ast.expr) -> _Linear:
        def scaled(weights: _Linear, factor: float) -> _Linear:
            return {index: factor * weight for index, weight in weights.items()}

        if (index := self.column(node)) is not None:
            return {index: 1.0}
        match node:
            case ast.Constant(value=int() | float() as number):
                return {None: float(number)}
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return scaled(self._linear(operand), -1)
            case ast.BinOp(left=left, op=operator, right=right):
                first, second = self._linear(left), self._linear(right)
                if isinstance(operator, ast.Add | ast.Sub):
                    second = scaled(second, 1 if isinstance(operator, ast.Add) else -1)
                    return {index: first.get(index, 0) + second.get(index, 0) for index in first | second}
                if isinstance(operator, ast.Mult | ast.Div) and list(second) == [None]:
                    return scaled(first, second[None] if isinstance(operator, ast.Mult) else 1 / second[None])
                if isinstance(operator, ast.Mult) and list(first) == [None]:
                    return scaled(second, first[None])
        raise SyntaxError

    def _product(self, node: ast.expr) -> tuple[dict[int, float], float]:
        """Each column's power, and the scale."""
        if (index := self.column(node)) is not None:
            return {index: 1.0}, 1.0
        match node:
            case ast.Constant(value=int() | float() as number):
                return {}, float(number)
            case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as operator, right=right):
                (first, first_scale), (second, second_scale) = self._product(left), self._product(right)
                sign = 1 if isinstance(operator, ast.Mult) else -1
                powers = {index: first.get(index, 0) + sign * second.get(index, 0) for index in first | second}
                return {index: power for index, power in powers.items() if power}, first_scale * second_scale**sign
        raise SyntaxError


def _is_negative(node: ast.expr) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
