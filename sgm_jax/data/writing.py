"""Writing a table, in the format that the file's extension names."""

import os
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


def write(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """The file appears whole or not at all, and text stays text in a spreadsheet."""
    file = Path(path)
    check_extension(file)
    with staged(file) as draft:
        match file.suffix.lower():
            case ".parquet":
                mixed = [name for name, column in frame.items() if infer_dtype(column).startswith("mixed")]
                frame.astype(dict.fromkeys(mixed, "str")).to_parquet(draft, index=False)
            case ".xlsx":
                _write_excel(frame, draft)
            case _:
                guarded = pd.DataFrame({name: _as_text(column) for name, column in frame.items()})
                header = _as_text(frame.columns.astype("str").to_series()).tolist()
                guarded.to_csv(draft, sep="\t" if ".tsv" in file.name.lower() else ",", header=header, index=False)


def _as_text(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return column
    return column.astype("str").str.replace(f"^({FORMULA})", r"'\1", regex=True)


def _write_excel(frame: pd.DataFrame, file: Path) -> None:
    if len(frame) > EXCEL_ROWS:
        raise InputError(f"a worksheet holds {EXCEL_ROWS:,} rows, and there are {len(frame):,}; write .csv or .parquet")
    # Excel has no time zones.
    local = {name: column.dt.tz_localize(None) for name, column in frame.select_dtypes("datetimetz").items()}
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        sheet = writer.book.add_worksheet("synthetic")
        sheet.add_write_handler(
            str, lambda sheet, row, place, text, *style: sheet.write_string(row, place, text, *style) if text else None
        )
        pd.DataFrame({**frame, **local}).to_excel(writer, sheet_name="synthetic", index=False)
