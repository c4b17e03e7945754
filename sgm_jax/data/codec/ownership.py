"""A frame's owners: those that the user names, or else those that its structure shows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.marginal import grid_step
from sgm_jax.data.codec.stages import ColumnValues
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.data.columns.inference import infer_type
from sgm_jax.data.columns.names import require_columns, unused_name
from sgm_jax.data.identifiers.in_text import FEW_LEVELS
from sgm_jax.data.identifiers.public_lists import is_public_list, names_a_quantity, names_a_thing
from sgm_jax.errors import InputError
from sgm_jax.privacy.finding import find_groupings, stated_groupings, with_own_columns
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping, Owners
from sgm_jax.privacy.traits import FEWEST_UNNAMED, Role, Trait

NOBODY = "none"
"""As the owner, says that each row is its own."""
THING_ROWS = 20
"""With this many rows for each of its values, a column is taken to hold the things that its heading says it does."""


def as_names(names: Any) -> tuple[Any, ...]:
    """An option that takes one column or several."""
    return () if names is None else tuple(names) if isinstance(names, list | tuple | set | pd.Index) else (names,)


def find_owners(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    values: ColumnValues,
    hints: Hints,
    entity: Grouping | None = None,
    series: bool = False,
) -> Owners:
    """In a `series`, a run of equal cells is no sign of an owner, and what all share at one time is nobody's."""
    if both := set(hints.owner) & set(hints.public):
        raise InputError(f"column {both.pop()!r} can't be both the owner and public")
    traits = [
        _trait(column, column.cells(frame), column_values, hints)
        for column, column_values in zip(columns, values, strict=True)
    ]
    traits += _index_traits(frame, hints)
    known, names = [with_own_columns(entity, traits)] if entity else [], [trait.name for trait in traits]
    if not hints.owner:
        return Owners(tuple(find_groupings(traits, known, not series)), frozenset(hints.public))
    stated = [name for name in hints.owner if name != NOBODY or name in names]
    require_columns(names, stated)
    groupings = stated_groupings(traits, stated, "you named it")
    for grouping in groupings:
        if grouping.count < MIN_SUPPORT:
            raise InputError(
                f"column {grouping.keys[0]!r} has {grouping.count} owners, and {MIN_SUPPORT} are the fewest that can "
                "hide each other; name another column as the owner"
            )
    return Owners((*known, *groupings), frozenset(hints.public))


def _index_traits(frame: pd.DataFrame, hints: Hints) -> list[Trait]:
    """An index isn't learned, but it can still say whose each row is."""
    traits: list[Trait] = []
    for place, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(place)
        if name in frame.columns or (level.is_unique and name not in hints.owner):
            continue
        label = unused_name("index", [*frame.columns, *(trait.name for trait in traits)]) if name is None else name
        codes = pd.factorize(level, sort=level.dtype != object)[0]
        cells = pd.Series(level, name=label)
        try:
            column_type = infer_type(cells)
        except InputError:
            column_type = CategoryType("object", ())
        level_values = (
            np.where(codes < 0, np.nan, codes) if column_type.kind == "category" else column_type.encode(cells)
        )
        trait = _trait(Column(str(label), column_type), cells, level_values, hints)
        # An unnamed one also repeats where frames were stacked, so it has to prove itself.
        traits.append(replace(trait, name=label, role="label" if name is None else trait.role))
    return traits


def _trait(column: Column, cells: pd.Series, values: np.ndarray, hints: Hints) -> Trait:
    column_type, name = column.type, column.name
    if isinstance(column_type, IdentifierType):
        codes, distinct = pd.factorize(cells)
        values, role = np.where(codes < 0, np.nan, codes), _key_role(column_type)
    else:
        distinct = pd.unique(values[~np.isnan(values)])
        role = "label" if isinstance(column_type, CategoryType) else _number_role(column, values, distinct, hints)
    crowded = len(values) >= THING_ROWS * len(distinct)
    if isinstance(column_type, CategoryType):
        listed = len(distinct) <= FEW_LEVELS or (
            len(column_type.levels) > 0 and is_public_list(pd.Series(column_type.levels))
        )
        thing = listed or (crowded and names_a_thing(name))
    elif isinstance(column_type, IdentifierType):
        thing = crowded and not column_type.personal and names_a_thing(name) and name not in hints.kinds
    else:
        dated = column_type.kind == "datetime" or _are_years(distinct) or names_a_quantity(name) or names_a_thing(name)
        thing = crowded and dated and _is_regular(distinct)
    return Trait(name, values, role, len(distinct), thing or name in hints.public or column.role == "time")


def _key_role(column_type: IdentifierType) -> Role:
    return "person" if column_type.personal else "key"


def _number_role(column: Column, values: np.ndarray, distinct: np.ndarray, hints: Hints) -> Role:
    name = column.name
    if len(distinct) < FEWEST_UNNAMED:
        return "count"
    whole = column.type.kind == "number" and not np.any(distinct % 1) and distinct.min() >= 0
    if whole and not (name in hints.kinds or _are_years(distinct) or names_a_quantity(name) or names_a_thing(name)):
        consecutive = np.ptp(distinct) < 1.25 * len(distinct)
        if consecutive or (len(distinct) < len(values) and np.all(np.diff(values) >= 0)):
            return "serial"
    on_a_short_scale = len(distinct) <= FEW_LEVELS and np.ptp(distinct) < 2 * FEW_LEVELS * grid_step(distinct)
    return "count" if on_a_short_scale else "measured"


def _are_years(distinct: np.ndarray) -> bool:
    return bool(len(distinct) and distinct.min() >= 1800 and distinct.max() <= 2100)


def _is_regular(distinct: np.ndarray) -> bool:
    """As a calendar's days, weeks or years are."""
    gaps = np.diff(np.sort(distinct))
    return len(gaps) > 0 and bool(np.mean(gaps < 1.15 * gaps.min()) > 0.6)
