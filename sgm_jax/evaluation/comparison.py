"""Real, synthetic and held-out tables in one encoding, which the real table decides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.describing import Hints, describe_columns
from sgm_jax.data.codec.ownership import find_owners
from sgm_jax.data.codec.rare import protect
from sgm_jax.data.columns.categories import RARE, CategoryType
from sgm_jax.errors import InputError
from sgm_jax.evaluation.points import as_points
from sgm_jax.privacy.owners import Grouping, Owners


@dataclass(frozen=True)
class Comparison:
    """Each table is a matrix of the codec's values. Identifiers are left out, and rare levels are pooled."""

    columns: tuple[Column, ...]
    identifiers: tuple[Column, ...]
    owners: Owners
    real: np.ndarray
    synthetic: np.ndarray
    holdout: np.ndarray | None
    unpooled: tuple[np.ndarray, ...]
    """The same tables with every real level and cell, for finding copies. Nothing of them may be shown."""

    @property
    def categories(self) -> list[bool]:
        return [self.is_category(index) for index in range(len(self.columns))]

    def is_category(self, index: int) -> bool:
        return isinstance(self.columns[index].type, CategoryType)

    def points(self, without: int | None = None) -> list[np.ndarray]:
        kept = [index for index in range(len(self.columns)) if index != without]
        tables = [table[:, kept] for table in (self.real, self.synthetic, self.holdout) if table is not None]
        return as_points(tables, [self.is_category(index) for index in kept])


def compare(
    frames: Sequence[pd.DataFrame], hints: Hints = Hints(), entity: Grouping | None = None, series: bool = False
) -> Comparison:
    """`frames` are the real, the synthetic and perhaps the held-out one."""
    real, *others = frames
    described, values = describe_columns(real, hints)
    owners = find_owners(real, described, values, hints, entity, series)
    protected, _ = protect(real, described, values, owners)
    kept = [index for index, column in enumerate(protected) if column.type.kind != "identifier"]
    if not kept:
        raise InputError("every column is an identifier, so there is nothing to compare")
    columns, whole = (tuple(side[index] for index in kept) for side in (protected, described))
    unpooled = [np.column_stack([values[index] for index in kept])]
    unpooled += [_matrix(whole, frame, role) for frame, role in zip(others, ("synthetic", "held-out"), strict=False)]
    pooled = [np.column_stack(list(map(_pooled, table.T, whole, columns, strict=True))) for table in unpooled]
    identifiers = tuple(column for column in protected if column.type.kind == "identifier")
    holdout = pooled[2] if len(pooled) > 2 else None
    return Comparison(columns, identifiers, owners, pooled[0], pooled[1], holdout, tuple(unpooled))


def _pooled(values: np.ndarray, whole: Column, protected: Column) -> np.ndarray:
    """A level that the real data lacks is pooled with the rare ones."""
    if not (isinstance(whole.type, CategoryType) and isinstance(protected.type, CategoryType)):
        return values
    place = {level: place for place, level in enumerate(protected.type.levels)}
    pool = len(place) - 1 if protected.type.pooled else RARE
    places = np.array([*(place.get(level, pool) for level in whole.type.levels), pool], float)
    return np.where(np.isnan(values), np.nan, places[np.nan_to_num(values, nan=RARE).astype(int)])


def _matrix(columns: tuple[Column, ...], frame: pd.DataFrame, role: str) -> np.ndarray:
    if len(frame) < 5:
        raise InputError(f"the {role} data has {len(frame)} rows, too few to score")
    try:
        return np.column_stack([column.encode(frame) for column in columns])
    except InputError as error:
        raise InputError(f"in the {role} data, {error}") from None
