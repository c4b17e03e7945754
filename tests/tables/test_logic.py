"""What every real row shows, and what the user states, holds in the answers to every question."""

import numpy as np
import pandas as pd
import pytest

import sgm_jax

ROWS = 1500
RULES = [
    "total = parts + labour",
    "peak + 0.01 >= rain / hours",
    "closed - opened <= 30",
    "if plan = 'basic' and hours > 24 then labour <= 40",
    "if plan in ('basic', 'plus') then region != 'west'",
]


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    plan, hours = rng.choice(["basic", "plus", "gold"], ROWS), rng.integers(1, 48, ROWS)
    rain = (hours * rng.gamma(2, 1.2, ROWS) + 0.1).round(1)
    opened = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 600, ROWS), "D")
    is_open = rng.random(ROWS) < np.where(plan == "gold", 0.8, 0.1)
    parts, labour = rng.integers(1, 50, ROWS), rng.integers(1, np.where((plan == "basic") & (hours > 24), 41, 90))
    return pd.DataFrame(
        {
            "plan": plan,
            "region": np.where(plan == "gold", rng.choice(["east", "west"], ROWS), rng.choice(["east", "north"], ROWS)),
            "hours": hours,
            "rain": rain,
            "peak": np.ceil(100 * rain / hours * (1 + rng.exponential(0.6, ROWS))) / 100,
            "opened": opened,
            "closed": (opened + pd.to_timedelta(rng.integers(0, 31, ROWS), "D")).where(~is_open),
            "rating": np.where(is_open, np.nan, rng.integers(1, 6, ROWS)),
            "parts": parts,
            "labour": labour,
            "total": parts + labour,
        }
    )


@pytest.fixture(scope="module")
def model(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logic") / "model"
    sgm_jax.fit_table(real, rules=RULES, steps=300).save(folder)
    return sgm_jax.load(folder)


def assert_obeyed(rows):
    assert (rows["total"] == rows["parts"] + rows["labour"]).all()
    assert (rows["peak"] + 0.010001 >= rows["rain"] / rows["hours"]).all()
    assert not (rows["closed"] - rows["opened"] > pd.Timedelta(days=30)).any()
    assert (rows.query("plan == 'basic' and hours > 24")["labour"] <= 40).all()
    assert set(rows.query("region == 'west'")["plan"]) <= {"gold"}


def test_samples_keep_stated_rules_and_blanks_that_go_together(model):
    rows = model.sample(3000, seed=0)
    assert_obeyed(rows)
    assert rows["closed"].isna().equals(rows["rating"].isna()) and "north" not in set(
        rows.query("plan == 'gold'")["region"]
    )


def test_given_cells_keep_them_without_piling_rows_on_a_boundary(model):
    rows = model.sample(600, seed=0, given={"plan": "basic", "hours": 30, "rain": 100.0})
    assert_obeyed(rows)
    assert (rows["labour"] == 40).mean() < 3 / 40 and (rows["peak"] < 100 / 30 + 0.01).mean() < 0.05
    with pytest.raises(sgm_jax.InputError, match="given breaks the rule"):
        model.sample(5, given={"plan": "plus", "region": "west"})


def test_any_real_total_is_made_up_of_parts_in_range(model, real):
    rows = model.sample(given=real[["total"]], seed=0)
    assert_obeyed(rows)
    assert (
        rows["total"].equals(real["total"])
        and rows["parts"].between(1, 49).all()
        and rows["labour"].between(1, 89).all()
    )


def test_imputed_cells_keep_them(model, real):
    hidden = np.random.default_rng(0).random(real.shape) < 0.3 * real.columns.isin(["plan", "peak", "labour", "total"])
    assert_obeyed(model.impute(real.mask(hidden).head(400), seed=0))


def test_complete_rows_leave_the_groups_sizes_alone(model, real, assert_within_noise):
    rows = model.sample(3000, seed=0, complete=True)
    assert rows.notna().all().all()
    share = (real["plan"] == "gold").mean()
    assert_within_noise((rows["plan"] == "gold").mean(), share, np.sqrt(share * (1 - share) * (1 / 3000 + 1 / ROWS)))


def test_a_rows_log_prob_is_its_own_and_a_wrong_total_costs_it(model, real):
    rows = real.head(5).copy()
    rows.loc[0, "total"] += 30
    together, alone = model.log_prob(rows), [model.log_prob(rows.iloc[[k]]).iloc[0] for k in range(5)]
    np.testing.assert_allclose(together, alone, atol=1e-3)
    assert together[0] < model.log_prob(real.head(1))[0] - 14


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("if plan = 'bronze' then hours > 1", "'bronze', which is not a level of 'plan'"),
        ("if plan = 'gold' then closed is missing", r"row\(s\) break"),
        ("closed - opened <= 20", r"row\(s\) break"),
        ("if plan = 'gold' hours > 1", "can't be read"),
        ("if plan > 1 then hours > 1", "needs numbers or dates"),
        ("rain / hours + peak > 0", "can't be read"),
    ],
)
def test_a_bad_rule_is_refused(real, rule, message):
    with pytest.raises(sgm_jax.InputError, match=message):
        sgm_jax.fit_table(real, rules=[rule])
