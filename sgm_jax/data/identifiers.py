"""Recognising columns that point at a person or a record, and making surrogates for them.

Only whether a cell is filled is modelled. A surrogate lies outside everything that the real column held.
"""

import re

import numpy as np
import pandas as pd

from sgm_jax.privacy.owners import MIN_SUPPORT

FEW_LEVELS = 20
"""A code with at most this many values, such as a store number, is a category unless it names a person."""

ASSIGNED = "assigned numbers"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PEOPLE = _words(
    "account applicant author borrower buyer client contact cust customer doctor driver employee emp guest holder "
    "member owner participant passenger patient person player respondent seller student subject teacher user"
)
_KEYS = _words("id ids uid uuid guid udi key ref reference")
_COUNTERS = _words("no nr num number code")
_RECORDS = _words("booking card case invoice order policy receipt record serial ticket tracking transaction")
_PERSONAL = _words("email firstname forename fullname iban lastname nickname passport ssn surname username msisdn mrn")
_CONTACT = _words("address fax ip login mail mobile phone street tel telephone")
_QUANTITIES = _words(
    "amount at balance bytes cap cost count date day epoch gdp income population pressure price revenue salary sales "
    "size time timestamp total ts value volume"
)
_NAME_PARTS = _words("first last full given family middle maiden display")
_GIVEN_NAMES = _words(
    "adam ahmed alex ali alice amanda amy ana andrea andrew anna anne anthony barbara ben bob brian carlos carol "
    "charles chris christopher daniel david elena elizabeth emily emma eric eva fatima frank george hannah hans helen "
    "henry ivan jack james jane jason jean jennifer jessica john jose joseph juan julia karen kevin laura linda lisa "
    "luis marco maria marie mark mary matthew michael michelle mohammed muhammad nancy olga olivia omar patricia paul "
    "peter pierre priya rahul richard robert sara sarah sofia sophie steven susan thomas tom wei william yuki dr miss "
    "mr mrs ms"
)
_EMAIL = r"[^@\s]+@[^@\s]+\.\w"
_UUID = r"(?i)^[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$"
_PHONE = r"^\+?(?:[ ().-]{0,2}\d){9,}$"
_CODE = r"^[A-Za-z#_ /-]{0,12}\d[\d-]{2,}[A-Za-z]{0,2}$"


def words_of(name: object) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower().replace("#", " no ")
    joined = "|".join(_PEOPLE | _RECORDS)
    return re.findall(r"[^\W\d_]+", re.sub(rf"\b({joined})(id|no|number|name)\b", r"\1 \2", spaced))


def names_a_person(name: object, distinct: int) -> bool:
    words = words_of(name) or [""]
    head, last = set(words[:-1]), words[-1]
    if last == "name" and (not head or head & (_PEOPLE | _NAME_PARTS)):
        return bool(head) or distinct > FEW_LEVELS
    if last in _KEYS | _COUNTERS and head & (_PEOPLE | _PERSONAL | _CONTACT):
        return True
    # A "phone" column that says yes or no, or a "customer" column of three segments, names nobody.
    return (last in _PERSONAL and distinct > 3) or (words == [last] and last in _PEOPLE and distinct > FEW_LEVELS)


def text_identifier_reason(name: object, distinct: pd.Series) -> str | None:
    """Why a text column is an identifier even though its values may repeat."""
    many, sample = len(distinct) > FEW_LEVELS, distinct.iloc[:: max(1, len(distinct) // 1000)]
    if distinct.str.contains(_EMAIL).any():
        return "e-mail addresses"
    if named_as_key(name, len(distinct)) or (many and set(words_of(name)[-1:]) & _CONTACT):
        return "its name marks it as one"
    if max(sample.str.contains(pattern).mean() for pattern in (_UUID, _PHONE)) > 0.5:
        return "long codes"
    if many and sample.str.contains(_CODE).mean() > 0.9:
        return "many serial codes"
    if many and sample.str.count(r"\s+").mean() >= 5:
        return "free text"
    return "people's names" if _holds_names(sample) else None


def number_identifier_reason(name: object, present: np.ndarray) -> str | None:
    if len(present) == 0 or not np.isfinite(present).all() or np.any(present != np.round(present)):
        return None
    distinct, counts = np.unique(present, return_counts=True)
    # However short the table, values that hardly repeat are not a few levels.
    if named_as_key(name, len(distinct) + FEW_LEVELS * (counts.max() < MIN_SUPPORT)):
        return "its name marks it as one"
    if len(distinct) <= FEW_LEVELS or distinct[0] < 0:
        return None
    if counts.max() == 1 and distinct[-1] - distinct[0] < 1.2 * len(distinct):
        return "a row number"
    return ASSIGNED if _QUANTITIES.isdisjoint(words_of(name)) and _look_assigned(distinct, counts) else None


def _look_assigned(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Amounts vary in length, favour some last digits and thin out towards their ends. Assigned numbers don't."""
    digits, eighth = len(f"{distinct[-1]:.0f}"), len(distinct) // 8
    if len(f"{distinct[eighth]:.0f}") < digits or np.bincount((distinct % 10).astype(int)).max() > 0.35 * len(distinct):
        return False
    even = min(np.median(counts[:eighth]), np.median(counts[-eighth:])) > np.median(counts) / 2
    scattered = np.median(np.diff(distinct)) > 10
    consecutive = distinct[-1] - distinct[0] < 1.2 * len(distinct) < distinct[0] / 5
    return bool(digits >= 9 or (digits >= 5 and even and np.mean(counts > 1) > 0.7 and (scattered or consecutive)))


def named_as_key(name: object, distinct: int) -> bool:
    words = words_of(name) or [""]
    key = words[-1] in _KEYS or words[0] == "id" or (words[-1] in _COUNTERS and bool(set(words) & _RECORDS))
    return names_a_person(name, distinct) or (distinct > FEW_LEVELS and (key or words[-1] in {"phone", "telephone"}))


def _holds_names(sample: pd.Series) -> bool:
    words = sample.str.lower().str.findall(r"[^\W\d_]+")
    known = words.map(lambda parts: len(parts) <= 8 and not _GIVEN_NAMES.isdisjoint(parts))
    # A title alone, as in a column of Mr and Mrs, is a category.
    titles = words.map(lambda parts: len(parts) == 1 and parts[0] in {"dr", "miss", "mr", "mrs", "ms"})
    return bool(len(sample) > 1 and (known & ~titles).mean() > 0.2)
