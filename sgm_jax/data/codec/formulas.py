"""Arithmetic on other columns: sums and differences, products and ratios, and the days or years between dates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from sgm_jax.data.codec.marginal import Extent
from sgm_jax.data.codec.stages import ByColumn
from sgm_jax.data.columns.dates import DAY

Operation = Literal["sum", "product", "years"]
YEAR = 365.2425 * DAY
_LONGEST_MONTH = 31
_UNIT_NAMES = {86_400: "days", 3600: "hours", 60: "minutes"}


@dataclass(frozen=True)
class Formula:
    """scale * operation(terms) + constant, on a grid."""

    terms: tuple[tuple[int, float], ...] = ()
    """Columns and their weights. In a product these are powers. In years, +1 is the later date, -1 the earlier."""
    operation: Operation = "sum"
    exact: bool = False
    """Whether it gives its column whole, but for a constant. Otherwise what it leaves is modelled."""
    scale: float = 1.0
    constant: float = 0.0
    """In years, it is the date that no column gives."""
    whole_days: bool = False
    """Whether the dates lose their time of day first."""
    step: float = 0.0
    """The grid, or 0 for none."""
    floor: bool = False
    """Whether to round down to it."""

    @property
    def columns(self) -> list[int]:
        return [index for index, _ in self.terms]

    @property
    def is_plain_sum(self) -> bool:
        return self.operation == "sum" and self.scale == 1 and self.invertible

    @property
    def invertible(self) -> bool:
        """Whether the result and the other terms settle any one term."""
        return not (self.floor or self.whole_days or self.operation == "years")

    def apply(self, columns: ByColumn) -> np.ndarray | float:
        result = self.unrounded(columns)
        if not self.step:
            return result
        if self.floor:
            result = np.floor(result / self.step + 1e-9) * self.step
        return Extent(0, 0, self.step).snap(np.asarray(result))

    def unrounded(self, columns: ByColumn) -> np.ndarray | float:
        terms = [
            (columns[index] // DAY * DAY if self.whole_days else columns[index], weight) for index, weight in self.terms
        ]
        if self.operation == "years":
            dates = {weight: cells for cells, weight in terms}
            return whole_years(dates.get(-1, self.constant), dates.get(1, self.constant))
        if self.operation == "sum":
            return self.scale * sum((weight * cells for cells, weight in terms), 0.0) + self.constant
        with np.errstate(all="ignore"):
            product = np.prod([cells**power for cells, power in terms], 0)
        return self.scale * np.where(np.isfinite(product), product, np.nan) + self.constant

    def solved(self, place: int, wanted: np.ndarray, columns: ByColumn) -> np.ndarray:
        """The value of one term at which the result is `wanted`, with the others as they are."""
        index, weight = self.terms[place]
        result = self.unrounded(columns) if self.invertible else self.apply(columns)
        if self.operation == "product":
            with np.errstate(all="ignore"):
                return columns[index] * ((wanted - self.constant) / (result - self.constant)) ** (1 / weight)
        slope = weight / YEAR if self.operation == "years" else weight * self.scale
        return columns[index] + (wanted - result) / slope

    def remainder(self, values: np.ndarray, columns: ByColumn) -> np.ndarray:
        return (values - self.apply(columns)).round(6) if self.terms else values

    def written(self, names: Sequence[object]) -> str:
        """For people to read."""
        terms = [
            (f"the day of {names[index]}" if self.whole_days else str(names[index]), weight)
            for index, weight in self.terms
        ]
        if self.operation == "years":
            dates, fixed = {weight: name for name, weight in terms}, pd.Timestamp(self.constant, unit="s").date()
            return f"the years from {dates.get(-1, fixed)} to {dates.get(1, fixed)}"
        if self.operation == "product":
            text = "".join(f" {'*' if power > 0 else '/'} {name}" * round(abs(power)) for name, power in terms)
            text = f"{self.scale:.6g}{text}".removeprefix("1 * ")
        else:
            text = " + ".join(name if weight == 1 else f"{weight:.6g} * {name}" for name, weight in terms)
            text = text.replace("+ -1 * ", "- ").replace("-1 * ", "-")
            if self.scale != 1:
                text = f"({text}) in {_UNIT_NAMES[round(1 / self.scale)]}"
        return f"{text} {'+' if self.constant > 0 else '-'} {abs(self.constant):.10g}" if self.constant else text


def whole_years(earlier: np.ndarray | float, later: np.ndarray | float) -> np.ndarray:
    """As birthdays count them. Both are in seconds."""
    return (_calendar_days(later) - _calendar_days(earlier)) // (12 * _LONGEST_MONTH)


def _calendar_days(seconds: np.ndarray | float) -> np.ndarray:
    """The day's place in a calendar whose months are all equally long."""
    days = np.floor(np.atleast_1d(seconds) / DAY)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    return _LONGEST_MONTH * months.astype(float) + days - months.astype("datetime64[D]").astype(float)
