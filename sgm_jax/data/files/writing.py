"""Writing a table, in the format that the file's extension names."""

import csv
import gzip
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from sgm_jax.data.files.parquet import with_index, write_parquet
from sgm_jax.data.files.workbooks import write_workbook
from sgm_jax.errors import InputError
from sgm_jax.storage.atomic import staged

FORMULA = r"'*(?:=.|[-+@\t\r].*[(|!])"
"""How a cell starts that a spreadsheet would run on opening a CSV file. It is written behind one more apostrophe."""

TEXT_EXTENSIONS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
EXTENSIONS = (*TEXT_EXTENSIONS, ".xlsx", ".parquet")

type Frames = pd.DataFrame | Iterable[pd.DataFrame]


def check_extension(path: Path) -> None:
    if not path.name.lower().endswith(EXTENSIONS):
        raise InputError(f"{path} should end in one of {', '.join(EXTENSIONS)}")


def write(frames: Frames, path: str | os.PathLike[str]) -> int:
    """Writes a frame, or a model's `stream` of them, and gives the number of rows.

    The file appears whole or not at all, and text stays text in a spreadsheet.
    """
    check_extension(Path(path))
    with staged(Path(path)) as draft:
        return write_draft(frames, draft)


def write_draft(frames: Frames, file: Path, csv_delimiter: str = ",") -> int:
    rows, name = 0, file.name.lower()

    def counted() -> Iterator[pd.DataFrame]:
        nonlocal rows
        for frame in _alike([frames] if isinstance(frames, pd.DataFrame) else frames):
            rows += len(frame)
            yield frame

    try:
        if name.endswith(".parquet"):
            write_parquet(counted(), file)
        elif name.endswith(".xlsx"):
            write_workbook(map(_without_empty_rows, counted()), file)
        else:
            _write_text(counted(), file, "\t" if name.endswith((".tsv", ".tsv.gz")) else csv_delimiter)
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object[error.start : error.end]!r} is not a character that can be written") from None
    return rows


def unguarded(text: pd.Series) -> pd.Series:
    return text.str.replace(f"^'({FORMULA})", r"\1", regex=True) if text.str.startswith("'").any() else text


def _alike(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """At least one, all with the first one's columns."""
    names = None
    for given in frames:
        if not isinstance(given, pd.DataFrame):
            raise InputError(f"expected a pandas DataFrame or a stream of them, and found {type(given).__name__}")
        frame = with_index(given)
        frame = frame.set_axis(frame.columns.to_flat_index(), axis=1).reset_index(drop=True)
        if (spelt := frame.columns.map(str)).has_duplicates:
            raise InputError(f"two columns are named {spelt[spelt.duplicated()][0]!r}; rename one")
        names = frame.columns if names is None else names
        if odd := set(names) ^ set(frame.columns):
            raise InputError(f"column {odd.pop()!r} is in some frames of the stream and not in others")
        if names.empty:
            break
        yield frame[names]
    if names is None or names.empty:
        raise InputError("there is nothing to write: no frame, or no column")


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """A row with no cell at all is skipped on reading, so one of its numbers, dates or booleans is written as NA."""
    if not frame.iloc[:, 0].hasnans or not (empty := frame.isna().all(axis=1)).any():
        return frame
    if not (typed := [name for name, column in frame.items() if _is_read_as_typed(column)]):
        return frame
    frame, column = frame.copy(deep=False), frame[typed[0]]
    if str(column.dtype).lower() == "float32":
        column = column.astype("str").astype(float)
    frame[typed[0]] = column.astype(object).mask(empty, "NA")
    return frame


def _is_read_as_typed(column: pd.Series) -> bool:
    if column.dtype.kind in "iu":  # longer ones are read as codes
        return bool(column.between(1 - 10**15, 10**15 - 1).all())
    return column.dtype.kind in "bfM"


def _write_text(frames: Iterator[pd.DataFrame], file: Path, delimiter: str) -> None:
    with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "wt", encoding="utf-8", newline="") as stream:
        for place, frame in enumerate(frames):
            frame = _without_empty_rows(frame) if frame.shape[1] > 1 else frame
            guarded = pd.DataFrame({name: _guarded(column) for name, column in frame.items()})
            header = _guarded(pd.Series(list(map(str, frame.columns)), dtype="str"))
            texts = [header, *(column for _, column in guarded.items() if column.dtype == "str")]
            # The csv module leaves a lone carriage return bare, and the delimiter of one column would be a guess.
            risky = "[\r\t;|]" if frame.shape[1] <= 2 else "\r"
            quoting = csv.QUOTE_NONNUMERIC if any(text.str.contains(risky).any() for text in texts) else None
            guarded.to_csv(stream, sep=delimiter, header=place == 0 and header.tolist(), index=False, quoting=quoting)


def _guarded(column: pd.Series) -> pd.Series:
    if column.dtype.kind not in "OU":
        return column
    text = (
        column.astype(object).astype("str") if isinstance(column.dtype, pd.CategoricalDtype) else column.astype("str")
    )
    if text.str.contains("\0", regex=False).any():
        raise InputError(f"column {column.name!r} holds a NUL character, which text files don't; write .parquet")
    return text.str.replace(f"^({FORMULA})", r"'\1", regex=True)
