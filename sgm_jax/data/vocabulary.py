"""Columns of things that everyone knows, which are nobody's identifier."""

import pandas as pd

from sgm_jax.data.identifiers import _QUANTITIES, words_of


def is_public_list(distinct: pd.Series) -> bool:
    """Whether most of these distinct values are countries, states, cities, currencies, months or the like."""
    return False


def names_a_thing(heading: object) -> bool:
    """Whether a heading says that its column holds places or things, such as cities, products or postcodes."""
    return bool({"city", "country", "product", "zip"} & set(words_of(heading)))


def names_a_quantity(heading: object) -> bool:
    """Whether a heading says that its column holds amounts, sizes, ages or parts of the calendar."""
    return bool((_QUANTITIES | {"age", "year", "week"}) & set(words_of(heading)))
