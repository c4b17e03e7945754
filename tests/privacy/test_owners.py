"""Finding whose rows are whose, and leaving alone what only looks like it."""

import numpy as np
import pandas as pd
import pytest

from sgm_jax import InputError
from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.fitting import fit_codec
from sgm_jax.privacy.owners import Grouping, Owners
from sgm_jax.training.holdout import choose_holdout
from sgm_jax.training.splits import hold_out_owners

PEOPLE = 90


def visits(seed=0, sizes=None):
    """A frame with no key, and whose each row is."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "wage": rng.lognormal(10, 0.4, PEOPLE).round(2),
            "east": rng.uniform(4, 9, PEOPLE).round(5),
            "years": rng.integers(20, 80, PEOPLE),
            "cm": rng.normal(172, 9, PEOPLE).round().astype(int),
            "kg": rng.normal(75, 12, PEOPLE).round().astype(int),
            "blood": rng.choice(["A", "B", "O"], PEOPLE),
        }
    )
    who = rng.permutation(np.repeat(np.arange(PEOPLE), rng.integers(4, 14, PEOPLE) if sizes is None else sizes))
    frame = people.iloc[who].reset_index(drop=True)
    return frame.assign(fee=rng.gamma(2, 30, len(who)).round(2), room=rng.choice(list("pqrs"), len(who))), who


def smudged(frame, rng):
    def with_slips(cells):
        return cells.mask(rng.random(len(cells)) < 0.02, cells + rng.integers(1, 9, len(cells)))

    return frame.assign(**{name: with_slips(frame[name]) for name in ("wage", "east", "years", "cm", "kg")})


SHAPES = {
    "no key": lambda frame, who, rng: frame,
    "two measurements": lambda frame, who, rng: frame[["wage", "east", "fee"]],
    "one measurement and a label": lambda frame, who, rng: frame[["wage", "blood", "fee"]],
    "only coarse measurements": lambda frame, who, rng: frame.drop(columns=["wage", "east"]),
    "a few cells differ": lambda frame, who, rng: smudged(frame, rng),
    "blank cells": lambda frame, who, rng: frame.mask(rng.random(frame.shape) < 0.03),
    "a key that no list has": lambda frame, who, rng: frame.assign(zq=who + 1),
    "a key and labels alone": lambda frame, who, rng: frame[["blood", "fee"]].assign(zq=who + 1),
    "a key with blanks": lambda frame, who, rng: frame.assign(
        client_id=np.where(rng.random(len(who)) < 0.1, None, who)
    ),
    "pseudonyms": lambda frame, who, rng: frame.assign(zq=[chr(97 + k % 26) * 3 + chr(97 + k // 26) for k in who]),
    "a named index": lambda frame, who, rng: frame[["fee", "room"]].set_axis(pd.Index(who + 4000, name="client_id")),
    "two index levels": lambda frame, who, rng: frame.set_axis(pd.MultiIndex.from_arrays([who, frame.index])),
    "labels alone": lambda frame, who, rng: frame[["fee", "room"]].assign(
        **{name: rng.choice(list("vwxy"), PEOPLE)[who] for name in "abcde"}
    ),
    "birth dates": lambda frame, who, rng: frame[["wage", "fee"]].assign(
        born=pd.Timestamp("1960") + pd.to_timedelta(rng.integers(0, 15000, PEOPLE)[who], "D")
    ),
}


def groupings_of(frame, **hints):
    """On every row, where the encoded frame has lost some."""
    return fit_codec(frame, Hints(**hints)).owners.groupings


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_owners_are_found_and_held_out_whole(shape, seed):
    frame, who = visits(seed)
    held = choose_holdout(SHAPES[shape](frame, who, np.random.default_rng(seed)), False, [], None, Hints(), seed)
    on_both_sides = set(who[held]) & set(who[~held])
    assert 0.03 < held.mean() < 0.25 and len(on_both_sides) <= 0.06 * PEOPLE


def test_a_customer_and_an_order_are_both_owners():
    rng = np.random.default_rng(0)
    customer = rng.integers(0, 60, 400)
    order = np.repeat(np.arange(400), rng.integers(2, 5, 400))
    frame = pd.DataFrame({"customer_id": customer[order] + 100, "order_id": order + 9000})
    frame = frame.assign(postage=rng.gamma(3, 2, 400).round(2)[order], price=rng.gamma(2, 9, len(order)).round(2))
    encoded = fit_codec(frame)
    assert {own.keys for own in encoded.owners.groupings} == {("customer_id",), ("order_id",)}
    rows = encoded.codec.decode(encoded.values, rng)
    assert rows.groupby("order_id")["customer_id"].nunique().max() == 1
    assert rows["customer_id"].nunique() == pytest.approx(60, rel=0.2)


def ordinary_tables(rng, n=1200):
    item, day, celsius = rng.integers(0, 30, n), rng.integers(0, 40, n), rng.normal(15, 6, n).round(1)
    noise, quantity = rng.normal(size=n).round(3), rng.integers(1, 9, n)
    price, start, end = rng.gamma(3, 4, 30).round(2)[item], rng.integers(0, 4, n), rng.integers(0, 25, n)
    zero = rng.random(n) < 0.6
    return {
        "other units": {"c": celsius, "f": (1.8 * celsius + 32).round(2), "band": celsius // 5, "y": noise},
        "a price list": {
            "product": [f"{chr(97 + k % 26)}{'xy'[k // 26]} tea" for k in item],
            "price": price,
            "q": quantity,
        },
        "a product of two columns": {
            "q": quantity,
            "rate": (rate := rng.integers(50, 90, n) / 4),
            "pay": quantity * rate,
        },
        "each day's weather": {
            "day": pd.Timestamp("2024") + pd.to_timedelta(day, "D"),
            "rain": rng.gamma(1, 4, 40).round(1)[day],
            "wind": rng.gamma(4, 4, 40).round(1)[day],
            "y": noise,
        },
        "a route's distance": {
            "from": np.array(list("abcd"))[start],
            "to": [f"{chr(97 + k)}port" for k in end],
            "km": rng.integers(100, 5000, (4, 25))[start, end],
            "y": noise,
        },
        "zeros together": {name: np.where(zero, 0, rng.gamma(2, 50, n).round(2)) for name in "abc"},
        "a count of combinations": {name: rng.choice(list("xyz"), n, p=[0.8, 0.15, 0.05]) for name in "abcde"},
        "dummies": {
            f"{name}{k}": codes == k
            for name, codes in {"a": start, "b": item % 5, "c": day % 4}.items()
            for k in range(4)
        }
        | {"y": noise},
        "answers on a scale": {
            name: np.clip(noise * 2 + rng.normal(3, 0.5, n), 1, 5).round().astype(int) for name in "abcdefghij"
        },
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ordinary_tables(np.random.default_rng(0)))
def test_repeats_with_an_ordinary_cause_mark_no_owner(name, seed):
    encoded = fit_codec(pd.DataFrame(ordinary_tables(np.random.default_rng(seed))[name]))
    assert [(own.reason, own.own_columns) for own in encoded.owners.groupings] == [] and not encoded.left_out


def test_a_manager_is_not_the_owner_of_named_staff_and_keeps_one_id():
    rng = np.random.default_rng(0)
    manager = rng.integers(0, 12, 300)
    frame = pd.DataFrame(
        {
            "email": [f"p{k}@firm.test" for k in range(300)],
            "manager_name": np.array([f"Anna {last}son" for last in "ABCDEFGHIJKL"])[manager],
            "manager_id": manager * 7 + 300,
            "team": np.array(["sales", "works", "legal", "works"])[manager % 4],
        }
    )
    encoded = fit_codec(frame)
    rows = encoded.codec.decode(encoded.values, rng)
    assert (
        set(rows["team"]) == {"sales", "works", "legal"} and not rows["manager_name"].isin(frame["manager_name"]).any()
    )
    assert len(rows.groupby(["manager_name", "manager_id"])) == rows["manager_id"].nunique() > 5
    assert rows["manager_name"].nunique() == rows["manager_id"].nunique()


@pytest.mark.parametrize("copies", [np.full(300, 3), np.append(40, np.ones(299, int))], ids=["all", "one"])
def test_rows_that_repeat_whole_count_once(copies):
    frame = visits(sizes=1)[0].sample(300, replace=True, random_state=0)
    rng = np.random.default_rng(0)
    frame = frame.assign(wage=rng.gamma(9, 99, 300).round(2), east=rng.random(300), years=rng.integers(20, 80, 300))
    frame = frame[["wage", "east", "years", "blood", "room"]].iloc[np.repeat(np.arange(300), copies)]
    encoded = fit_codec(frame.reset_index(drop=True).assign(row_id=np.arange(len(frame))))
    assert len(encoded.values[0]) == 300


def test_one_owner_among_strangers_is_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.gamma(9, 99, 800).round(2) for name in ("wage", "rent", "fee")})
    frame.loc[:29, ["wage", "rent"]] = 1234.56, 654.32
    assert "1234.56" not in repr(fit_codec(frame).codec)


def test_a_bare_number_that_has_a_level_to_itself_is_counted_by():
    frame, who = visits(sizes=9)
    frame = frame[["fee", "room"]].assign(zq=who + 1)
    frame.loc[who == 40, "room"] = "attic"
    assert "attic" not in repr(fit_codec(frame).codec)


def test_the_owner_can_be_named_or_ruled_out():
    frame, who = visits()
    frame = frame[["fee", "room"]].assign(batch=who)
    frame.loc[who == 0, "room"] = "attic"
    assert "attic" in repr(fit_codec(frame, Hints(owner=["none"])).codec)
    named = fit_codec(frame, Hints(owner=["batch"]))
    assert "attic" not in repr(named.codec) and named.codec.columns[2].type.kind == "identifier"


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"owner": ["wgae"]}, "did you mean 'wage'"),
        ({"public": ["rom"]}, "did you mean 'room'"),
        ({"owner": ["blood"]}, "'blood' has 3 owners"),
        ({"owner": ["wage"], "public": ["wage"]}, "both the owner and public"),
    ],
)
def test_a_bad_owner_is_refused(hints, message):
    with pytest.raises(InputError, match=message):
        groupings_of(visits()[0], **hints)


@pytest.mark.parametrize("seed", range(5))
def test_support_is_the_fewest_owners_that_any_grouping_sees(seed):
    rng = np.random.default_rng(seed)
    buyer, seller, values = rng.integers(0, 30, 200), rng.integers(0, 12, 200), rng.integers(0, 25, 200) / 2
    owners = Owners((Grouping(buyer, ""), Grouping(seller, "")))
    holders = pd.DataFrame({"buyer": buyer, "seller": seller}).groupby(values).nunique().min(axis=1)
    np.testing.assert_array_equal(owners.tally(values).common, holders >= 5)
    held = hold_out_owners(owners, 200, rng)
    assert held.any() and set(buyer[held]).isdisjoint(buyer[~held])


@pytest.mark.parametrize("count", range(5, 14))
def test_an_outlier_moves_no_bound(count):
    values, owner = np.arange(count, dtype=float).repeat(9), np.arange(count).repeat(9)
    bounds = [Owners((Grouping(owner, ""),)).bounds(np.where(owner == count - 1, top, values)) for top in (50, 1e9)]
    assert bounds[0] == bounds[1] and 0 < min(bounds[0]) <= max(bounds[0]) < count - 1


def test_days_of_follow_up_are_no_key():
    rng, count = np.random.default_rng(0), 5000
    day = rng.integers(0, 700, count)
    until_the_end, until_an_event = 1100 - day, rng.integers(1, 700, count)
    frame = pd.DataFrame(
        {
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "followed": np.where(rng.random(count) < 0.7, until_the_end, until_an_event),
            "score": rng.normal(size=count),
        }
    )
    assert not fit_codec(frame).owners.groupings
