"""States that keep to a range of one number, or to a region of two, keep to it in samples."""

import numpy as np
import pandas as pd
import pytest

import sgm_jax
from sgm_jax.data.codec.fitting import fit_codec

CENTRES = np.random.default_rng(0).uniform(0, 1, (12, 2))


def ward(frame):
    distances = ((frame[["east", "north"]].to_numpy()[:, None] - CENTRES[None]) ** 2).sum(2)
    return np.array([f"ward {letter}" for letter in "abcdefghijkl"])[distances.argmin(1)]


def band(frame):
    return np.array(["light", "usual", "heavy"])[np.digitize(frame["load"], [20, 30])]


def residents(seed, count=2500):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 1, (count, 2)).round(6), columns=["east", "north"])
    frame["ward"], frame["age"] = ward(frame), rng.integers(1, 80, count)
    frame["pay"] = np.where(frame["age"] < 16, np.nan, rng.lognormal(7, 0.4, count).round(2))
    frame["load"] = rng.normal(25, 6, count).round(4)
    return frame.assign(band=band(frame))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boundaries") / "model"
    sgm_jax.fit_table(residents(0), steps=400).save(folder)
    return sgm_jax.load(folder)


@pytest.fixture(scope="module")
def rows(model):
    return model.sample(4000, seed=0)


def test_points_lie_in_their_ward(rows):
    assert (rows["ward"] != ward(rows)).mean() < 0.04


def test_bands_and_blanks_follow_their_number(rows):
    assert (rows["band"] != band(rows)).mean() < 0.02
    assert (rows["pay"].isna() == (rows["age"] < 16)).all()


def test_complete_rows_keep_a_group_that_always_has_a_gap(model, rows):
    complete = model.sample(4000, seed=0, complete=True)
    assert complete["pay"].notna().all() and (rows["age"] < 16).mean() > 0.1
    pd.testing.assert_frame_equal(complete.drop(columns="pay"), rows.drop(columns="pay"))


def test_the_report_names_what_is_broken():
    real, other = residents(0), residents(1)
    mixed_up = other.assign(**{name: np.roll(other[name], 1) for name in ("ward", "band")})
    broken = sgm_jax.evaluate(real, mixed_up, residents(2)).broken_rules.groupby("columns")[["synthetic", "real"]].sum()
    shares = broken["synthetic"].to_dict()
    assert shares["east", "north", "ward"] > 0.7 and shares["load", "band"] > 0.4
    assert broken["real"].max() < 0.03


@pytest.mark.parametrize("seed", range(6))
def test_a_state_that_only_fades_out_keeps_its_tail(seed):
    def draw(count):
        x, y = rng.normal(size=(2, count)).round(5)
        return pd.DataFrame({"x": x, "y": y, "won": rng.random(count) < 1 / (1 + np.exp(-2 * x - y))})

    rng = np.random.default_rng(seed)
    codec = fit_codec(draw(3000)).codec
    values = codec.encode(draw(20_000))
    tokens = codec.tokenise(values).tokens
    assert sum(limit.broken(values, tokens).mean() for limit in (*codec.ranges, *codec.regions)) < 0.003


@pytest.mark.parametrize("seed", range(4))
def test_no_edge_is_anybodys_value(seed):
    frame = residents(seed)
    edges = [limit.edge for limit in fit_codec(frame).codec.ranges if frame.columns[limit.number] == "load"]
    assert edges and not np.isin(edges, frame["load"]).any()
