"""Finding whose rows are whose, from the table's structure. docs/privacy.md describes the steps."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sgm_jax.privacy.linking import agreement, chance_agreement, first_rows, joined
from sgm_jax.privacy.owners import Grouping
from sgm_jax.privacy.profiles import find_profiles
from sgm_jax.privacy.repeats import find_duplicates, find_lone_owners
from sgm_jax.privacy.search import Search, start_search
from sgm_jax.privacy.structure import by_structure, pure_groups
from sgm_jax.privacy.ties import OWN_AGREEMENT
from sgm_jax.privacy.traits import FEWEST_UNNAMED, Trait

MOST_STAFF = 30
"""A key with no more values, no measurements and five people under each is a manager's or a doctor's."""
_MOST_GROUPINGS = 12


def stated_groupings(traits: Sequence[Trait], names: Sequence[Hashable], reason: str) -> list[Grouping]:
    """For keys that the user names."""
    if not names:
        return []
    search, places = start_search(traits), {trait.name: index for index, trait in enumerate(traits)}
    return [replace(_by_key(search, places[name]), reason=reason) for name in names]


def with_own_columns(grouping: Grouping, traits: Sequence[Trait]) -> Grouping:
    constant = [trait for trait in traits if _is_constant(trait, grouping.owner)]
    measured = any(trait.role == "measured" for trait in constant)
    return replace(grouping, own_columns=tuple(trait.name for trait in constant), measured=measured)


def find_groupings(traits: Sequence[Trait], known: Sequence[Grouping], independent: bool) -> list[Grouping]:
    """Those beyond the `known` ones. Unless rows are `independent`, a run of equal cells is no sign of an owner."""
    search, found = start_search(traits), list(known)
    finest_first = sorted(np.flatnonzero(search.private).tolist(), key=lambda index: -traits[index].distinct)
    keys = [index for index, trait in enumerate(traits) if trait.is_key and not trait.public]
    for index in sorted(keys, key=lambda index: -traits[index].distinct):
        found = _with_key(search, index, found)
    if independent:
        varying = [trait for trait in search.among(search.informative) if trait.distinct > 1]
        found += filter(None, [find_duplicates([trait for trait in varying if not _is_row_number(trait)])])
    for index in finest_first:
        if not traits[index].is_key and traits[index].distinct >= FEWEST_UNNAMED and len(found) < _MOST_GROUPINGS:
            found += filter(None, [by_structure(search, index, found, independent)])
    if independent:
        apart = np.all([np.ones(len(traits[0].values), bool), *(first_rows(grouping.owner) for grouping in found)], 0)
        found += filter(None, [find_lone_owners(search.among(search.private), np.flatnonzero(apart))])
    if independent and not found:
        found += filter(None, [find_profiles([trait for trait in traits if not _is_row_number(trait)])])
    return found


def _is_row_number(trait: Trait) -> bool:
    return trait.role in ("key", "person", "serial") and trait.distinct == np.sum(~np.isnan(trait.values))


def _with_key(search: Search, index: int, found: list[Grouping]) -> list[Grouping]:
    key = search.traits[index]
    if _is_row_number(key) or any(key.name in grouping.keys for grouping in found):
        return found
    new = _by_key(search, index)
    for place, old in enumerate(found):
        both = joined([old.owner, new.owner])
        # A name beside an id is one more key to the same owners.
        lost = max(old.count, new.count) - (both.max() + 1)
        if lost <= 0.1 * min(old.count, len(both) - old.count):
            own_columns = tuple(name for name in old.own_columns if name != key.name)
            return [
                *found[:place],
                replace(old, owner=both, keys=(*old.keys, key.name), own_columns=own_columns),
                *found[place + 1 :],
            ]
    people = max((trait.distinct for trait in search.traits if trait.role == "person"), default=0)
    staff = not new.measured and key.distinct <= MOST_STAFF and people >= 5 * key.distinct
    return found if staff else [*found, new]


def _by_key(search: Search, index: int) -> Grouping:
    key = search.traits[index]
    groups = pd.factorize(key.values)[0]
    if ties := search.ties([index]):
        constant = search.among(ties.constant, but=[index])
    else:
        constant = [other for other in search.traits if other is not key and _is_constant(other, groups)]
    measured = [other for other in constant if other.role == "measured"]
    owner = joined([groups])
    for other in measured[:1]:
        if other.distinct >= 0.9 * key.distinct:
            owner = _with_strays(owner, pure_groups(other, key.values))
    names = tuple(other.name for other in constant)
    return Grouping(owner, "an identifier that repeats", (key.name,), names, bool(measured))


def _with_strays(owner: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Where the key is blank or mistyped, a row stands alone, and a tie in a measurement tells whose it is."""
    stray = (np.bincount(owner)[owner] == 1) & (ties >= 0)
    return joined([owner, np.where(np.isin(ties, ties[stray]), ties, -1)])


def _is_constant(trait: Trait, groups: np.ndarray) -> bool:
    shares = agreement(groups, trait.values)
    chance = chance_agreement(trait.values)
    return bool(np.any(shares >= 0) and np.nanmean(shares) - chance > OWN_AGREEMENT * (1 - chance))
