"""Any of pandas' dtypes as a name that can be saved, and cells from and to that dtype.

Forms see only `plain` columns, and `cast` gives the user's dtype back. A dtype's name is the one that pandas prints
wherever pandas can read that back.
"""

import base64
import datetime
import json
import re
from decimal import Decimal
from typing import Any
from uuid import UUID

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_integer_dtype, pandas_dtype

ORDERED = "ordered category"
"""For forms other than a label's, which has its own order."""
_BYTES, UUIDS = "object of bytes", "object of UUIDs"
_ZONED = re.compile(r"datetime64\[(\w+), (.+)\]")
_MINUTE = datetime.timedelta(minutes=1)


def dtype_name(column: pd.Series) -> str:
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype):
        if re.fullmatch(r"(?!string)\w+(\[\w+\])?", str(dtype.pyarrow_dtype)):
            return str(dtype)
        schema = pa.schema([("", dtype.pyarrow_dtype)]).serialize().to_pybytes()
        return f"arrow {base64.b64encode(schema).decode()}"
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime64[{dtype.unit}, {zone_name(dtype.tz)}]"
    if isinstance(dtype, pd.SparseDtype):
        fill = None if pd.isna(dtype.fill_value) else np.array(dtype.fill_value).item()
        return f"sparse {json.dumps([str(dtype.subtype), fill])}"
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "python":
        return f"{dtype}[python]"
    return _object_name(column) or str(dtype)


def dtype_from(name: str) -> Any:
    kind, _, details = name.partition(" ")
    if kind == "arrow":
        return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(details))).types[0])
    if kind == "sparse":
        subtype, fill = json.loads(details)
        return pd.SparseDtype(subtype, np.nan if fill is None and np.dtype(subtype).kind not in "mM" else fill)
    if zoned := _ZONED.fullmatch(name):
        return pd.DatetimeTZDtype(zoned[1], zone_from(zoned[2]))
    if name == "str[python]":
        return pd.StringDtype("python", np.nan)
    return pd.CategoricalDtype(ordered=True) if name == ORDERED else pandas_dtype(kind if kind == "object" else name)


def zone_name(zone: datetime.tzinfo) -> str:
    if isinstance(zone, dateutil.tz.tzfile):
        # dateutil keeps a zone's name only as the path of its file, which its repr gives.
        return "dateutil/" + repr(zone).split("'")[1].rpartition("zoneinfo/")[2]
    if isinstance(zone, dateutil.tz.tzlocal):
        return "tzlocal()"
    offset = zone.utcoffset(None)
    if isinstance(zone, dateutil.tz.tzutc | dateutil.tz.tzoffset) and offset is not None:
        return f"dateutil/{offset.total_seconds():+.0f}"
    if type(zone).__module__.startswith("pytz"):
        return (
            f"pytz/{zone}" if getattr(zone, "zone", None) else f"pytz/{(offset or datetime.timedelta()) / _MINUTE:+.0f}"
        )
    return str(datetime.timezone(offset)) if isinstance(zone, datetime.timezone) and offset is not None else str(zone)


def zone_from(name: str | None) -> Any:
    """A zone, or a name that pandas knows."""
    library, _, place = (name or "").partition("/")
    if library == "pytz":
        import pytz  # type: ignore[import-untyped,unused-ignore]

        return pytz.FixedOffset(int(place)) if place[0] in "+-" else pytz.timezone(place)
    if library == "dateutil" and place[0] in "+-":
        return dateutil.tz.tzoffset(None, int(place)) if int(place) else dateutil.tz.UTC
    return name


def plain(column: pd.Series) -> pd.Series:
    """The same cells, neither sparse nor encoded, with dates in NumPy's types, and with bytes and UUIDs as text."""
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        return plain(column.sparse.to_dense())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = plain(pd.Series(dtype.categories))
        if levels.dtype.kind in "iub" and column.hasnans:
            levels = levels.convert_dtypes()
        return pd.Series(
            levels.array.take(column.cat.codes.to_numpy(), allow_fill=True), column.index, name=column.name
        )
    if isinstance(dtype, pd.ArrowDtype):
        cells = pa.array(column.array)
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        converted = cells.to_pandas(types_mapper=_nullable)
        return plain(converted.set_axis(column.index).rename(column.name))
    if dtype == np.float16:
        return column.astype(np.float32)
    if objects := _object_name(column):
        return column.map(bytes.decode if objects == _BYTES else str, na_action="ignore")
    return column


def cast(column: pd.Series, name: str) -> pd.Series:
    """A dtype that can't be missing gives way to its nullable kin, if any cell is."""
    dtype = dtype_from(name)
    if isinstance(dtype, pd.CategoricalDtype):
        column = column.astype("category")
        return column.cat.as_ordered() if name == ORDERED else column
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if name in (_BYTES, UUIDS):
        return column.astype(object).map(str.encode if name == _BYTES else UUID, na_action="ignore").astype(object)
    if isinstance(dtype, pd.SparseDtype):
        dense = cast(column, str(dtype.subtype))
        return dense.astype(dtype) if dense.dtype == dtype.subtype else dense
    if isinstance(dtype, np.dtype) and dtype.kind in "iub" and column.hasnans:
        dtype = pd.Series([], dtype=dtype).convert_dtypes().dtype
    if isinstance(dtype, pd.IntervalDtype) and dtype.subtype.kind in "iu" and column.hasnans:
        dtype = pd.IntervalDtype(float, dtype.closed)
    if is_integer_dtype(dtype) and column.dtype.kind == "f":
        column = _whole(column, getattr(dtype, "numpy_dtype", dtype))
    if isinstance(dtype, pd.ArrowDtype):
        return pd.Series(pd.arrays.ArrowExtensionArray(_arrow(column, dtype.pyarrow_dtype)), column.index)
    if dtype.kind in "mM" and column.isna().all():
        return pd.Series(pd.NaT, column.index, dtype)
    if dtype == "datetime64[ns]" and column.dtype.kind == "M":
        # The last nanosecond, which often stands for "never", has been rounded up to a microsecond.
        column = column.clip(pd.Timestamp.min.ceil("us").as_unit("us"), pd.Timestamp.max.floor("us").as_unit("us"))
    return column.astype(dtype)


def number_type(name: str) -> np.dtype | None:
    """The NumPy type that holds this dtype's numbers, if one does."""
    dtype = dtype_from(name)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        dtype = pd.ArrowDtype(dtype.pyarrow_dtype.value_type)
    inner = dtype.subtype if isinstance(dtype, pd.SparseDtype) else getattr(dtype, "numpy_dtype", dtype)
    return inner if isinstance(inner, np.dtype) and inner.kind in "iuf" else None


def _whole(column: pd.Series, dtype: np.dtype) -> pd.Series:
    """The float nearest to the largest 64-bit integer is larger still, and would wrap round."""
    limits, values = np.iinfo(dtype), column.to_numpy(float, na_value=np.nan).round()
    missing, top = np.isnan(values), values >= float(limits.max)
    whole = np.where(missing | top, 0, np.maximum(values, limits.min)).astype(dtype)
    whole[top] = limits.max
    return pd.Series(pd.arrays.IntegerArray(whole, missing), column.index)


def _arrow(column: pd.Series, wanted: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(wanted):
        encoded = _arrow(column, wanted.value_type).dictionary_encode()
        fits = len(encoded.dictionary) <= np.iinfo(wanted.index_type.to_pandas_dtype()).max
        return encoded.cast(wanted) if fits else encoded
    if column.isna().all():
        return pa.nulls(len(column), wanted)
    if pa.types.is_decimal(wanted):
        cells = [None if pd.isna(cell) else Decimal(f"{Decimal(str(cell)):.{wanted.scale}f}") for cell in column]
        return pa.array(cells, wanted)
    if getattr(wanted, "extension_name", None) == "arrow.uuid":
        return pa.array([None if pd.isna(cell) else UUID(cell).bytes for cell in column], pa.binary(16)).cast(wanted)
    cells = pa.array(column, from_pandas=True)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return cells.cast(wanted, safe=not pa.types.is_temporal(wanted))


def _nullable(arrow_type: pa.DataType) -> Any:
    """With gaps, Arrow's integers would become floats, which hold fewer digits."""
    if not pa.types.is_integer(arrow_type):
        return None
    return pandas_dtype(f"{'U' if pa.types.is_unsigned_integer(arrow_type) else ''}Int{arrow_type.bit_width}")


def _object_name(column: pd.Series) -> str | None:
    if column.dtype != object:
        return None
    cells = infer_dtype(column)
    if cells == "mixed" and all(isinstance(cell, UUID) for cell in column.dropna()):
        return UUIDS
    return _BYTES if cells == "bytes" else None
