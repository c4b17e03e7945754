"""Writing a table, in the format that the file's extension names."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from sgm_jax.errors import InputError
from sgm_jax.storage.atomic import staged

FORMULA = r"=.|[-+@\t\r].*[(|!]"
"""How a cell starts that a spreadsheet would run on opening a CSV file. It is written behind an apostrophe."""

EXTENSIONS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
EXCEL_ROWS = 2**20 - 1


def check_extension(path: Path) -> None:
    if not path.name.lower().endswith(EXTENSIONS):
        raise InputError(f"{path} should end in one of {', '.join(EXTENSIONS)}")


def write(frames: pd.DataFrame | Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> int:
    """Writes a frame, or a model's `stream` of them, and gives the number of rows.

    The file appears whole or not at all, and text stays text in a spreadsheet.
    """
    file, lengths = Path(path), []
    check_extension(file)

    def counted() -> Iterator[pd.DataFrame]:
        for frame in [frames] if isinstance(frames, pd.DataFrame) else frames:
            lengths.append(len(frame))
            if file.suffix.lower() == ".xlsx" and sum(lengths) > EXCEL_ROWS:
                raise InputError(f"a worksheet holds {EXCEL_ROWS:,} rows, and there are more; write .csv or .parquet")
            yield frame

    with staged(file) as draft:
        {".parquet": _write_parquet, ".xlsx": _write_excel}.get(file.suffix.lower(), _write_text)(counted(), draft)
    return sum(lengths)


def _write_text(frames: Iterator[pd.DataFrame], file: Path) -> None:
    for place, frame in enumerate(frames):
        guarded = pd.DataFrame({name: _as_text(column) for name, column in frame.items()})
        header = place == 0 and _as_text(frame.columns.astype("str").to_series()).tolist()
        guarded.to_csv(file, mode="a", sep="\t" if ".tsv" in file.name.lower() else ",", header=header, index=False)


def _write_parquet(frames: Iterator[pd.DataFrame], file: Path) -> None:
    from pyarrow import Table, parquet

    def table_of(frame: pd.DataFrame) -> Table:
        mixed = [name for name, column in frame.items() if infer_dtype(column).startswith("mixed")]
        return Table.from_pandas(frame.astype(dict.fromkeys(mixed, "str")), preserve_index=False)

    tables = map(table_of, frames)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _as_text(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return column
    return column.astype("str").str.replace(f"^({FORMULA})", r"'\1", regex=True)


def _write_excel(frames: Iterator[pd.DataFrame], file: Path) -> None:
    frame = pd.concat(frames, ignore_index=True)
    # Excel has no time zones.
    local = {name: column.dt.tz_localize(None) for name, column in frame.select_dtypes("datetimetz").items()}
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        sheet = writer.book.add_worksheet("synthetic")
        sheet.add_write_handler(
            str, lambda sheet, row, place, text, *style: sheet.write_string(row, place, text, *style) if text else None
        )
        pd.DataFrame({**frame, **local}).to_excel(writer, sheet_name="synthetic", index=False)
