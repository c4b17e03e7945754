"""One fit with nothing set, as a user would make it. Fidelity counts only beside the check for copies."""

import numpy as np
import pandas as pd

import sgm_jax

ROWS = 2000


def loans(seed):
    rng = np.random.default_rng(seed)
    job = rng.choice(["clerk", "nurse", "pilot", "student"], ROWS, p=[0.4, 0.3, 0.1, 0.2])
    age = np.where(job == "student", rng.integers(18, 27, ROWS), rng.integers(24, 66, ROWS))
    pay = pd.Series(job).map({"clerk": 28, "nurse": 34, "pilot": 80, "student": 0}) * (0.6 + age / 100)
    income = (1000 * pay * rng.lognormal(0, 0.15, ROWS)).round(-1)
    loan = (2000 + income * rng.beta(2, 5, ROWS)).round(2)
    score = np.where(rng.random(ROWS) < 0.15, np.nan, rng.normal(500 + 3 * age, 40).round())
    late = rng.random(ROWS) < 1 / (1 + np.exp(1.5 - 4 * (loan / (income + 5000) - 0.3)))
    return pd.DataFrame({"job": job, "age": age, "income": income, "loan": loan, "score": score, "late": late})


def test_samples_pass_for_real_rows_and_copy_none(assert_within_noise):
    real, unseen = loans(0), loans(1)
    scores = sgm_jax.evaluate(real, sgm_jax.fit_table(real).sample(ROWS, seed=0), unseen).scores
    # Detection is 2 - 2 AUC, and an AUC near a half has a variance of 1 / (6 n).
    assert_within_noise(scores["detection"], 1, 2 / np.sqrt(6 * ROWS))
    assert_within_noise(scores["auroc"], scores["auroc_real"], np.sqrt(2 / (3 * ROWS)))
    # Memorised is 2 p - 1 for a share p near a half, and both of the real tables add their noise to the sample's.
    assert_within_noise(scores["memorised"], 0, np.sqrt(2 / ROWS))
    assert scores["exposed_rows"] == 0 and scores["copied"] < 0.03

    replay = sgm_jax.evaluate(real, real, unseen).scores
    assert replay["memorised"] > 0.9 and replay["exposed_rows"] > 0.9 * ROWS
