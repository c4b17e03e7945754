"""Relations and exclusions are found where they hold, and nowhere else."""

import numpy as np
import pandas as pd
import pytest

from sgm_jax.data.codec.code_length import cell_costs
from sgm_jax.data.codec.decoding import detokenise
from sgm_jax.data.codec.fitting import fit_codec
from sgm_jax.data.codec.stages import Tokenised

ROWS = 1500


def days(rng, low, high):
    return pd.to_timedelta(rng.integers(low, high, ROWS), "D")


def whole_years(born, then):
    return then.year - born.year - (then.month * 100 + then.day < born.month * 100 + born.day)


def planted(rng):
    """Each has a column `x`, and how `inspect` words its formula."""
    a, b = rng.lognormal(4, 0.5, ROWS).round(2), rng.lognormal(3, 0.5, ROWS).round(2)
    born, start = pd.Timestamp("1940") + days(rng, 0, 20_000), pd.Timestamp("2020") + days(rng, 0, 900)
    end = start + pd.to_timedelta(rng.integers(60, 90_000, ROWS), "min")
    return {
        "a + b": {"a": a, "b": b, "x": (a + b).round(2)},
        "a * b": {"a": a, "b": b, "x": (a * b).round(2)},
        "100 * b / a": {"a": a, "b": b, "x": (100 * b / a).round(1)},
        "10000 * b / a / a": {"a": a, "b": b, "x": (1e4 * b / a**2).round(1)},
        "a + 15": {"a": a, "b": b, "x": (a + 15).round(2)},
        "the years from born to start": {"born": born, "start": start, "x": whole_years(born, start)},
        "the years from born to 2024-05-17": {"born": born, "b": b, "x": whole_years(born, pd.Timestamp("2024-05-17"))},
        "(end - start) in hours": {"start": start, "end": end, "x": (end - start) // pd.Timedelta(hours=1)},
        "the day of end": {"end": end, "b": b, "x": end.normalize()},
    }


def through_the_codec(frame, seed=0):
    """With every number that the networks would draw taken from some other row, so that only relations survive."""
    encoded, rng = fit_codec(frame), np.random.default_rng(seed)
    tokens, numbers = encoded.codec.tokenise(encoded.values)
    for column in numbers.T:
        column[~np.isnan(column)] = rng.permutation(column[~np.isnan(column)])
    return encoded.codec, detokenise(encoded.codec, Tokenised(tokens, numbers), bounded=False).values


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("text", planted(np.random.default_rng(0)))
def test_a_relation_in_every_row_is_computed(text, seed):
    frame = pd.DataFrame(planted(np.random.default_rng(seed))[text])
    encoded = fit_codec(frame)
    column, values = encoded.codec.columns[2], encoded.values
    assert column.formula.exact
    # An exact half may be rounded either way.
    is_half = np.isclose(column.formula.unrounded(values) / (column.formula.step or np.inf) % 1, 0.5, rtol=0)
    computed = column.formula.apply(values) + column.constant
    np.testing.assert_allclose(computed[~is_half], values[2][~is_half], rtol=1e-12)
    assert is_half.mean() < 0.05
    # Few people have a birthday on any one day, so the next day may fit as well.
    assert column.written_formula(frame.columns)[:-1] == text[:-1]


@pytest.mark.parametrize("text", ["a + b", "a + 15", "the years from born to start", "a * b"])
def test_a_relation_in_some_rows_is_kept_in_as_many(text):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(planted(rng)[text])
    holds = rng.random(ROWS) < 0.7
    frame["x"] = frame["x"].where(holds, rng.permutation(frame["x"]))
    codec, values = through_the_codec(frame)
    formula = codec.columns[2].references[0]
    assert formula.written(frame.columns) == text
    assert np.isclose(formula.apply(values), values[2], rtol=1e-12)[holds].all()


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_merely_correlate_have_no_relation_and_no_exclusion(seed):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(ROWS, 1))
    frame = pd.DataFrame(np.round(50 + 8 * shared + 4 * rng.normal(size=(ROWS, 6))), columns=list("abcdef"))
    frame = frame.assign(
        **{name: rng.choice(list("vwxyz"), ROWS) for name in "pq"}, when=pd.Timestamp("2020") + days(rng, 0, 900)
    )
    codec = fit_codec(frame).codec
    assert not any(column.computed or column.references for column in codec.columns)
    assert not codec.rules and not codec.exclusions


def test_a_chain_of_dates_with_gaps_stays_in_order():
    rng = np.random.default_rng(0)
    ordered = pd.Series(pd.Timestamp("2023") + days(rng, 0, 700))
    delivered = (ordered + days(rng, 1, 9)).mask(rng.random(ROWS) < 0.1)
    returned = (delivered + days(rng, 0, 30)).mask(rng.random(ROWS) < 0.7)
    codec, (ordered, delivered, returned) = through_the_codec(
        pd.DataFrame({"o": ordered, "d": delivered, "r": returned})
    )
    assert [column.formula.columns for column in codec.columns] == [[], [0], [1]]
    assert not np.any((delivered <= ordered) | (returned < delivered))


def test_the_cost_of_a_uniform_cell_is_the_log_of_its_choices():
    values = np.random.default_rng(0).integers(0, 100_000, 5000) / 100
    assert cell_costs(values, 0.01).mean() == pytest.approx(np.log(100_000), abs=0.3)
    assert cell_costs(values // 250, 1).mean() == pytest.approx(np.log(4), abs=0.01)


def firms(rng, rows=4000):
    units, firm = np.array([rng.choice(30, 4, replace=False) for _ in range(25)]), rng.integers(0, 25, rows)
    unit = units[firm, rng.integers(0, 4, rows)]
    return pd.DataFrame({"firm": [f"Firm {chr(65 + k)}" for k in firm], "unit": [f"Unit {k}" for k in unit]})


@pytest.mark.parametrize("seed", range(3))
def test_a_firm_is_kept_to_its_own_units_though_each_pair_is_rare(seed):
    frame = firms(np.random.default_rng(seed))
    (exclusion,) = fit_codec(frame).codec.exclusions
    assert len(exclusion.pairs) == frame["firm"].nunique() * frame["unit"].nunique() - len(frame.drop_duplicates())


def test_the_pairs_that_single_owners_hold_are_not_given_away_by_those_that_nobody_does():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"client_id": np.arange(100) + 500, **{name: rng.choice(list("abcdefghij"), 100) for name in "pq"}}
    )
    frame = people.loc[people.index.repeat(40)].reset_index(drop=True).assign(fee=rng.gamma(3, 9, 4000).round(2))
    assert not fit_codec(frame).codec.exclusions


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_counts_that_are_never_filled_together_give_no_product():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 3, (3000, 3)) * np.eye(3, dtype=int)[rng.choice(3, 3000, p=[0.1, 0.1, 0.8])]
    codec = fit_codec(pd.DataFrame(counts, columns=list("abc")).assign(x=rng.normal(size=3000))).codec
    assert all(column.formula.operation != "product" for column in codec.columns)
