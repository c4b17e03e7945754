"""Recognising a street address in the main languages."""

import re

from sgm_jax.data.text import lexicon

_STREET = re.compile(
    r"\b(?:street|road|avenue|boulevard|rd|ave|blvd|hwy|av|avda|ul|jl|marg|nagar|đuong|calle|avenida|pasaje|rua|rue|strada|ул|вул)\b"
    r"|\w (?:st|dr|ln|ct)\b|\b(?:apt|suite|flat|house no|building no|p?o\.? box)\.? \d"
    r"|\w(?:strasse|str|weg|gasse|platz|allee|ring|straat"
    r"|laan|singel|vej|gade|veien|gata|gatan|vagen|katu|tie|kuja)\.? \d"
    r"|[路街巷]\D{0,2}\d|[路街]\w?座|\d ?[号號]|丁目|番地|[市区町村]\D{0,8}\d+-\d"
    r"|(?:[로길가]|거리) ?\d|ถนน|ซอย|หมู่|[ถซตอ]\.|[ქք]\."
)
_NOT_AN_ADDRESS = re.compile(r"[%$<>=]|://|^\d-[a-z]{2}|\d(?:st|nd|rd|th)$")
_MOST_WORDS = 20


def is_address(cell: str) -> bool:
    """It takes a house number, and a word for a street, a known street or a postcode."""
    text = lexicon.folded(cell)
    words, numbers = lexicon.split_words(text), re.findall(r"\d+", text)
    if not numbers or not 0 < len(words) <= _MOST_WORDS or _NOT_AN_ADDRESS.search(text):
        return False
    if _STREET.search(text) and (len("".join(words)) > 4 or not text.isascii()):
        return True
    if len(numbers) > 1 and len(words) > 1 and re.search(r"\n|, .*\b\d{5,7}\b|, \d{4} \w|,.*, \d{4}$", text):
        return True
    if " " not in text:
        return False
    kinds = lexicon.street_words()
    # Many words for a street, such as flat and run, count only as part of a name.
    ends = [word for word in (words[0], words[-1]) if word in kinds]
    if len(words) > 1 and any(word not in cell or word not in lexicon.ordinary_words() for word in ends):
        return True
    if words[0] in lexicon.ordinary_words() or cell.islower():
        return False
    joined = len(words) == 1 and any(words[0][cut:] in kinds for cut in range(3, min(len(words[0]) - 2, 30)))
    return joined or " ".join(word for word in words if len(word) > 1) in lexicon.streets()
