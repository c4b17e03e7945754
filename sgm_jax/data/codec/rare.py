"""What too few owners hold is taken out of the columns, before anything is learned from them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.stages import ColumnValues
from sgm_jax.data.columns.categories import RARE, CategoryType
from sgm_jax.data.columns.identifiers import IdentifierType, fit_identifier_type
from sgm_jax.data.columns.names import Scalar, unused_name
from sgm_jax.data.identifiers.in_text import FEW_LEVELS
from sgm_jax.data.identifiers.public_lists import is_public_list, names_a_thing
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import MIN_SUPPORT, Owners
from sgm_jax.privacy.units import thinned

POOL = "Other (rare)"
MIN_COMMON_SHARE = 0.25
"""With fewer of its cells than this in common levels, a column of many unfamiliar ones is an identifier."""
MOST_LEFT_OUT = 0.1
"""If more rows hold a level too rare for a pool, they stay, and only that cell is hidden from the networks."""


def protect(
    frame: pd.DataFrame, columns: list[Column], values: ColumnValues, owners: Owners
) -> tuple[list[Column], ColumnValues]:
    """A level that is too rare even for a pool is left as `RARE`."""
    keys = {name for grouping in owners.groupings for name in grouping.keys}

    def protected(column: Column, array: np.ndarray) -> tuple[Column, np.ndarray]:
        column_type, holders = column.type, owners.of(column.name)
        if isinstance(column_type, IdentifierType) or np.isnan(array).all():
            return column, array
        if column.name in keys:
            return _as_identifier(column, frame, "it says whose each row is")
        if not holders.enough(array):
            return _withheld(column, array)
        if isinstance(column_type, CategoryType):
            reason = f"hardly any value is shared by {MIN_SUPPORT} or more"
            return _pooled(column, column_type, array, holders) or _as_identifier(column, frame, reason)
        return column, array

    pairs = list(map(protected, columns, values, strict=True))
    return [column for column, _ in pairs], ColumnValues([array for _, array in pairs])


def rows_to_learn(columns: list[Column], values: ColumnValues, owners: Owners) -> tuple[np.ndarray, dict[str, int]]:
    """A mask over a table's rows, and how many it leaves out for each reason."""
    count = len(values[0])
    kept = thinned(owners, count)
    copies = sum(count - grouping.count for grouping in owners.groupings if grouping.duplicates)
    rare = np.zeros(count, bool)
    for column, array in zip(columns, values, strict=True):
        rare |= kept & (array == RARE) & (column.type.kind == "category")
    if rare.sum() > MOST_LEFT_OUT * kept.sum():
        rare[:] = False
    left_out = {
        "repeat another row whole": copies,
        "belong to the very largest owners": int(count - kept.sum() - copies),
        "hold a level too rare even for a pool": int(rare.sum()),
    }
    if (remaining := np.sum(kept & ~rare)) < MIN_SUPPORT:
        raise InputError(f"the table repeats only {remaining} distinct rows, too few to learn without copying")
    return kept & ~rare, {reason: rows for reason, rows in left_out.items() if rows}


def _as_identifier(column: Column, frame: pd.DataFrame, reason: str) -> tuple[Column, np.ndarray]:
    cells = column.cells(frame)
    column_type = replace(fit_identifier_type(cells, reason), dtype=column.type.dtype)
    return replace(column, type=column_type), column_type.encode(cells)


def _withheld(column: Column, values: np.ndarray) -> tuple[Column, np.ndarray]:
    column_type = replace(column.type, levels=()) if isinstance(column.type, CategoryType) else column.type
    return replace(column, type=column_type), np.full(len(values), np.nan)


def _pooled(
    column: Column, column_type: CategoryType, values: np.ndarray, owners: Owners
) -> tuple[Column, np.ndarray] | None:
    """None if it is an identifier after all."""
    counted = owners.tally(np.where(values == RARE, np.nan, values))
    common = counted.values[counted.common]
    rare = ~np.isnan(values) & ~np.isin(values, common)
    pool = _pool_level(column_type) if rare.any() and owners.enough(np.where(rare, 0, np.nan)) else None
    mostly_rare = rare.sum() > (1 - MIN_COMMON_SHARE) * np.sum(~np.isnan(values))
    if mostly_rare and len(column_type.levels) > FEW_LEVELS and not _holds_things(column, column_type):
        return None
    levels = tuple(column_type.levels[int(level)] for level in common)
    column_type = replace(column_type, levels=levels if pool is None else (*levels, pool), pooled=pool is not None)
    places = np.where(rare, RARE if pool is None else len(levels), np.searchsorted(common, values))
    return replace(column, type=column_type, rare_share=float(rare.mean())), np.where(np.isnan(values), np.nan, places)


def _holds_things(column: Column, column_type: CategoryType) -> bool:
    return names_a_thing(column.name) or is_public_list(pd.Series(column_type.levels))


def _pool_level(column_type: CategoryType) -> Scalar | None:
    """One that the column's type can hold, and that no real cell does."""
    if not column_type.levels or any(isinstance(level, bool) for level in column_type.levels):
        return None
    numbers = [level for level in column_type.levels if not isinstance(level, str)]
    if len(numbers) < len(column_type.levels):
        return unused_name(POOL, column_type.levels)
    conventional = (-1, *(1 - 10**digits for digits in range(1, 19)))
    return type(numbers[0])(next(number for number in conventional if number not in numbers))
