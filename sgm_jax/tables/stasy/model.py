"""STaSy (Kim et al. 2023): a score network on min-max scaled numbers and one-hot categories."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, MinLen
from jax import Array
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from sgm_jax.data.codec.codec import Values
from sgm_jax.data.codec.fields import Cells, Field, join_cells, split_cells
from sgm_jax.data.codec.marginal import Extent, Marginal
from sgm_jax.diffusion import SDE, VE, Objective, Sampler, ScoreFn, SDEName, named_sde, score_from_velocity
from sgm_jax.errors import needs_fast_recipe
from sgm_jax.networks.tabular import LayerType, TabularMLP
from sgm_jax.runtime.batches import in_batches, require_finite
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.runtime.settings import Checked
from sgm_jax.tables.model import TableModel
from sgm_jax.training import Optimiser, Params, SelfPaced

SAMPLING_BATCH = 1024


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

    def process(self) -> SDE:
        return named_sde(self.sde, self.sigma_max)

    def mlp(self) -> TabularMLP:
        return TabularMLP(self.network.widths, self.network.layer_type)

    def score(self, params: Params) -> ScoreFn:
        velocity: Any = partial(self.mlp().apply, params)
        return score_from_velocity(self.process(), velocity)


def scaled_fields(fields: tuple[Field, ...]) -> tuple[Field, ...]:
    """STaSy scales a number even if it has few values. The codec then takes the nearest of them."""

    def scaled(field: Field) -> Field:
        if not field.ordered or field.marginal or field.missing or len(field.levels) < 3:
            return field
        ends = field.levels[0], field.levels[-1]
        return Field(marginal=Marginal((0.0, 1.0), ends, Extent(*ends, step=0.0)))

    return tuple(map(scaled, fields))


def from_vectors(fields: tuple[Field, ...], vectors: np.ndarray, complete: bool) -> Cells:
    """A vector holds each field's one-hot token, where it has a choice, and then each number scaled to [0, 1]."""
    shape = len(vectors), len(fields)
    cells, place = Cells(np.zeros(shape, np.int32), np.full(shape, np.nan)), 0
    for index, field in enumerate(fields):
        if field.tokens > 1:
            cells.tokens[:, index] = vectors[:, place : place + field.tokens - (complete and field.missing)].argmax(1)
            place += field.tokens
    for index, field in enumerate(fields):
        if field.marginal:
            extent = field.marginal.extent
            cells.numbers[:, index] = extent.conform(
                extent.low + (extent.high - extent.low) * vectors[:, place].astype(float)
            )
            place += 1
    return cells


def _generate(config: STaSy, weights: dict[str, Any], key: Array) -> Array:
    shape = scaled_for_device(SAMPLING_BATCH), len(weights["centre"])
    scaled = config.sampler(key, config.process(), config.score(weights["score"]), shape)
    return weights["centre"][None] + weights["spread"][None] * scaled


@dataclass(frozen=True, eq=False)
class STaSyModel(TableModel):
    config: STaSy
    recipe = "stasy"

    @cached_property
    def _generate(self) -> Callable[..., Array]:
        return compiled_over_rows(partial(_generate, self.config))

    def draw(self, key: Array, count: int, fixed: Values | None, complete: bool) -> Cells:
        if fixed:
            raise needs_fast_recipe(self.recipe, "sample with given columns")

        size = scaled_for_device(SAMPLING_BATCH)

        def batch(key: Array) -> Cells:
            vectors = self._generate(self.weights, key) if self.weights else np.zeros((size, 0))
            fields = scaled_fields(self.codec.fields)
            parts = join_cells(fields, from_vectors(fields, require_finite(np.asarray(vectors)), complete))
            return split_cells(self.codec.fields, parts)

        cells: Cells = in_batches(batch, key, count, size)
        return cells
