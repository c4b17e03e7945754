"""Parquet files, which keep their own types."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype
from pyarrow import parquet

from sgm_jax.errors import InputError

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(file: Path) -> pd.DataFrame:
    with file.open("rb") as stream:
        try:
            table = parquet.ParquetFile(stream).read()
            frame = table.to_pandas()
        except (pa.ArrowException, OSError, ValueError, TypeError) as error:
            raise InputError(f"{file} is not a Parquet file that can be read: {error}") from None
    frame = with_index(frame).reset_index(drop=True)
    if frame.columns.has_duplicates:
        raise InputError(f"two columns of {file} are named {frame.columns[frame.columns.duplicated()][0]!r}")
    for name, column in zip(table.column_names, table.columns, strict=True):
        # pandas makes floats of whole numbers with a gap, which would round the large ones.
        as_floats = column.type in _NULLABLE and name in frame and frame[name].dtype.kind == "f"
        if as_floats and frame[name].abs().max() >= 2**53:
            frame[name] = column.to_pandas(types_mapper=_NULLABLE.get)
    return frame


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """With the levels of the index as first columns, unless they only number the rows or repeat a column."""
    index = frame.index
    levels = [
        place
        for place, name in enumerate(index.names)
        if (index.get_level_values(place).dtype.kind not in "iu" if name is None else name not in frame.columns)
    ]
    if not levels or (index.empty and not any(index.names)):
        return frame
    return frame.reset_index(levels, allow_duplicates=True)


def write_parquet(frames: Iterable[pd.DataFrame], file: Path) -> None:
    """A file has one schema. Where a stream's types change, it is written in parts that are then joined."""
    parts: list[Path] = []
    schemas: list[pa.Schema] = []
    telling: list[pa.Schema] = []

    def noted(frame: pd.DataFrame) -> pa.Table:
        table = _as_table(frame)
        if (schema := _telling_schema(table)) not in telling:
            telling.append(schema)
        return table

    try:
        for schema, tables in groupby(map(noted, frames), key=lambda table: table.schema):
            parts.append(file.with_name(f"part {len(parts)}"))
            schemas.append(schema)
            _write_tables(tables, schema, parts[-1])
        if len(parts) == 1:
            parts[0].rename(file)
        else:
            common = _common_schema(schemas, telling)
            _write_tables((_cast(table, common) for part in parts for table in _row_groups(part)), common, file)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Parquet can't hold these values: {'; '.join(map(str, error.args))}; write .csv") from None


def _write_tables(tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    with file.open("wb") as stream, parquet.ParquetWriter(stream, schema) as writer:
        for table in tables:
            writer.write_table(table)


def _row_groups(file: Path) -> Iterable[pa.Table]:
    with file.open("rb") as stream:
        part = parquet.ParquetFile(stream)
        yield from map(part.read_row_group, range(part.num_row_groups))


def _as_table(frame: pd.DataFrame) -> pa.Table:
    storable = pd.DataFrame({name: _storable(column) for name, column in frame.reset_index(drop=True).items()})
    return pa.Table.from_pandas(storable, preserve_index=False)


def _telling_schema(table: pa.Table) -> pa.Schema:
    """An empty column's type says nothing of what a later frame holds."""
    pairs = zip(table.schema, table.columns, strict=True)
    return pa.schema(
        field if column.null_count < len(column) else field.with_type(pa.null()) for field, column in pairs
    )


def _storable(column: pd.Series) -> pd.Series:
    """As text, if Arrow has no one type for it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        if isinstance(levels, pd.IntervalIndex):
            return column.cat.rename_categories(levels.map(str))
        # Parquet keeps only categories of text.
        if infer_dtype(levels) == "string":
            return column
        return _storable(pd.Series(pd.array(levels).take(column.cat.codes.to_numpy(), allow_fill=True)))
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if column.dtype != object:
        return column
    cells: list[Any] = column.dropna().tolist()
    numbers = infer_dtype(cells) in ("integer", "floating", "mixed-integer-float")
    if len(set(map(type, cells))) > 1 and not numbers and infer_dtype(cells) != "datetime":
        return column.astype("str")
    try:
        pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return column.astype("str")
    return column


def _common_schema(schemas: list[pa.Schema], telling: list[pa.Schema]) -> pa.Schema:
    widest = pa.unify_schemas(telling, promote_options="permissive")
    common = pa.schema(
        first if field.type == pa.null() else field for first, field in zip(schemas[0], widest, strict=True)
    )
    # pandas' note of the dtypes holds only for a frame that had these very types.
    return next((schema for schema in reversed(schemas) if schema.equals(common)), common)


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [
        pa.nulls(len(column), field.type) if column.null_count == len(column) else column.cast(field.type)
        for column, field in zip(table.columns, schema, strict=True)
    ]
    return pa.table(columns, schema=schema)
