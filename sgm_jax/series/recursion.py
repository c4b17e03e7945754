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
from sgm_jax.series.seasons import Seasons, no_seasons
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
    seasons: Seasons
    season_ahead: Any
    """`Seasons.at` of the row that `upcoming` is in."""


class State(NamedTuple):
    memory: Memory
    hidden: Any
    drift: Any
    """What the irregular gaps drawn so far add to the phases."""


def calendar(phases: Float[Any, "batch 4"], cycles: tuple[bool, ...], xp: Any = jnp) -> Float[Any, "batch feature"]:
    day, week, year, through = (phases[:, [place]] for place in range(4))

    def waves(turns: Any, harmonics: int) -> Any:
        angles = 2 * np.pi * turns * xp.arange(1, harmonics + 1)[None]
        return xp.concatenate([xp.sin(angles), xp.cos(angles)], 1)

    weekday = xp.floor(7 * week + 1e-5) % 7 == xp.arange(7)[None]
    features = waves(day, DAILY_HARMONICS), weekday, waves(year, YEARLY_HARMONICS), 4 * xp.clip(through, 0, 1) - 2
    return xp.concatenate([phases[:, :0], *(part for part, used in zip(features, cycles, strict=True) if used)], 1)


def setting_of(phases: Any, static: Any, known: Any, seasons: Seasons, xp: Any = jnp) -> Setting:
    """All are shaped (batch, time, ...). `known` is NaN in the cells that are not."""
    length = known.shape[1]
    rows = xp.arange(length)[None, :, None]
    following = xp.minimum.accumulate(xp.where(xp.isnan(known), length - 1, rows)[:, ::-1], axis=1)[:, ::-1]
    upcoming, ahead = xp.take_along_axis(known, following, 1), xp.take_along_axis(seasons.at, following[:, :, None], 1)
    return Setting(phases, static, upcoming, (following - rows).astype("float32"), seasons, ahead)


@dataclass(frozen=True)
class Recursion:
    tables: ChannelTables
    architecture: Architecture
    cycles: tuple[bool, ...]
    periods: tuple[int, ...]
    gap_rates: tuple[float, ...] | None
    """Where times are irregular, the last channel is the gap before each row, and this turns it into phases."""

    @cached_property
    def rows(self) -> RowModel:
        return RowModel(self.tables.layout, self.architecture)

    @property
    def encoder(self) -> HistoryEncoder:
        return HistoryEncoder(self.architecture.numbers.width * 3 // 4, 64, len(self.tables.layout.marginals))

    @property
    def context_size(self) -> int:
        return self.encoder.width + self.encoder.state + self.encoder.forecasts

    def init(self, key: Array, static_features: int) -> Params:
        row = jnp.zeros((1, len(self.tables.channels)))
        seasons = no_seasons(1, len(self.periods), row.shape[1])
        setting = Setting(jnp.zeros((1, 4)), jnp.zeros((1, static_features)), row, row, seasons, seasons.at)
        inputs = jax.tree.map(lambda part: part[None], self._inputs(self.tables.begin(row), setting))
        encoder_key, *keys = jax.random.split(key, 3)
        size = self.context_size
        parts = {part: self.rows.init(part, key, size) for part, key in zip(self.rows.parts, keys, strict=False)}
        return {"history": self.encoder.init(encoder_key, *inputs), **parts}

    def contexts(self, params: Params, rows: Float[Array, "batch time channel"], setting: Setting) -> Array:
        """For each row after the first, given the true ones before it. `setting` is of those rows."""

        def remember(memory: Memory, row: Array) -> tuple[Memory, Memory]:
            return self.tables.remember(memory, row), memory

        _, memories = jax.lax.scan(remember, self.tables.begin(rows[:, 0]), rows[:, 1:].swapaxes(0, 1))
        memories = jax.tree.map(lambda part: part.swapaxes(0, 1), memories)
        flat = jax.tree.map(
            lambda part: part.reshape(part.shape[0] * part.shape[1], *part.shape[2:]), (memories, setting)
        )
        inputs = jax.tree.map(lambda part: part.reshape(len(rows), rows.shape[1] - 1, -1), self._inputs(*flat))
        contexts: Array = self.encoder.apply(params["history"], *inputs)[0]
        return contexts

    def start(self, first: Array, fallback: Array) -> State:
        zeros = (jnp.zeros((len(first), size)) for size in (self.encoder.state, 4))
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
            inputs = self._inputs(state.memory, setting._replace(phases=setting.phases + state.drift))
            inputs = jax.tree.map(lambda part: part[:, None], inputs)
            encoded: Any = self.encoder.apply(params["history"], *inputs, state.hidden)
            context, hidden = (part[:, 0] for part in encoded)

            def draw() -> Array:
                drawn = self.rows.sample(params, sampler, key, context, barred=barred)
                row = self.tables.next_row(state.memory, drawn, bounds, params.get("probabilities"))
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

    def _inputs(self, memory: Memory, setting: Setting) -> tuple[Array, Array | None]:
        """The encoder's features, and how much of the last seasons is remembered."""
        tables, seasons = self.tables, setting.seasons
        remembers = jnp.mean(seasons.weight[:, 0], 1, keepdims=True) if self.periods else None
        # The last few days say more than the calendar and the levels, which would pull back to the training period.
        absolute = 1 if remembers is None else 1 - remembers
        features = [
            tables.features(memory, absolute),
            tables.foresight(memory, setting.upcoming, setting.wait, absolute),
            absolute * calendar(setting.phases, self.cycles),
            setting.static,
        ]
        for place in range(len(self.periods)):
            ahead = jnp.where(jnp.isnan(setting.upcoming), jnp.nan, setting.season_ahead[:, place])
            features.append(
                tables.seasonal(memory, Seasons(*(part[:, place] for part in seasons)), ahead, setting.wait)
            )
        return jnp.concatenate(features, 1), remembers
