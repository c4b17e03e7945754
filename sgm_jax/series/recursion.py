"""The fast series recipe's recursion: a GRU reads the rows so far, and the row model draws the next.

This is TSGM's recursion with the encoder advancing the state, so only the row's own dimensions are diffused.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion import Sampler
from sgm_jax.networks.history import HistoryEncoder
from sgm_jax.rows.model import Architecture, RowModel
from sgm_jax.series.channel_tables import Bounds, ChannelTables, Memory
from sgm_jax.training import Params

DAILY_HARMONICS, YEARLY_HARMONICS = 6, 2


class Setting(NamedTuple):
    """What is known of a row before it is drawn."""

    phases: Any
    """`Timeline.phases` of the row or, where times are irregular, of the one before."""
    static: Any
    """Features of its entity, and of its place among the entity's rows."""
    upcoming: Any
    """Each channel's next known value, or NaN."""
    wait: Any
    """How many rows later that comes: 0 for a cell that is itself known."""


class State(NamedTuple):
    memory: Memory
    hidden: Any
    drift: Any
    """What the irregular gaps drawn so far add to the phases."""


def calendar(phases: Float[Array, "batch 4"], cycles: tuple[bool, ...]) -> Float[Array, "batch feature"]:
    day, week, year, through = (phases[:, [place]] for place in range(4))

    def waves(turns: Array, harmonics: int) -> Array:
        angles = 2 * jnp.pi * turns * jnp.arange(1, harmonics + 1)[None]
        return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], 1)

    weekday = jax.nn.one_hot(jnp.floor(7 * week[:, 0] + 1e-5).astype(int) % 7, 7)
    features = waves(day, DAILY_HARMONICS), weekday, waves(year, YEARLY_HARMONICS), 4 * jnp.clip(through, 0, 1) - 2
    return jnp.concatenate([phases[:, :0], *(part for part, used in zip(features, cycles, strict=True) if used)], 1)


def next_known(known: Any, xp: Any = jnp) -> tuple[Any, Any]:
    """`Setting.upcoming` and `Setting.wait`, from values shaped (batch, time, channel) that are NaN where unknown."""
    length = known.shape[1]
    rows = xp.arange(length)[None, :, None]
    following = xp.minimum.accumulate(xp.where(xp.isnan(known), length - 1, rows)[:, ::-1], axis=1)[:, ::-1]
    return xp.take_along_axis(known, following, 1), (following - rows).astype("float32")


@dataclass(frozen=True)
class Recursion:
    tables: ChannelTables
    architecture: Architecture
    cycles: tuple[bool, ...]
    gap_rates: tuple[float, ...] | None
    """Where times are irregular, the last channel is the gap before each row, and this turns it into phases."""

    @cached_property
    def rows(self) -> RowModel:
        return RowModel(self.tables.layout, self.architecture)

    @property
    def encoder(self) -> HistoryEncoder:
        return HistoryEncoder(self.architecture.numbers.width * 3 // 4, 64)

    def init(self, key: Array, static_features: int) -> Params:
        row = jnp.zeros((1, len(self.tables.channels)))
        features = self._features(
            self.tables.begin(row), Setting(jnp.zeros((1, 4)), jnp.zeros((1, static_features)), row, row)
        )
        encoder_key, *keys = jax.random.split(key, 3)
        size = self.encoder.width + self.encoder.state
        parts = {part: self.rows.init(part, key, size) for part, key in zip(self.rows.parts, keys, strict=False)}
        return {"history": self.encoder.init(encoder_key, features[None]), **parts}

    def contexts(self, params: Params, rows: Float[Array, "batch time channel"], setting: Setting) -> Array:
        """For each row after the first, given the true ones before it. `setting` is of those rows."""

        def remember(memory: Memory, row: Array) -> tuple[Memory, Memory]:
            return self.tables.remember(memory, row), memory

        _, memories = jax.lax.scan(remember, self.tables.begin(rows[:, 0]), rows[:, 1:].swapaxes(0, 1))
        memories = jax.tree.map(lambda part: part.swapaxes(0, 1), memories)
        flat = jax.tree.map(lambda part: part.reshape(part.shape[0] * part.shape[1], -1), (memories, setting))
        features = self._features(*flat).reshape(len(rows), rows.shape[1] - 1, -1)
        contexts: Array = self.encoder.apply(params["history"], features)[0]
        return contexts

    def start(self, first: np.ndarray, fallback: np.ndarray | None = None) -> State:
        zeros = (np.zeros((len(first), size), np.float32) for size in (self.encoder.state, 4))
        return State(self.tables.begin(first, fallback), *zeros)

    def advance(
        self,
        params: Params,
        sampler: Sampler,
        key: Array,
        state: State,
        setting: Setting,
        foreseen: Array,
        wanted: Array,
        bounds: Bounds,
        barred: Array,
    ) -> tuple[State, Float[Array, "batch time channel"]]:
        """Draws the cells that are `wanted`, and takes the others from `foreseen`. A row with none is skipped."""

        def step(state: State, inputs: Any) -> tuple[State, Array]:
            key, setting, foreseen, wanted = inputs
            features = self._features(state.memory, setting._replace(phases=setting.phases + state.drift))
            encoded: Any = self.encoder.apply(params["history"], features[:, None], state.hidden)
            context, hidden = (part[:, 0] for part in encoded)

            def draw() -> Array:
                drawn = self.rows.sample(params, sampler, key, context, barred=barred)
                row = self.tables.next_row(state.memory, drawn, bounds)
                return jnp.where(wanted, row, foreseen)

            row = jax.lax.cond(wanted.any(), draw, lambda: foreseen)
            drift = state.drift
            if self.gap_rates:
                gap = jnp.where(wanted[:, -1:], row[:, -1:] + self.tables.channels[-1].centre, 0)
                drift += gap * jnp.array([self.gap_rates])
            return State(self.tables.remember(state.memory, row), hidden, drift), row

        by_time = jax.tree.map(lambda part: part.swapaxes(0, 1), (setting, foreseen, wanted))
        state, rows = jax.lax.scan(step, state, (jax.random.split(key, foreseen.shape[1]), *by_time))
        return state, rows.swapaxes(0, 1)

    def _features(self, memory: Memory, setting: Setting) -> Array:
        foresight = self.tables.foresight(memory, setting.upcoming, setting.wait)
        return jnp.concatenate(
            [self.tables.features(memory), foresight, calendar(setting.phases, self.cycles), setting.static], 1
        )
