"""What too few owners hold is taken out of the columns, before anything is learned from them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec.codec import Column, Values
from sgm_jax.data.columns.forms import RARE, LabelForm, Scalar
from sgm_jax.data.columns.identifiers import Surrogate, fit_surrogate
from sgm_jax.data.columns.names import unused_name
from sgm_jax.data.identifiers.in_text import FEW_LEVELS
from sgm_jax.data.identifiers.public_lists import is_public_list, names_a_thing
from sgm_jax.errors import InputError
from sgm_jax.privacy.owners import MIN_SUPPORT, Owners
from sgm_jax.privacy.splits import thinned

POOL = "Other (rare)"
MIN_COMMON_SHARE = 0.25
"""With fewer of its cells than this in common levels, a column of many unfamiliar ones is an identifier."""
MOST_LEFT_OUT = 0.1
"""If more rows hold a level too rare for a pool, they stay, and only that cell is hidden from the networks."""


def protect(frame: pd.DataFrame, columns: list[Column], values: Values, owners: Owners) -> tuple[list[Column], Values]:
    """A level that is too rare even for a pool is left as `RARE`."""
    keys = {name for grouping in owners.groupings for name in grouping.keys}

    def protected(column: Column, array: np.ndarray) -> tuple[Column, np.ndarray]:
        form, own = column.form, owners.of(column.name)
        if isinstance(form, Surrogate) or np.isnan(array).all():
            return column, array
        if column.name in keys:
            return _as_identifier(column, frame, "it says whose each row is")
        if not own.enough(array):
            return _withheld(column, array)
        if isinstance(form, LabelForm):
            reason = f"hardly any value is shared by {MIN_SUPPORT} or more"
            return _pooled(column, form, array, own) or _as_identifier(column, frame, reason)
        return column, array

    pairs = list(map(protected, columns, values))
    return [column for column, _ in pairs], [array for _, array in pairs]


def rows_to_learn(columns: list[Column], values: Values, owners: Owners) -> tuple[np.ndarray, dict[str, int]]:
    """A mask over a table's rows, and how many it leaves out for each reason."""
    count = len(values[0])
    kept = thinned(owners, count)
    copies = sum(count - own.count for own in owners.groupings if own.duplicates)
    rare = np.zeros(count, bool)
    for column, array in zip(columns, values, strict=True):
        rare |= kept & (array == RARE) & (column.form.kind == "category")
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
    form = replace(fit_surrogate(cells, reason), dtype=column.form.dtype)
    return replace(column, form=form), form.values(cells)


def _withheld(column: Column, values: np.ndarray) -> tuple[Column, np.ndarray]:
    form = replace(column.form, levels=()) if isinstance(column.form, LabelForm) else column.form
    return replace(column, form=form), np.full(len(values), np.nan)


def _pooled(column: Column, form: LabelForm, values: np.ndarray, owners: Owners) -> tuple[Column, np.ndarray] | None:
    """None if it is an identifier after all."""
    counted = owners.tally(np.where(values == RARE, np.nan, values))
    common = counted.values[counted.common]
    rare = ~np.isnan(values) & ~np.isin(values, common)
    pool = _pool_level(form) if rare.any() and owners.enough(np.where(rare, 0, np.nan)) else None
    mostly_rare = rare.sum() > (1 - MIN_COMMON_SHARE) * np.sum(~np.isnan(values))
    if mostly_rare and len(form.levels) > FEW_LEVELS and not _holds_things(column, form):
        return None
    levels = tuple(form.levels[int(level)] for level in common)
    form = replace(form, levels=levels if pool is None else (*levels, pool), pooled=pool is not None)
    places = np.where(rare, RARE if pool is None else len(levels), np.searchsorted(common, values))
    return replace(column, form=form, rare_share=float(rare.mean())), np.where(np.isnan(values), np.nan, places)


def _holds_things(column: Column, form: LabelForm) -> bool:
    return names_a_thing(column.name) or is_public_list(pd.Series(form.levels))


def _pool_level(form: LabelForm) -> Scalar | None:
    """One that the column's type can hold, and that no real cell does."""
    if not form.levels or any(isinstance(level, bool) for level in form.levels):
        return None
    numbers = [level for level in form.levels if not isinstance(level, str)]
    if len(numbers) < len(form.levels):
        return unused_name(POOL, form.levels)
    conventional = (-1, *(1 - 10**digits for digits in range(1, 19)))
    return type(numbers[0])(next(number for number in conventional if number not in numbers))
