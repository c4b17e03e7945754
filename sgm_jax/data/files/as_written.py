"""Giving real rows back with each cell as its file had it, and any new cell spelt like its neighbours."""

import re
from collections.abc import Collection
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sgm_jax.data.files.grids import TOP_ROWS
from sgm_jax.data.files.reading import Table
from sgm_jax.data.files.writing import TEXT_EXTENSIONS, unguarded, write_draft
from sgm_jax.data.text.date_formats import ISO
from sgm_jax.data.text.parsing import Mark, is_blank, looks_numeric

_NUMBER_PARTS = r"^(?P<before>[^\d.,]*)(?P<digits>[\d.,](?:.*\d)?)(?P<after>\D*)$"


def write_as_read(frame: pd.DataFrame, table: Table, file: Path, understood: Collection[Any]) -> int:
    """Writes some of the table's rows, with their index, where cells may have been filled and columns added.

    A workbook or Parquet file takes the `understood` columns by value. Any other might be a code that only looks like
    a number or a date, so it stays text unless its values spell the same.
    """
    as_text, out = file.name.lower().endswith(TEXT_EXTENSIONS), frame.copy(deep=False)
    for name, whole in table.written.items():
        written, read = whole.loc[frame.index], table.frame[name].loc[frame.index]
        if written.dtype == object:
            keep = file.suffix.lower() == ".xlsx" or all(isinstance(cell, str) for cell in written)
            keep = keep and (name not in understood or file.suffix.lower() != ".parquet")
        else:
            written = unguarded(written)
            keep = as_text or not (name in understood or _spell_the_same(read, written))
        if keep:
            changed = frame[name].notna() & (read.isna() | (frame[name].astype(object) != read.astype(object)))
            cells = written.mask(written == "")
            if changed.any():
                cells[changed] = _new_cells(frame[name][changed], whole, table)
            out[name] = cells
    # Among commas, 1.200 and 1,200 would be read the other way round.
    european = table.delimiter != "," and "," in table.marks.values()
    return write_draft(out.reset_index(drop=True), file, ";" if european else ",")


def _spell_the_same(values: pd.Series, written: pd.Series) -> bool:
    present = values.notna()
    spelt = values[present].astype("str").str.removesuffix(".0").str.lower()
    return bool((spelt == written[present].str.strip().str.removesuffix(".0").str.lower()).all())


def _new_cells(values: pd.Series, written: pd.Series, table: Table) -> list[Any]:
    if written.dtype == object and not all(isinstance(cell, str) for cell in written):
        return values.tolist()  # beside a workbook's own numbers and dates
    text = written.astype("str").str.strip()
    examples, cells = text[~is_blank(text)], values.tolist()
    if all(isinstance(cell, bool) for cell in cells):
        spellings = {example.lower(): example for example in examples.unique()}
        case = str.upper if examples.str.isupper().any() else str.lower if examples.str.islower().any() else str
        return [spellings.get(str(cell).lower(), case(str(cell))) for cell in cells]
    if values.name in table.marks and all(isinstance(cell, Real) for cell in cells):
        numbers = values.astype("str").astype(float).tolist()
        return _spelt_numbers(numbers, examples[looks_numeric(examples)], table.marks[values.name])
    date_format = table.date_formats.get(values.name, ISO)
    if date_format != ISO and all(hasattr(cell, "strftime") for cell in cells):
        return [cell.strftime(date_format) for cell in cells]
    return values.infer_objects().astype("str").tolist()


def _spelt_numbers(numbers: list[float], examples: pd.Series, mark: Mark) -> list[str]:
    """With the examples' unit, thousands separator and number of decimals."""
    examples = examples.iloc[:: max(1, len(examples) // (10 * TOP_ROWS))]
    parts = examples.str.replace("[-+()\u2013\u2212]", "", regex=True).str.extract(_NUMBER_PARTS).dropna()
    before, after = (parts[side].mode()[0] if len(parts) else "" for side in ("before", "after"))
    wholes = parts["digits"].str.replace(f"[{mark}eE].*", "", regex=True)
    group = next(iter(re.findall(r"\D", "".join(wholes))), "")
    decimals = parts["digits"].str.replace(f"^[^{mark}]*[{mark}]?", "", regex=True).str.len()
    fewest = int(decimals.min()) if len(decimals) and not examples.str.contains(r"\d[eE]").any() else 0

    def spelt(number: float) -> str:
        whole, _, fraction = np.format_float_positional(abs(number), trim="-").partition(".")
        digits, fraction = f"{int(whole):,}".replace(",", group), fraction.ljust(fewest, "0")
        return f"{'-' if number < 0 else ''}{before}{digits}{mark if fraction else ''}{fraction}{after}"

    return list(map(spelt, numbers))
