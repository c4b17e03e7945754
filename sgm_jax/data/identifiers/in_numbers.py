"""Telling whole numbers that were assigned, such as keys and codes, from those that were measured or counted."""

import numpy as np

from sgm_jax.data.identifiers.contacts import are_phone_numbers, checked_number_kind
from sgm_jax.data.identifiers.in_text import FEW_LEVELS, MOST_CODES, OTHER_HEADING, PERSONAL_HEADING, Finding, find_key
from sgm_jax.data.text.heading_words import AMOUNTS, KEYS
from sgm_jax.data.text.headings import topic_of, words_of

ASSIGNED = Finding("assigned numbers")
ROW_NUMBER = Finding("a row number")
_PROBES = 100


def are_whole(present: np.ndarray) -> bool:
    # The first few settle most columns of measurements.
    parts = (present[:_PROBES], present)
    return len(present) > 0 and all(np.array_equal(part, part.round()) and np.isfinite(part).all() for part in parts)


def find_in_numbers(heading: object, present: np.ndarray) -> Finding | None:
    topic = topic_of(heading)
    if topic in ("quantity", "postcode") or not are_whole(present):
        return None
    distinct, counts = np.unique(present, return_counts=True)
    repeats = len(present) / len(distinct)
    if found := find_private_numbers(heading, distinct):
        return found
    if words_of(heading) in (("id",), ("uid",)) and len(distinct) >= 5:
        return OTHER_HEADING
    if _could_count_people(heading, distinct):
        topic = "person"
    if topic in ("person's key", "record's key", "key", "thing's key"):
        return find_key(topic, len(distinct), repeats, short=distinct[-1] < 10_000)
    if distinct[0] < 0 or (topic in ("thing", "code") and repeats > 1.5 and distinct[-1] < 1e8):
        return None
    of_people = topic in ("person", "person's name", "name", "login") and AMOUNTS.isdisjoint(words_of(heading))
    if of_people and _number_people(distinct, counts):
        return PERSONAL_HEADING
    if len(distinct) > FEW_LEVELS and counts.max() == 1 and _are_consecutive(distinct):
        return None if _could_be_years(distinct) else ROW_NUMBER
    if not _look_assigned(distinct, counts):
        return None
    phones = 1e8 < distinct[-1] < 1e14 and are_phone_numbers(_spelt(distinct))
    return Finding("phone numbers", personal=True) if phones and not _are_consecutive(distinct) else ASSIGNED


def find_private_numbers(heading: object, distinct: np.ndarray) -> Finding | None:
    """Phone, card and national numbers, among whole numbers in rising order."""
    low, topic = distinct[len(distinct) // 8], topic_of(heading)
    if topic == "private number" and low >= 1e5 and (low >= 1e7 or not _vary_like_amounts(distinct)):
        return PERSONAL_HEADING
    kind = checked_number_kind(_spelt(distinct)) if low >= 1e8 and topic != "quantity" else None
    return Finding(kind, personal=True) if kind else None


def are_codes(heading: object, present: np.ndarray) -> bool:
    """Whether numbers that are no identifier only label things, so that none lies between two others."""
    topic = topic_of(heading)
    if topic not in ("postcode", "record's key", "key", "thing's key", "code") or not are_whole(present):
        return False
    return topic == "postcode" or len(np.unique(present)) <= MOST_CODES


def _could_count_people(heading: object, distinct: np.ndarray) -> bool:
    """As a `child_num` of 0 to 6 does."""
    return topic_of(heading) == "person's key" and KEYS.isdisjoint(words_of(heading)) and distinct[-1] <= FEW_LEVELS


def _number_people(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Under a heading such as `patient`, which could also count them."""
    if len(distinct) < 6 or (distinct[0] == 0 and counts[0] > 2 * np.median(counts)):
        return False
    if len(distinct) <= FEW_LEVELS:
        return bool(counts.max() <= 3 * np.median(counts) and (counts.min() > 1 or _are_consecutive(distinct)))
    long_and_repeated = distinct[-1] >= 100 and np.median(counts) > 1
    return bool(long_and_repeated or _are_consecutive(distinct) or not _vary_like_amounts(distinct))


def _look_assigned(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Amounts vary in length, favour some last digits and thin out towards their ends. Assigned numbers don't."""
    digits, eighth = _digits(distinct[-1]), len(distinct) // 8
    if digits < 4 or len(distinct) < 3 or _vary_like_amounts(distinct):
        return False
    repeating = np.mean(counts > 1) > 0.7
    if len(distinct) <= FEW_LEVELS:
        return bool(digits >= 9 and repeating)
    if digits >= 9:
        return True
    if not repeating or min(np.median(counts[:eighth]), np.median(counts[-eighth:])) <= np.median(counts) / 2:
        return False
    if not _are_consecutive(distinct):
        return bool(digits >= 5 and np.median(np.diff(distinct)) > 10 and not _bunch_together(distinct))
    if digits >= 5 and len(distinct) < distinct[0] / 6:
        return True
    # Numbering tends to start at a round number, and to give each the same number of rows, which chance would not.
    round_start = distinct[0] % 1000 <= 1 and 60 <= len(distinct) <= 0.8 * distinct[0]
    balanced = counts.var() < counts.mean() / 3 and distinct[0] >= 1000
    return bool((round_start or balanced) and not _could_be_years(distinct))


def _vary_like_amounts(distinct: np.ndarray) -> bool:
    if _digits(distinct[len(distinct) // 8]) < _digits(distinct[-1]):
        return True
    # A float holds too few digits of the longest numbers to tell how they end.
    usual = 0.35 if len(distinct) > FEW_LEVELS else 0.7
    return bool(distinct[-1] < 2**53 and np.bincount((distinct % 10).astype(int)).max() > usual * len(distinct))


def _bunch_together(distinct: np.ndarray) -> bool:
    """The middle half of evenly spread numbers takes up half of their span, and that of a bell curve a third."""
    lowest, low, high, highest = np.quantile(distinct, [0.02, 0.25, 0.75, 0.98])
    return bool(high - low < 0.39 * (highest - lowest))


def _could_be_years(distinct: np.ndarray) -> bool:
    return bool(1500 <= distinct[-1] <= 2100 and distinct[0] not in (0, 1, 1000, 1001))


def _are_consecutive(distinct: np.ndarray) -> bool:
    return bool(distinct[-1] - distinct[0] < 1.2 * len(distinct))


def _digits(number: float) -> int:
    return len(f"{number:.0f}")


def _spelt(distinct: np.ndarray) -> list[str]:
    return [f"{number:.0f}" for number in distinct[:: max(1, len(distinct) // _PROBES)]]
