"""What is known of a row before it is drawn: the calendar, its entity, and any cells that are observed ahead."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from sgm_jax.data.time.timeline import CYCLES, Cycle
from sgm_jax.runtime.arrays import Tensor
from sgm_jax.series.fast.seasons import Seasonal


@dataclass(frozen=True)
class Calendar:
    cycles: tuple[Cycle, ...]
    daily_harmonics: int = 6
    yearly_harmonics: int = 2

    def features(self, phases: Float[Tensor, "batch cycle"], xp: Any = jnp) -> Float[Tensor, "batch feature"]:
        phase = {cycle: phases[:, [place]] for place, cycle in enumerate(CYCLES)}

        def waves(turns: Tensor, harmonics: int) -> Tensor:
            angles = 2 * np.pi * turns * xp.arange(1, harmonics + 1)[None]
            return xp.concatenate([xp.sin(angles), xp.cos(angles)], 1)

        features = {
            "day": waves(phase["day"], self.daily_harmonics),
            "week": xp.floor(7 * phase["week"] + 1e-5) % 7 == xp.arange(7)[None],
            "year": waves(phase["year"], self.yearly_harmonics),
            "trend": 4 * xp.clip(phase["trend"], 0, 1) - 2,
        }
        return xp.concatenate([phases[:, :0], *(features[cycle] for cycle in self.cycles)], 1)


class Covariates(NamedTuple):
    phases: Float[Tensor, "*row cycle"]
    """`Timeline.phases` of the row or, where times are irregular, of the one before."""
    static: Float[Tensor, "*row feature"]
    """Of its entity."""
    progress: Float[Tensor, "*row feature"]
    """Of its place among the entity's rows."""
    seasonal: Seasonal
    upcoming: Float[Tensor, "*row channel"]
    """Each channel's next observed value, or NaN."""
    wait: Float[Tensor, "*row channel"]
    """How many rows later that comes: 0 for a cell that is itself observed."""
    upcoming_seasonal: Float[Tensor, "*row season channel"]
    """`Seasonal.at` of the row that `upcoming` is in."""


def with_lookahead(
    phases: Tensor, static: Tensor, progress: Tensor, seasonal: Seasonal, ahead: Tensor, xp: Any = jnp
) -> Covariates:
    """All are shaped (batch, time, ...). `ahead` has the cells that earlier rows may see, and else NaN."""
    length = ahead.shape[1]
    steps = xp.arange(length)[None, :, None]
    own_or_last = xp.where(xp.isnan(ahead), length - 1, steps)
    next_observed = xp.minimum.accumulate(own_or_last[:, ::-1], axis=1)[:, ::-1]
    return Covariates(
        phases,
        static,
        progress,
        seasonal,
        upcoming=xp.take_along_axis(ahead, next_observed, 1),
        wait=(next_observed - steps).astype("float32"),
        upcoming_seasonal=xp.take_along_axis(seasonal.at, next_observed[:, :, None], 1),
    )
