"""Matching a pattern against many cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def matches(cells: Sequence[str] | pd.Series, pattern: str) -> np.ndarray:
    """Arrow's RE2 engine takes time linear in a cell's length. pandas would first parse the pattern in Python."""
    found = pc.match_substring_regex(pa.array(cells, pa.large_string()), pattern)
    return np.asarray(found, bool)


def all_match(text: pd.Series, pattern: str) -> bool:
    """The first few cells settle most columns."""
    return bool(matches(text.array[:5], pattern).all() and matches(text, pattern).all())
