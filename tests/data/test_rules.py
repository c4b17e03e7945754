import numpy as np
import pandas as pd
import pytest

from sgm_jax import InputError
from sgm_jax.data.codec.constraints import enforce
from sgm_jax.data.codec.describing import Hints
from sgm_jax.data.codec.fitting import fit_codec

RNG = np.random.default_rng(0)
OPEN, CLOSE = (RNG.normal(100, 3, (2, 200))).round(1)
PRICES = pd.DataFrame(
    {
        "open": OPEN,
        "day high": np.maximum(OPEN, CLOSE) + RNG.integers(0, 9, 200) / 2,
        "close": CLOSE,
        "volume": RNG.integers(1000, 9000, 200),
    }
)


def test_orderings_are_found_only_between_columns_of_like_scale():
    assert {rule.text for rule in fit_codec(PRICES).codec.rules} == {"open <= day high", "close <= day high"}


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_rows_are_repaired_to_obey_every_rule(seed):
    encoded = fit_codec(PRICES, Hints(rules=["open + close < 2 * `day high` + 0.5", "volume >= 10 * open - 150"]))
    rng = np.random.default_rng(seed)
    first, high, close, volume = enforce(
        encoded.codec, encoded.codec.tokenise([rng.permutation(cells) for cells in encoded.values])
    )
    assert (first <= high).all() and (close <= high).all() and (volume >= 10 * first - 150).all()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("open <= close", rf"{(OPEN > CLOSE).sum()} row\(s\) break .* row {(OPEN > CLOSE).argmax() + 1}"),
        ("volume = open + close", "200 row"),
        ("opne <= close", "did you mean 'open'"),
        ("day high > open", "backticks"),
        ("open < len('abc')", "can't be read"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        fit_codec(PRICES, Hints(rules=[rule]))
