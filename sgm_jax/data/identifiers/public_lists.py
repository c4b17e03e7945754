"""Columns of things that everyone knows, which are nobody's identifier."""

import pandas as pd
from pandas.api.types import infer_dtype

from sgm_jax.data.text import lexicon
from sgm_jax.data.text.headings import topic_of

_PROBES, _PROBED_CHARACTERS = 300, 400
_PLACEHOLDERS = lexicon.word_set("unknown none null nan na missing other anonymous unassigned refused ? - --") | {
    "",
    "n/a",
    "not given",
    "not provided",
}


def is_public_list(distinct: pd.Series) -> bool:
    """Whether most of these distinct values are countries, states, cities, currencies, months or the like."""
    present = pd.Series(distinct).dropna().astype(object)
    if infer_dtype(present) != "string":
        return False
    cells = probes(present)
    public = sum(map(is_public_term, cells))
    if public <= len(cells) / 2:
        return False
    # Most lists of surnames hold some towns, but then they hold more surnames than towns.
    names = (lexicon.given_names(), lexicon.family_names())
    return public >= sum(any(lexicon.phrase(cell) in known for known in names) for cell in cells)


def names_a_thing(heading: object) -> bool:
    """Whether a heading says that its column holds places or things, such as cities, products or postcodes."""
    return topic_of(heading) in ("thing", "thing's key", "postcode")


def names_a_quantity(heading: object) -> bool:
    """Whether a heading says that its column holds amounts, sizes, ages or parts of the calendar."""
    return topic_of(heading) == "quantity"


def is_public_term(cell: str) -> bool:
    whole = lexicon.phrase(cell)
    if cell in lexicon.place_codes() or any(character.isdigit() for character in cell):
        return cell in lexicon.place_codes()
    if whole in lexicon.places() or whole in lexicon.public_terms():
        return True
    first, _, rest = whole.partition(" ")
    if rest and first in ("san", "santa", "santo", "sao", "saint", "st", "fort", "port", "lake", "mount", "new"):
        return True
    town, comma, region = cell.rpartition(",")
    return bool(comma) and (region.strip() in lexicon.place_codes() or _are_places(town, region))


def _are_places(*texts: str) -> bool:
    return all(lexicon.phrase(text) in lexicon.places() for text in texts)


def probes(distinct: pd.Series) -> list[str]:
    """The starts of a few hundred of these texts, which bounds the cost of judging a column.

    Cells that only say that nothing is known are no evidence either way, and are left out.
    """
    spread = distinct.iloc[:: max(1, len(distinct) // _PROBES)].tolist()
    cells = [cell[:_PROBED_CHARACTERS].strip() for cell in spread]
    return [cell for cell in cells if cell.lower() not in _PLACEHOLDERS]
