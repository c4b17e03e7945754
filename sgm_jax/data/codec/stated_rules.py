"""Checking the user's rules against their data."""

from collections.abc import Sequence

import numpy as np

from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.marginal import grid_step
from sgm_jax.data.codec.rule_parsing import parse_rules
from sgm_jax.data.codec.rules import HALF_STEP, Implication, Rule
from sgm_jax.data.codec.stages import ColumnValues
from sgm_jax.errors import InputError


def read_rules(texts: Sequence[str], columns: Sequence[Column]) -> tuple[list[Rule], list[Implication]]:
    parsed = [rule for text in texts for rule in parse_rules(text, columns)]
    return [rule for rule in parsed if isinstance(rule, Rule)], [
        rule for rule in parsed if isinstance(rule, Implication)
    ]


def require_obeyed(
    rules: Sequence[Rule], implications: Sequence[Implication], columns: Sequence[Column], values: ColumnValues
) -> None:
    conditions = [part for rule in implications for part in (*rule.premises, rule.conclusion)]
    for comparison in (*rules, *(condition for condition in conditions if isinstance(condition, Rule))):
        for column in (columns[index] for index in comparison.columns):
            if column.type.kind not in ("number", "datetime"):
                raise InputError(
                    f"the rule {comparison.text!r} needs numbers or dates, and {column.name!r} is a {column.type.kind}"
                )
    breaks = [(rule.text, rule.broken(values, _rounding(rule, values))) for rule in rules]
    for text, broken in (*breaks, *((rule.text, rule.broken(values)) for rule in implications)):
        if broken.any():
            raise InputError(f"{broken.sum():,} row(s) break the rule {text!r}, such as row {broken.argmax() + 1}")


def defined_columns(rules: Sequence[Rule]) -> dict[int, Formula]:
    """Those that the equations compute."""
    formulas: dict[int, Formula] = {}
    for rule in rules:
        if rule.relation == "=":
            (target,) = rule.right.columns
            if target in formulas or any(target in formula.columns for formula in (*formulas.values(), rule.left)):
                raise InputError(f"the rule {rule.text!r} defines a column that a rule has already used; put it first")
            formulas[target] = rule.left
    return formulas


def _rounding(rule: Rule, values: ColumnValues) -> float:
    if rule.relation != "=":
        return 0.0
    cells = values[rule.right.columns[0]]
    present = cells[~np.isnan(cells)]
    return HALF_STEP * grid_step(present) + 1e-9 * np.abs(present).max(initial=0)
