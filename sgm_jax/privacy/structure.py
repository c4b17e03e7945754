"""Owners that no identifier names: a column, or a group of them, that repeats together with values of its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sgm_jax.privacy.arithmetic import in_one_formula, is_computed
from sgm_jax.privacy.linking import agreement, chance_agreement, combinations, joined
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping
from sgm_jax.privacy.search import Search
from sgm_jax.privacy.ties import Ties
from sgm_jax.privacy.traits import FEWEST_UNNAMED, MOST_UNNAMED_ROWS, Trait

_MOST_SEEDS, _MOST_TERMS, _MOST_COMPARED = 4, 8, 30


def by_structure(search: Search, index: int, known: Sequence[Grouping], independent: bool) -> Grouping | None:
    """Starts from one column's ties, and splits them by further columns until the rest of an owner's cells agree."""
    seed, seeds = search.traits[index], [index]
    while ties := search.ties(seeds, known):
        if grouping := (_by_serial if seed.role == "serial" else _by_values)(search, seeds, ties):
            return grouping
        splitting = search.among(ties.splitting & search.private, but=seeds)
        if not (independent and splitting and seed.role == "measured" and len(seeds) < _MOST_SEEDS):
            break
        seeds = [*seeds, search.traits.index(splitting[0])]
    return None


def pure_groups(trait: Trait, partner: np.ndarray) -> np.ndarray:
    """The trait's ties, but for a value that many owners share, such as a cap: its rows differ in the partner."""
    groups = pd.factorize(np.where(trait.telling, trait.values, np.nan))[0]
    chance = chance_agreement(partner)
    pure = np.append(agreement(groups, partner) - chance > 0.25 * (1 - chance), False)
    return np.where(pure[groups], groups, -1)


def _by_serial(search: Search, seeds: Sequence[int], ties: Ties) -> Grouping | None:
    """With values of its own, it is a key. One that only looks like a key is counted by, but not replaced."""
    seed, evidence = search.traits[seeds[0]], search.among(ties.owned & search.informative, but=seeds)
    if not (evidence or (ties.coverage > 0.5 and _acts_like_a_key(search, seeds, ties))):
        return None
    own_columns = tuple(other.name for other in search.among(ties.constant, but=seeds))
    keys, own_columns = ((seed.name,), own_columns) if evidence else ((), (seed.name, *own_columns))
    owner, measured = joined([pd.factorize(seed.values)[0]]), any(other.role == "measured" for other in evidence)
    return Grouping(owner, "a serial number that repeats", keys, own_columns, measured)


def _by_values(search: Search, seeds: Sequence[int], ties: Ties) -> Grouping | None:
    seed, *further = (search.traits[index] for index in seeds)
    evidence = _evidence(search, seeds, ties)
    if not evidence or all(trait.role != "measured" for trait in (seed, *evidence)):
        return None
    # Labels go with a value for many reasons, as the year does with a deflated wage. Alone, they have more to prove.
    if any(trait.role == "measured" and trait.distinct >= seed.distinct / 10 for trait in evidence):
        repeats, most_rows = ties.coverage > (0.3 if further else 0.1), MOST_UNNAMED_ROWS
    else:
        repeats, most_rows = ties.coverage * seed.telling.mean() > 0.8, MOST_UNNAMED_ROWS // 4
    cells, constant = combinations(trait.values for trait in (seed, *further)), search.among(ties.constant, but=seeds)
    if not repeats or is_computed(cells[search.rows], [trait.values[search.rows] for trait in constant]):
        return None

    partner, joint = evidence[0], replace(seed, values=np.where(seed.telling, cells + 1.0, np.nan))
    groups = pure_groups(joint, partner.values)
    tied = groups[groups >= 0]
    if len(tied) == 0 or (seed.role != "label" and len(tied) > most_rows * len(pd.unique(tied))):
        return None
    # Where the seed's own cell differs, as after a move, a partner that is as fine still ties the row to its owner.
    owner = joined([groups, pure_groups(partner, joint.values)] if partner.distinct >= 0.9 * cells.max() else [groups])
    own_columns = tuple(other.name for other in (*further, *constant))
    keys, own_columns = ((seed.name,), own_columns) if seed.role == "label" else ((), (seed.name, *own_columns))
    return Grouping(owner, "values that repeat together", keys, own_columns, measured=True)


def _evidence(search: Search, seeds: Sequence[int], ties: Ties) -> list[Trait]:
    """The seeds' own columns, but for those in one formula with the first."""
    seed, evidence = search.traits[seeds[0]], search.among(ties.owned & search.informative, but=seeds)
    if not (seed.ordered and any(trait.ordered for trait in evidence)):
        return evidence
    likeliest = (search.traits[index] for index in np.argsort(ties.by_chance - ties.same, kind="stable"))
    terms = [trait for trait in likeliest if trait.ordered and trait is not seed][:_MOST_TERMS]
    related = in_one_formula(seed.values[search.rows], [trait.values[search.rows] for trait in terms])
    return [trait for trait in evidence if trait not in terms or not related[terms.index(trait)]]


def _acts_like_a_key(search: Search, seeds: Sequence[int], ties: Ties) -> bool:
    """Its rows are alike, or they stand together, or one of its values has something all to itself."""
    seed = search.traits[seeds[0]]
    if search.among(ties.in_step, but=seeds):
        return False
    if search.among(ties.alike, but=seeds):
        return True
    values = seed.values[seed.telling]
    sizes = np.unique(values, return_counts=True)[1]
    eighth = max(1, len(sizes) // 8)
    # A quantity thins out towards its ends.
    if len(sizes) <= 2 * FEWEST_UNNAMED or min(sizes[:eighth].mean(), sizes[-eighth:].mean()) < sizes.mean() / 2:
        return False
    if np.count_nonzero(np.diff(values)) < 1.1 * len(sizes):
        return True
    others = search.among(~ties.constant, but=seeds)[-_MOST_COMPARED:]
    return any(_holds_alone(seed.values[search.rows], trait.values[search.rows]) for trait in others)


def _holds_alone(key: np.ndarray, column: np.ndarray) -> bool:
    """Whether some value's rows, enough of them for it to be stored, all have one key."""
    value = pd.factorize(np.where(np.isnan(key), np.nan, column))[0]
    return bool(np.any((agreement(value, key) == 1) & (np.bincount(value[value >= 0]) >= MIN_SUPPORT)))
