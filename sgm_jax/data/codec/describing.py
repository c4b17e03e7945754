"""What each column of a frame is, before anything is counted or learned."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.codec.column import Column
from sgm_jax.data.codec.rule_parsing import columns_in_arithmetic
from sgm_jax.data.codec.stages import ColumnValues
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.dates import placeholder_dates
from sgm_jax.data.columns.inference import KINDS, Kind, in_dtype_of, infer_type
from sgm_jax.data.columns.markers import Markers, as_written, by_column, markers_for, without_markers
from sgm_jax.data.columns.names import require_columns, require_width
from sgm_jax.data.identifiers.in_numbers import ASSIGNED
from sgm_jax.errors import InputError

MIN_ROWS = 10


@dataclass(frozen=True)
class Hints:
    """What the user says about the columns."""

    kinds: Mapping[Any, Kind] = field(default_factory=dict)
    missing: Markers = None
    date_format: str | None = None
    rules: Sequence[str] = ()
    owner: Sequence[Any] = ()
    """The columns or index levels that say whose each row is. With none, that is guessed."""
    public: Sequence[Any] = ()
    """The columns that are nobody's secret."""


def describe_columns(frame: pd.DataFrame, hints: Hints) -> tuple[list[Column], ColumnValues]:
    """Each column's form and values. A category still has all of its levels, however rare."""
    check_frame(frame)
    require_columns(frame.columns, [*hints.kinds, *hints.public, *(by_column(hints.missing).keys() - {None})])
    if unknown := set(hints.kinds.values()) - set(KINDS):
        raise InputError(f"{unknown.pop()!r} is not a kind; the kinds are {', '.join(KINDS)}")
    described = [_describe(cells, hints.kinds.get(name), hints) for name, cells in frame.items()]
    for index in _ruled_as_numbers(frame, [column for column, _ in described], hints):
        described[index] = _describe(frame.iloc[:, index], "number", hints)
    return [column for column, _ in described], ColumnValues([values for _, values in described])


def require_restorable(column: Column, cells: pd.Series, values: np.ndarray) -> None:
    """Writes a few of its values, and then none, so that a dtype which can't come back is refused before training."""
    usual = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf" and cells.dtype.isnative
    if usual and column.type.kind == "number":
        return
    present, generator = values[~np.isnan(values)], np.random.default_rng(0)
    some = np.concatenate([present[:3], [present.min(), present.max()]]) if len(present) else values[:1]
    column = column.numbering(0, len(some))
    column_type = column.type
    with _refusing(cells):
        written = column.written(column_type.decode(some, generator))
        column.written(column_type.decode(np.full(2, np.nan), generator))
        if (
            isinstance(column_type, CategoryType)
            and not column_type.bins
            and isinstance(next(iter(column_type.levels), None), str)
        ):
            pooled = replace(column_type, levels=("a pool of rare levels",), pooled=True)
            column.written(pooled.decode(np.zeros(1), generator))
        if column_type.kind != "identifier" and not _same_dtype(written, cells):
            raise TypeError(f"it would come back as {written.dtype}")


def _describe(written: pd.Series, kind: Kind | None, hints: Hints) -> tuple[Column, np.ndarray]:
    name = written.name.item() if isinstance(written.name, np.generic) else written.name
    with _refusing(written):
        stated = markers_for(hints.missing, name)
        markers = as_written(written, stated or placeholder_dates(written, kind))
        cells = without_markers(written, markers)
        column_type = infer_type(cells, kind, hints.date_format, public=name in hints.public)
        column_type = column_type if cells is written else in_dtype_of(written, column_type)
        values = column_type.encode(cells)
    marked = cells is not written
    column = Column(name, column_type, float(np.isnan(values).mean()), markers=markers, marked=marked)
    require_restorable(column, written, values)
    return column, values


def _ruled_as_numbers(frame: pd.DataFrame, columns: list[Column], hints: Hints) -> list[int]:
    """A rule's sums and constants are in the cells' own numbers, even where those look like codes or dates."""
    ruled = {index for text in hints.rules for index in columns_in_arithmetic(text, columns)}
    return [
        index
        for index in sorted(ruled)
        if columns[index].type.kind != "number"
        and getattr(columns[index].type, "reason", ASSIGNED.reason) == ASSIGNED.reason
        and columns[index].name not in hints.kinds
        and frame.dtypes.iloc[index].kind in "iuf"
    ]


def _same_dtype(written: pd.Series, real: pd.Series) -> bool:
    """A category comes back without the levels that it doesn't use."""
    categorical = isinstance(real.dtype, pd.CategoricalDtype)
    return isinstance(written.dtype, pd.CategoricalDtype) if categorical else bool(written.dtype == real.dtype)


@contextmanager
def _refusing(cells: pd.Series) -> Iterator[None]:
    """These are what pandas, NumPy and Arrow raise for a type or a value that they can't convert."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, ArithmeticError, NotImplementedError, KeyError) as error:
        raise InputError(
            f"column {cells.name!r} can't be learned as {cells.dtype} ({str(error)[:200]}); "
            "convert it to text, numbers or timestamps"
        ) from error


def check_frame(frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a pandas DataFrame, not {type(frame).__name__}; sgm_jax.read opens a file")
    if frame.empty:
        raise InputError(f"the table is empty: it has {len(frame)} rows and {frame.shape[1]} columns")
    require_width(frame.shape[1])
    if len(frame) < MIN_ROWS:
        raise InputError(f"{MIN_ROWS} rows are the fewest that can be learned without copying; there are {len(frame)}")
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}; rename one")
    for name in frame.columns.tolist():
        if not isinstance(name, str | int):
            raise InputError(f"column {name!r} needs a name that is text or a whole number")
