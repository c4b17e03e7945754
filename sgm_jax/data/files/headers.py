"""Telling a row of names, or of units, from a row of data, by how its cells compare with those below them."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sgm_jax.data.identifiers.contacts import EMAIL
from sgm_jax.data.identifiers.people import full_name_share, name_share, ordinary_share
from sgm_jax.data.text.date_formats import LOOKS_LIKE_A_DATE
from sgm_jax.data.text.headings import is_a_usual_heading
from sgm_jax.data.text.parsing import is_blank, looks_numeric

_NO_ANSWER = r"(?i)unknown|missing|refused|pending|tbd|n/k|[<>≤≥~] ?[\d.,]+|[\d.,]+\+"
_ENOUGH_ROWS, _SOME_ROWS = 10, 50
_LONGEST = 80


@dataclass(frozen=True)
class Block:
    """A few rows of a table, as text. Each property has a value for every cell."""

    cells: np.ndarray

    @cached_property
    def _flat(self) -> pd.Series:
        return pd.Series(self.cells.ravel(), dtype="str")

    def _shaped(self, flat: pd.Series) -> np.ndarray:
        return np.asarray(flat).reshape(self.cells.shape)

    @cached_property
    def blank(self) -> np.ndarray:
        return self._shaped(is_blank(self._flat))

    @cached_property
    def dated(self) -> np.ndarray:
        text = self._flat
        dated = text.str.contains(LOOKS_LIKE_A_DATE) & (text.str.count(r"\d") >= 3)
        return self._shaped(dated & ~text.str.contains(r"[A-Za-z]{10}|_") & ~looks_numeric(text))

    @cached_property
    def typed(self) -> np.ndarray:
        """A number, a date or a boolean."""
        return self._shaped(looks_numeric(self._flat) | self._flat.str.fullmatch(r"(?i)\d+|true|false")) | self.dated

    @cached_property
    def words(self) -> np.ndarray:
        return ~self.typed & ~self.blank

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for the others."""
        plain = self._flat.str.replace(r",(\d{3})\b", r"\1", regex=True).str.replace(",", ".").str.strip("$€£% ")
        return self._shaped(plain.where(plain.str.fullmatch(r"-?[0-9]{0,30}\.?[0-9]{1,30}")).astype(float))

    def typed_columns(self, rows: slice | np.ndarray = slice(1, None)) -> np.ndarray:
        return np.asarray(self.typed[rows].sum(0) > 0.8 * (~self.blank[rows]).sum(0))

    def below(self, place: int) -> list[str]:
        """The column's filled cells after the first row."""
        return list(self.cells[1:, place][~self.blank[1:, place]])

    def recurs(self, row: int) -> np.ndarray:
        """Which of the row's words are also found elsewhere in their column."""
        return np.asarray(self.words[row] & ((self.cells == self.cells[row]).sum(0) > 1))

    def stands_for_a_number(self, row: int) -> np.ndarray:
        return np.asarray(pd.Series(self.cells[row], dtype="str").str.fullmatch(_NO_ANSWER)) | self.recurs(row)


def has_header(top: np.ndarray) -> bool | None:
    """Whether the first row names the columns, or None if that can't be told."""
    block = Block(top)
    if _numbers_its_rows(block):
        return True
    # Files that were joined repeat their header among the numbers.
    unrepeated = np.r_[True, (top[1:] != top[0]).any(1)]
    if not unrepeated.all() and (block.typed_columns(np.flatnonzero(unrepeated)[1:]) & block.words[0]).any():
        block = Block(top[unrepeated])
    typed = block.typed_columns()
    named = _names_above_text(block) if len(top) == 1 or not typed.any() else _names_above_values(block, typed)
    # A person must never become the names, which every sample carries.
    few_words = (typed & block.words[0]).sum() <= 2
    return None if named and few_words and _starts_with_a_person(block, ~typed) else named


def _names_above_values(block: Block, typed: np.ndarray) -> bool | None:
    worded = typed & block.words[0]
    if (worded & ~block.stands_for_a_number(0)).any() and not _is_mostly_data(block, typed):
        return True
    votes = [_text_vote(block, place) for place in np.flatnonzero(~typed).tolist()]
    if worded.any():
        return not ((typed & block.typed[0]).any() or min(votes, default=0) < 0)
    return _names_that_are_numbers(block, typed, votes)


def is_units(top: np.ndarray) -> bool:
    """Whether the first row has only words or dashes in the columns that are otherwise numbers."""
    block = Block(top)
    typed = block.typed_columns()
    if len(top) < 3 or typed.sum() < 2 or block.typed[0, typed].any() or (top[0] == "").all():
        return False
    if block.stands_for_a_number(0).any() or _starts_with_a_person(block, ~typed):
        return False
    if not block.words[0].any():
        return bool(np.isin(top[0], ["", "-", "\u2013", "\u2014"]).all())
    return bool(block.words[0, typed].sum() > 1 or block.blank[0, ~typed].all())


def _starts_with_a_person(block: Block, text_columns: np.ndarray) -> bool:
    """Whether the first row has an e-mail address, or a full name above other names."""
    for place in np.flatnonzero(text_columns & block.words[0]).tolist():
        first = block.cells[0, place]
        if re.search(EMAIL, first[:_LONGEST]) and any("@" in cell for cell in block.below(place)):
            return True
        if " " in first and _is_among_names(block, place) and full_name_share([first]) > 0:
            return True
    return False


def _is_among_names(block: Block, place: int) -> bool:
    """Whether the column holds people's names, and its first cell could be one more."""
    first, below = block.cells[0, place][:_LONGEST], block.below(place)[:_SOME_ROWS]
    if is_a_usual_heading(first) or _shape(first) not in map(_shape, below):
        return False
    return name_share([cell[:_LONGEST] for cell in below]) > 0.4 and not ordinary_share([first])


def _numbers_its_rows(block: Block) -> bool:
    """As R and pandas do, under an empty name."""
    unnamed = block.cells[0, 0] == "" and (block.cells[0, 1:] != "").all()
    return bool(
        unnamed and len(block.cells) > 2 and block.numbers[1, 0] <= 1 and (np.diff(block.numbers[1:, 0]) == 1).all()
    )


def _is_mostly_data(block: Block, typed: np.ndarray) -> bool:
    """One odd word among numbers doesn't make a header of a row that is like the others in all else."""
    measured = typed & (block.numbers[0] % 1 > 0) & ~_unlike(block)
    alike = measured.sum() + (~typed & block.recurs(0)).sum()
    return bool(alike >= 2 * (typed & block.words[0]).sum() and block.typed[0].any())


def _names_above_text(block: Block) -> bool | None:
    if len(block.cells) == 1:
        return True
    votes = np.array([_text_vote(block, place) for place in range(block.cells.shape[1])])
    if votes.sum() < 0 and votes.min() == -2:
        return False
    if votes.sum() > 0 and (votes.min() > -2 or votes.max() == 2):
        return True
    if any(_is_among_names(block, place) for place in range(len(votes))):
        return None
    plain = votes.min() > -2 and all(re.fullmatch(r"[a-z_]*\d?", cell) for cell in block.cells[0])
    return True if plain or len(block.cells) <= _ENOUGH_ROWS else None


def _text_vote(block: Block, place: int) -> int:
    """From -2, if the column's first cell is surely data, to 2, if it is surely a name."""
    first, below = block.cells[0, place], block.below(place)
    if block.blank[0, place] or not below:
        return 0
    if first in below:
        return -2
    shape = _shape(first)
    alike = np.mean([_shape(cell) == shape for cell in below])
    # An address, a telephone number or a code.
    if re.search(r"\w@\w+\.\w|://", first) or (alike > 0.1 and re.search(r"\d{3}|\d\D+\d", first)):
        return -2
    # Among jobs or drinks, such a word is one more value.
    if is_a_usual_heading(first) and (alike < 0.1 or np.mean(list(map(is_a_usual_heading, below))) < 0.1):
        return 2
    if len(set(below)) <= len(below) / 5:
        return 1
    if " A" in shape and np.mean([" A" in _shape(cell) for cell in below]) > 0.5:  # one full name among others
        return -1
    if alike == 0:
        return 1
    return -1 if alike > 0.3 and re.search(r"[ \d]", first) else 0


def _shape(text: str) -> str:
    """For a full name, Aa Aa."""
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "9" if c.isdigit() else c for c in text[:_LONGEST])
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def _names_that_are_numbers(block: Block, typed: np.ndarray, votes: list[int]) -> bool | None:
    """Years, wavelengths and positions run in order, as the numbers in a row of data seldom do."""
    named = typed & block.typed[0]
    if not named.any():
        return max(votes, default=0) == 2
    if (least := min(votes, default=0)) == -2:
        return False
    if block.dated[0, named].all() and not block.dated[1:, named].any():
        return True
    rows, unlike = block.numbers[:, named], _unlike(block)[named]
    count, steps, surely_named = named.sum(), np.diff(rows), max(votes, default=0) == 2
    ordered = np.asarray((steps > 0).all(1) | (steps < 0).all(1))
    years = ordered & ((rows >= 1800) & (rows <= 2100) & (rows % 1 == 0)).all(1)
    even = ordered & np.isclose(steps, steps[:, :1]).all(1) & (count > 2)
    positions = (rows == np.arange(count)).all(1) & (count > 1)

    def stands_out(pattern: np.ndarray) -> bool:
        return bool(pattern[0] and pattern[1:].mean() < 0.2)

    if stands_out(years) and (count > 1 or unlike.all() or surely_named):
        return True
    if stands_out(positions) and (count > 2 or unlike.all()):
        return True
    if stands_out(even) and (unlike.any() or count > 4 or surely_named):
        return True
    if ordered[0] and surely_named and unlike.any():
        return True
    suspect = stands_out(even) or (count > 1 and ordered[0] and unlike.all() and least >= 0) or least == 2
    return None if suspect and len(rows) > _ENOUGH_ROWS else bool(stands_out(even) and (steps[0] == 1).all())


def _unlike(block: Block) -> np.ndarray:
    """Which of the first row's numbers lie far from those below, or are whole where those never are."""
    first, below = block.numbers[0], block.numbers[1:]
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    far = (first < 2 * low - high) | (first > 2 * high - low) | (np.abs(first) < low / 10)
    pointless = np.array([not re.search("[.,]", cell) for cell in block.cells[0]]) & ~np.isnan(first)
    return np.asarray(far | (pointless & ((below % 1 > 0).sum(0) > 0.9 * (~np.isnan(below)).sum(0))))
