"""Recognising text that points at a person or a record. The values come first, and the heading second."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgm_jax.data.identifiers.contacts import UUID_TEXT, are_phone_numbers, contact_kind
from sgm_jax.data.identifiers.people import (
    are_single_words,
    embedded_name_share,
    full_name_share,
    is_user_name,
    name_share,
    ordinary_share,
    shaped_like_full_names,
)
from sgm_jax.data.identifiers.public_lists import (
    is_public_list,
    is_public_term,
    names_a_quantity,
    names_a_thing,
    probes,
)
from sgm_jax.data.text.heading_words import ANSWERS
from sgm_jax.data.text.headings import Topic, topic_of, words_of
from sgm_jax.data.text.lexicon import split_words
from sgm_jax.data.text.patterns import matches

FEW_LEVELS = 20
"""Up to this many values that repeat are a list of codes, unless they name people."""
MOST_CODES = 2000
"""A thing's key with more values than this is an identifier too."""


@dataclass(frozen=True)
class Finding:
    """Why a column is an identifier."""

    reason: str
    personal: bool = False


BY_HEADING = "its name marks it as one"
PERSONAL_HEADING, OTHER_HEADING = Finding(BY_HEADING, personal=True), Finding(BY_HEADING)
NAMES = Finding("people's names", personal=True)
FREE_TEXT = Finding("free text")

_SOME, _LONG_LIST = 8, 50
_HASH = r"(?i)^(?:0x)?[0-9a-f]{16,}$|^[\w+/-]{20,}==?$"
_SERIAL = r"^[\pL#_ /-]{0,12}\d[\d -]{2,}\pL{0,2}$|^[\w#/-]*(?:\d[\w#/-]*){4}$|^(?:[A-Za-z]+\d+){2,}[A-Za-z]*$"
_NOT_A_SERIAL = (
    r"(?i)^[a-z]{0,9}[ _-]?(?:1[5-9]|20)\d\d(?:[ _/-]?[qwmhs]\d\d?|[/-]\d\d|[/-](?:19|20)\d\d)?$"  # years, quarters
    r"|^q\d[ _/-]?\d{4}$|^\d*[015] ?- ?\d*[0459]$"  # ranges
    r"|^\d+ ?(?:[mk]?g|[cmk]?m|m?l|[kmgt]b|cc|oz|lb|hp|k?w|k|p)$"  # sizes
)
_POSTCODE = r"^[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}$|^[A-Z]\d[A-Z] ?\d[A-Z]\d$|^\d{4} [A-Z]{2}$|^\d{5}-\d{4}$"
_SENTENCE_END = r"[.!?\x{3002}\x{ff01}\x{ff1f}\x{0964}\x{061f}]$"
_DIAGNOSIS = (
    r"^\p{Lu}.{0,100}\b(?:unspecified|disease|disorder|syndrome|neoplasm|complications?|mellitus|encounter)\b.{0,60}$"
)
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_UNSPACED_ALPHABETS = re.compile("[\u0e00-\u109f\u1780-\u17ff]")


def find_in_text(heading: object, distinct: pd.Series, filled: int) -> Finding | None:
    """`distinct` are the values of this many `filled` cells."""
    cells, topic = probes(distinct), topic_of(heading)
    if not cells or _are_postcodes(cells):
        return None
    of_things, repeats = names_a_thing(heading), filled / len(distinct)
    if kind := contact_kind(cells, of_things=of_things or topic == "quantity"):
        # Keys such as 2015-000123 are shaped like phone numbers.
        is_key = kind == "phone numbers" and topic in ("key", "record's key")
        return OTHER_HEADING if is_key else Finding(kind, personal=True)
    if topic == "postcode":
        return None
    if _are_names(cells, topic):
        return NAMES
    if found := _by_heading(cells, topic, len(distinct), repeats):
        return found
    open_ended = len(distinct) > _LONG_LIST and not ANSWERS.isdisjoint(words_of(heading))
    if _is_free_text(cells, "text" if open_ended else topic, len(distinct), repeats):
        return FREE_TEXT
    if matches(cells, f"{UUID_TEXT}|{_HASH}").mean() > 0.5 and not (of_things and is_code_list(len(distinct), repeats)):
        return Finding("long codes")
    if of_things or topic == "quantity":
        return None
    if matches(cells, r"^\d{9,}$").mean() > 0.5:
        return Finding("phone numbers", personal=True) if are_phone_numbers(cells) else Finding("long codes")
    if len(distinct) >= _SOME and matches(cells, r"^[A-Z]{1,4}\d{8,}$").mean() > 0.5:
        return Finding("long codes")
    if len(distinct) >= 5 and len(stems := {cell.rstrip("0123456789") for cell in cells}) == 1:
        # "Store 101" and "Patient 7" say what they are, as a heading would.
        stem = stems.pop()
        if names_a_thing(stem) or names_a_quantity(stem):
            return None
        if topic_of(stem) in ("person", "person's key"):
            return Finding("many serial codes", personal=True)
    if len(distinct) > FEW_LEVELS and _are_serial_codes(cells) and not (topic == "code" and _are_short(cells)):
        return Finding("many serial codes")
    return Finding("user names", personal=True) if _are_user_names(cells) else None


def find_key(topic: Topic, count: int, repeats: float, short: bool) -> Finding | None:
    """For a heading such as `patient_id`, over this many distinct values, which may all be `short`."""
    small_list = count <= FEW_LEVELS and (repeats > 1.5 or count < 10)
    match topic:
        case "person's key":
            return None if count <= 2 and short and repeats > 1.5 else PERSONAL_HEADING
        case "record's key":
            return None if small_list and short else OTHER_HEADING
        case "key":
            return None if small_list else OTHER_HEADING
        case "thing's key":
            return None if is_code_list(count, repeats) else OTHER_HEADING
    return None


def is_code_list(count: int, repeats: float) -> bool:
    return count <= FEW_LEVELS or (count <= MOST_CODES and repeats > 1.5)


def _by_heading(cells: list[str], topic: Topic, count: int, repeats: float) -> Finding | None:
    """A heading decides only where the values could be what it says: a `phone` of yes and no names nobody."""
    many, numbered = count > FEW_LEVELS, matches(cells, r"\d").mean() > 0.5

    def unfamiliar() -> bool:
        return ordinary_share(cells) < 0.3 and not is_public_list(pd.Series(cells))

    def like_full_names() -> bool:
        return shaped_like_full_names([cell.title() if cell.islower() else cell for cell in cells])

    match topic:
        case "private number":
            fits = matches(cells, r"(?:\d\D{0,3}){5}").mean() > 0.5 or (many and numbered and _are_dense(cells))
            fits = fits and matches(cells, _NOT_A_SERIAL).mean() < 0.9
        case "address":
            worded = np.median([_word_count(cell) for cell in cells]) >= 2
            fits = (numbered and worded) or (count > 5 and worded) or (many and not is_public_list(pd.Series(cells)))
        case "login":
            fits = many or (count > 3 and unfamiliar() and not _are_short(cells, 2))
        case "person's name":
            fits = many or (count > 1 and unfamiliar() and not _are_short(cells, 1))
        case "person":
            serials = count >= 5 and matches(cells, r"^[^\d<>]*\d+$").mean() > 0.8
            several = count >= _SOME and not numbered and not _are_short(cells) and ordinary_share(cells) < 0.1
            fits = serials or (unfamiliar() and (many or several or like_full_names()))
        case "name":
            fits = not numbered and unfamiliar() and (many or (count > 3 and like_full_names()))
        case "key" | "thing's key" if is_public_list(pd.Series(cells)):
            return None
        case _:
            return find_key(topic, count, repeats, short=_are_short(cells) or not numbered)
    return PERSONAL_HEADING if fits else None


def _are_names(cells: list[str], topic: Topic) -> bool:
    if (_are_short(cells, 2) and all(map(str.isascii, cells))) or are_single_words(cells):
        return False
    if topic in ("thing", "thing's key", "address"):
        # Counties, storms and firms are named after people, but seldom in full.
        return len(cells) > 3 and full_name_share(cells) > 0.8 and not is_public_list(pd.Series(cells))
    if name_share(cells) > _share_needed(cells, topic):
        return not is_public_list(pd.Series(cells))
    if len(cells) < _SOME:
        return False
    return embedded_name_share(cells) > 0.6 or (len(cells) > 12 and shaped_like_full_names(cells))


def _share_needed(cells: list[str], topic: Topic) -> float:
    """The fewer the cells, the likelier it is that they are names by chance."""
    if topic in ("person's name", "name", "person", "person's key", "login"):
        return 0.3
    if len(cells) <= 2:
        return 0.55 if full_name_share(cells) > 0.5 else 1
    # Faker lists under half of the family names in a real register. The rest are at least no ordinary words.
    unfamiliar = len(cells) >= 5 and ordinary_share(cells) < 0.15 and sum(map(is_public_term, cells)) < 0.3 * len(cells)
    if len(cells) > FEW_LEVELS:
        return 0.25 if unfamiliar else 0.4
    if len(cells) > 8:
        return 0.35 if unfamiliar else 0.55
    return 0.55 if unfamiliar or full_name_share(cells) > 0.5 else 0.7


def _are_user_names(cells: list[str]) -> bool:
    stems = {tuple(split_words(cell)) for cell in cells if is_user_name(cell)}
    return len(stems) > max(3, (0.3 if len(cells) > FEW_LEVELS else 0.6) * len(cells))


def _is_free_text(cells: list[str], topic: Topic, count: int, repeats: float) -> bool:
    words = np.median([_word_count(cell) for cell in cells])
    sentences = matches(cells, _SENTENCE_END).mean() > 0.5
    if count <= FEW_LEVELS:
        # A few long answers that many rows share were chosen from a list.
        written_once = count >= 5 and repeats < 2 and (sentences or topic == "text")
        return bool(words >= 6 and (written_once or (topic == "text" and count >= _SOME)))
    if topic in ("thing", "thing's key"):
        return bool(words >= 6 and (repeats < 2 or (count > _LONG_LIST and (sentences or words >= 15))))
    titles = np.mean([_in_title_case(cell) for cell in cells]) > 0.5
    if (titles or matches(cells, _DIAGNOSIS).mean() > 0.5) and repeats >= 2 and not sentences:
        return False
    if topic == "text":
        return bool(words >= (2 if count > _LONG_LIST else 3))
    return bool(words >= (3 if sentences else 6))


def _word_count(cell: str) -> float:
    """Where a script has no spaces, a word is about two characters, or four letters."""
    unspaced = len(_UNSPACED.findall(cell)) / 2 + len(_UNSPACED_ALPHABETS.findall(cell)) / 4
    return max(len(cell.split()), unspaced, len(cell) / 30)


def _in_title_case(cell: str) -> bool:
    long_words = [word for word in split_words(cell) if len(word) > 3]
    return len(long_words) <= 10 and sum(word[0].isupper() for word in long_words) > 0.7 * len(long_words)


def _are_postcodes(cells: Sequence[str]) -> bool:
    plainly = matches(cells, _POSTCODE)
    if plainly.any() and (plainly | matches(cells, r"^\d{5}$")).mean() > 0.8:
        return True
    # Serial numbers with leading zeros lie close together, and postcodes are scattered.
    if not matches(cells, r"^[0-9]{5}$").all() or not any(cell[0] == "0" for cell in cells):
        return False
    return len(cells) < 300 and min(cells) >= "00500" and int(max(cells)) - int(min(cells)) > 5 * len(cells)


def _are_serial_codes(cells: Sequence[str]) -> bool:
    return bool(matches(cells, _SERIAL).mean() > 0.7 and matches(cells, _NOT_A_SERIAL).mean() < 0.9)


def _are_short(cells: Sequence[str], length: int = 4) -> bool:
    return max(map(len, cells)) <= length


def _are_dense(cells: Sequence[str]) -> bool:
    """Without a word in them, as number plates are and the names of phones are not."""
    return bool(matches(cells, r"\pL{5}|\p{Ll}{3}").mean() < 0.5)
