"""STaSy's settings, and the score function that they make."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from annotated_types import Ge, MinLen
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sgm_jax.diffusion import SDE, VE, VP, Objective, Sampler, ScoreFn, SDEName, named_sde, score_from_velocity
from sgm_jax.networks.tabular import LayerType, TabularMLP
from sgm_jax.runtime.arrays import Params
from sgm_jax.runtime.settings import Checked
from sgm_jax.training import Optimiser
from sgm_jax.training.self_paced import SelfPaced


@dataclass(frozen=True)
class STaSyNetwork(Checked):
    widths: Annotated[tuple[PositiveInt, ...], MinLen(1)] = (128, 128, 128, 128)
    layer_type: LayerType = "concatsquash"
    standardise: bool = True
    """Also centre the columns, and give numbers unit variance. Min-max alone squeezes a skewed one under the noise."""


@dataclass(frozen=True)
class STaSyTraining(Checked):
    steps: PositiveInt = 10_000
    batch: PositiveInt = 512
    objective: Objective = Objective("velocity", log_sigma=(-1.2, 1.4))
    optimiser: Optimiser = Optimiser(rate=4e-3, weight_decay=0.02, clip=10.0)
    self_paced: SelfPaced = SelfPaced(steps=1000)
    minutes: PositiveFloat | None = None
    safe_passes: PositiveInt | None = 500
    """A table that the steps would pass over more often would be learned by heart, so it stops on held-out loss."""


@dataclass(frozen=True)
class FineTuning(Checked):
    epochs: NonNegativeInt = 2
    rate: PositiveFloat = 2e-5
    probes: PositiveInt | None = 1
    """Hutchinson probes for each log-probability. With None, the divergence is exact."""
    solver_steps: PositiveInt | None = 12
    """With None, the steps are adaptive."""


@dataclass(frozen=True)
class STaSy(Checked):
    sde: SDEName = "vp"
    sigma_max: Annotated[float, Ge(2 * VE.sigma_min)] = 10.0
    """For VE."""
    network: STaSyNetwork = STaSyNetwork()
    train: STaSyTraining = STaSyTraining()
    fine_tune: FineTuning = FineTuning()
    sampler: Sampler = Sampler("adaptive_flow", tolerance=1e-3)
    sigma_min: PositiveFloat = VE.sigma_min
    """For VE."""
    beta_range: tuple[NonNegativeFloat, PositiveFloat] = (VP.beta_min, VP.beta_max)
    """For VP and subVP."""

    def process(self) -> SDE:
        return named_sde(self.sde, self.sigma_max, self.sigma_min, self.beta_range)

    def mlp(self) -> TabularMLP:
        return TabularMLP(self.network.widths, self.network.layer_type)

    def score(self, params: Params) -> ScoreFn:
        velocity: Any = partial(self.mlp().apply, params)
        return score_from_velocity(self.process(), velocity)
