"""Writes the format-1 models in this folder, and what each one answered. Run it with the code of commit ac6243a."""

from pathlib import Path

import numpy as np
import pandas as pd

import sgm_jax
from sgm_jax.series import TSGM, TSGMNetwork, TSGMTraining
from sgm_jax.tables import FineTuning, STaSy, STaSyNetwork, STaSyTraining

HERE = Path(__file__).parent


def orders(n=600):
    rng = np.random.default_rng(0)
    zone = rng.choice(["quay", "mill", "park", "hill"], n)
    price = rng.lognormal(3, 0.4, n).round(2)
    tip = np.where(rng.random(n) < 0.4, 0, (price * rng.uniform(0.1, 0.2, n)).round(2))
    placed = pd.Timestamp("2024-01-01 09:00") + pd.to_timedelta(rng.integers(0, 200, n), "D")
    return pd.DataFrame(
        {
            "order_id": np.arange(n) + 5001,
            "email": [f"buyer{k}@shop.test" for k in range(n)],
            "zone": zone,
            "side": pd.Categorical(np.where(np.isin(zone, ["quay", "mill"]), "north", "south")),
            "price": price,
            "paid": np.where(rng.random(n) < 0.6, price, (price * rng.random(n)).round(2)),
            "tip": tip,
            "total": (price + tip).round(2),
            "rating": pd.array(np.where(tip == 0, None, rng.integers(1, 6, n)), "Int64"),
            "gift": rng.random(n) < 0.2,
            "placed": placed,
            "shipped": placed + pd.to_timedelta(rng.integers(1, 90, n), "h"),
            "currency": "EUR",
        }
    )


def meter(n=24 * 35):
    rng = np.random.default_rng(1)
    times = pd.date_range("2024-03-01", periods=n, freq="h")
    drift = pd.Series(rng.normal(size=n)).ewm(alpha=0.05).mean().to_numpy()
    load = 50 + 10 * np.sin(2 * np.pi * times.hour / 24) + 20 * drift
    return pd.DataFrame(
        {
            "time": times,
            "load": load.round(1),
            "heat": (0.4 * load + rng.normal(0, 0.3, n)).round(2),
            "mode": np.where(rng.random(n) < 0.2 + 0.5 * (times.hour > 17), "eco", "full"),
        }
    )


def visits(patients=80):
    rng = np.random.default_rng(2)
    who = np.repeat(np.arange(patients), rng.integers(3, 9, patients))
    gaps = pd.Series(rng.integers(20, 60, len(who)))
    drift = pd.Series(rng.normal(np.where(who % 2, 1, -1), 0.5)).groupby(who).cumsum()
    return pd.DataFrame(
        {
            "patient": [f"P{k:04d}" for k in who],
            "day": gaps.groupby(who).cumsum(),
            "arm": np.array(["A", "B"])[who % 2],
            "age": rng.normal(55, 8, patients).round(1)[who],
            "weight": (rng.normal(80, 10, patients)[who] + drift).round(1),
            "lab": np.where(rng.random(len(who)) < 0.3, -200, rng.poisson(30, len(who))),
        }
    )


def fitted():
    yield "table", orders(), sgm_jax.fit_table(orders(), steps=1000, rules=["paid <= price"])
    stasy = STaSy(network=STaSyNetwork((16, 16)), train=STaSyTraining(steps=300), fine_tune=FineTuning(epochs=1))
    frame = orders()[["zone", "price", "rating", "gift"]]
    yield "stasy", frame, sgm_jax.fit_table(frame, recipe=stasy)
    network = TSGMNetwork(d_in=8, d_t=8, depth=2, channels=4, max_channels=8, middle_width=16, middle_blocks=1)
    tsgm = TSGM(window=8, network=network, train=TSGMTraining(pretrain_steps=200, steps=200))
    frame = meter().drop(columns="mode")
    yield "tsgm", frame, sgm_jax.fit_series(frame, time="time", recipe=tsgm)
    yield "seasonal", meter(), sgm_jax.fit_series(meter(), time="time", window=12, steps=1000)
    yield "panel", visits(), sgm_jax.fit_series(visits(), time="day", entity="patient", missing=-200, steps=300)


def answers(name, model, real):
    """What a model says for fixed seeds, by the name of the file that keeps it."""
    said = {"sample": model.sample(40 if name in ("table", "stasy") else 12, seed=1)}
    if model.recipe == "fast":
        said["log_prob"] = model.log_prob(real).to_frame()
    if name == "table":
        gappy = real.assign(price=real["price"].mask(real.index % 2 == 0), total=np.nan)
        said["best"] = model.impute(gappy, best=True, seed=1)
    if name == "seasonal":
        said["forecast"] = model.forecast(real, horizon=4, paths=10, seed=1)
    return said


if __name__ == "__main__":
    for name, frame, model in fitted():
        real = frame.head(200 if name == "seasonal" else 40)
        model.save(HERE / name / "model", overwrite=True)
        real.to_parquet(HERE / name / "real.parquet")
        for question, answer in answers(name, sgm_jax.load(HERE / name / "model"), real).items():
            answer.to_parquet(HERE / name / f"{question}.parquet")
