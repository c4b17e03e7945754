"""What a column's heading says that it holds.

The last noun decides, so `customer_city` is a place and `store_manager` a person. Words such as id, number and name
then say what of that noun the column holds, wherever they stand.
"""

import re
from functools import lru_cache
from typing import Literal

from sgm_jax.data.text import heading_words as known
from sgm_jax.data.text.lexicon import folded, spaced_at_capitals, split_words, word_set

Topic = Literal[
    "person's name",
    "name",  # of somebody or something
    "private number",
    "address",
    "login",
    "person's key",
    "person",
    "record's key",
    "key",  # of something unknown
    "thing's key",
    "code",  # of something unknown
    "postcode",
    "thing",
    "quantity",
    "text",
    "unknown",
]

_QUANTITIES = known.AMOUNTS | known.CALENDAR | known.TIMES | known.DURATIONS
_NOUNS: tuple[tuple[frozenset[str], Topic], ...] = (
    (known.PERSONAL_NAMES, "person's name"),
    (known.PRIVATE_NUMBERS, "private number"),
    (known.ADDRESSES, "address"),
    (known.LOGINS, "login"),
    (known.PEOPLE, "person"),
    (_QUANTITIES, "quantity"),
    (known.PLACES | known.THINGS, "thing"),
    (known.TEXTS, "text"),
    (known.RECORDS, "record's key"),
)
_TOPIC_OF_NOUN = {word: topic for words, topic in reversed(_NOUNS) for word in words}
_ENDINGS = known.KEYS | known.NUMBERS | known.CODES | known.NAMES
_KNOWN = _ENDINGS | known.POSTCODES | known.NAME_PARTS | known.EVENTS | _TOPIC_OF_NOUN.keys()
_USUAL = _ENDINGS.union(known.POSTCODES, _TOPIC_OF_NOUN, word_set("first last from to label target column"))
_UNSPACED = re.compile(
    "|".join(sorted((word for word in _KNOWN if word[0] >= "\u0e00"), key=lambda word: (-len(word), word)))
)
_TELLING = sorted(word for word in known.ADDRESSES | known.AMOUNTS | known.POSTCODES if len(word) > 4)
_TELLING_ENDING = re.compile(f"(?<=..)(?:zip|account|{'|'.join(_TELLING)})$")
"""It says what a compound is, whatever comes before it, as in Lieferadresse."""
_PREPOSITIONS = frozenset({"of", "per", "in", "for", "de", "del", "du", "do", "da", "di"})
_QUALIFIERS = frozenset({"office", "business", "day", "text", "details"})
"""They follow a private field without changing what it is, as in `phone_office`."""
_POSTCODE_PHRASES = (("post", "code"), ("post", "cd"), ("kode", "pos"), ("posta", "kodu"))
_LONGEST = 200


@lru_cache(maxsize=4096)
def words_of(heading: object) -> tuple[str, ...]:
    spaced = spaced_at_capitals(str(heading)[:_LONGEST]).replace("#", " no ")
    spaced = _UNSPACED.sub(r" \g<0> ", folded(spaced))
    return tuple(part for word in split_words(spaced) for part in _parts(word))


def _parts(word: str) -> tuple[str, ...]:
    """A compound of known words, such as custid or Kundennummer, as those words. A plural amount loses its s."""
    if word in _KNOWN:
        return (word,)
    if word.removesuffix("s") in _QUANTITIES and len(word) > 3:
        return (word[:-1],)
    for cut in range(3, len(word) - 1):
        first, rest = word[:cut], word[cut:]
        # German joins its nouns with an s.
        stem = first if first in _KNOWN else first.removesuffix("s")
        if stem in _KNOWN and (rest in _ENDINGS or (rest in _KNOWN and len(rest) > 3)):
            return stem, rest
    ending = _TELLING_ENDING.search(word)
    return (word[: ending.start()], ending[0]) if ending else (word,)


@lru_cache(maxsize=4096)
def topic_of(heading: object) -> Topic:
    words = words_of(heading)
    spelt = f" {' '.join(words)} "
    if _names_a_postcode(words):
        return "quantity" if _noun(words) == "quantity" and words[-1] in _QUANTITIES else "postcode"
    if re.search(r" (number|num|no|nb|count|nombre) (of|de) |^ n ", spelt):
        return "quantity"
    if any(spelt.endswith(f" {phrase} ") for phrase in known.PRIVATE_PHRASES):
        return "private number"
    noun = _noun(words)
    if noun in ("person's name", "private number", "login"):
        return noun
    if len(words) > 1 and words[-1] in known.LEADERS and _noun(words[:-1]) == "thing":
        return "person"
    if noun == "address":
        return "private number" if {"ip", "mac"} & set(words) else "thing's key" if words[-1] in known.CODES else noun
    if not known.NAMES.isdisjoint(words) and known.KEYS.isdisjoint(words):
        return _topic_of_name(words, noun)
    if _is_numbered(heading, noun):
        return _topic_of_key(words, noun)
    if words in (("first",), ("last",), ("middle",), ("given",)):
        return "name"
    if words == ("t",):
        return "quantity"
    if (len(words) > 1 and words[-1] == "by") or words[-2:] == ("assigned", "to"):
        return "person"
    if noun == "person":
        # In `customer_loyalty` the person only qualifies a word that isn't known.
        return noun if words[-1] in known.PEOPLE or words[-1] in ("to", "from") else "unknown"
    if noun == "record's key":
        return "thing" if words[-1] == "item" else "unknown"
    return noun


def is_a_usual_heading(text: str) -> bool:
    """Whether it has a word that columns are often named by."""
    return not _USUAL.isdisjoint(words_of(text))


def _names_a_postcode(words: tuple[str, ...]) -> bool:
    found = known.POSTCODES.intersection(words)
    if found and found <= {"postal", "postale"} and not known.ADDRESSES.isdisjoint(words):
        return not known.CODES.isdisjoint(words)
    return bool(found) or words == ("cp",) or words[-2:] in _POSTCODE_PHRASES


def _is_numbered(heading: object, noun: Topic) -> bool:
    """As `store_id`, `id_store` and `store_id_left` are, and `key_presses`, `cd4` and `lines_of_code` are not."""
    words, endings = words_of(heading), known.KEYS | known.NUMBERS | known.CODES
    if not words or words in (("cd",), ("cod",), ("pk",)) or words[-2:] == ("of", "code"):
        return False
    if words[-1] in endings or "id" in (words[0], *words[-2:]):
        return True
    return noun != "unknown" and words[0] in endings and not re.match(r"(?i)cd\d|key", str(heading))


def _noun(words: tuple[str, ...]) -> Topic:
    """The last noun's topic, or that of the last before a preposition, as in `city_of_customer`."""
    end = next((place for place, word in enumerate(words) if word in _PREPOSITIONS), len(words))
    for part in (words[:end], words):
        nouns = [word for word in part if word in _TOPIC_OF_NOUN]
        while (
            len(nouns) > 1
            and nouns[-1] in _QUALIFIERS
            and _TOPIC_OF_NOUN[nouns[-2]] in ("private number", "address", "login")
        ):
            nouns.pop()
        if nouns:
            return _TOPIC_OF_NOUN[nouns[-1]]
    return "unknown"


def _topic_of_name(words: tuple[str, ...], noun: Topic) -> Topic:
    others = set(words) - known.NAMES
    # As in `mothers_name`.
    somebodys = not known.PEOPLE.isdisjoint(word.removesuffix("s") for word in others)
    if noun == "person" or others == {"on", "card"} or (noun == "unknown" and (somebodys or others & known.NAME_PARTS)):
        return "person's name"
    if noun == "unknown":
        return "unknown" if others else "name"
    return "quantity" if words[-1] in _QUANTITIES else "thing"


def _topic_of_key(words: tuple[str, ...], noun: Topic) -> Topic:
    is_key, is_code = not known.KEYS.isdisjoint(words), not known.CODES.isdisjoint(words)
    if noun == "quantity":
        dated = not (known.CALENDAR | known.TIMES).isdisjoint(words)
        if dated or words[-1] in _QUANTITIES or not (is_key or is_code):
            return "quantity"
        return "key" if is_key else "code"
    if words[0] in known.NUMBERS and not (is_key or is_code):
        # `num_cliente` is a key and `num_child` a count, so the values must tell.
        return "person" if noun == "person" else "unknown"
    if noun == "person":
        return "person's key"
    if noun == "thing" or ("item" in words and "line" not in words):
        return "thing's key"
    if noun in ("record's key", "text"):
        return "record's key"
    return "key" if is_key else "code" if is_code else "unknown"


def hints_at_a_time(heading: object) -> bool:
    """As `order_date`, `created` and `period` do, and `time_spent` and `paid_amount` don't."""
    words = words_of(heading)
    telling = [word for word in words if word in _QUANTITIES]
    if telling:
        return telling[-1] in known.TIMES | known.CALENDAR
    return not known.EVENTS.isdisjoint(words) and (topic_of(heading) == "unknown" or words[-1] in known.EVENTS)
