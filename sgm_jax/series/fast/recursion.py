"""The fast series recipe's recursion: a GRU reads the rows so far, and the row model draws the next.

This is TSGM's recursion with the encoder advancing the state, so only the row's own dimensions are diffused.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion import Sampler
from sgm_jax.networks.history import ChannelReader, HistoryEncoder
from sgm_jax.rows.model import Architecture, Guide, RowModel
from sgm_jax.series.fast.channel_codec import Bounds, ChannelTables
from sgm_jax.series.fast.features import Memory, begin, of_foresight, of_habits, of_last_row, of_season, remember
from sgm_jax.series.fast.seasons import Seasons, no_seasons
from sgm_jax.training import Params

DAILY_HARMONICS, YEARLY_HARMONICS = 6, 2
READER_WIDTH, MOST_LEANINGS = 12, 24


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


class Context(NamedTuple):
    """What the past says of a row."""

    summary: Any
    guide: Guide

    @property
    def seen(self) -> Array:
        return jnp.concatenate([self.summary, *jax.lax.stop_gradient(self.guide[:2])], 1)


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
    window: int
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
    def reader(self) -> ChannelReader:
        return ChannelReader(READER_WIDTH, self._reader_places[1])

    @property
    def context_size(self) -> int:
        return self.encoder.width + self.encoder.state + 2 * self.encoder.forecasts

    def init(self, key: Array, static_features: int) -> Params:
        row = jnp.zeros((1, len(self.tables.channels)))
        seasons = no_seasons(1, len(self.periods), row.shape[1])
        setting = Setting(jnp.zeros((1, 4)), jnp.zeros((1, static_features)), row, row, seasons, seasons.at)
        own, *inputs = self._inputs(begin(row, self.window), setting)
        encoder_key, reader_key, *keys = jax.random.split(key, 4)
        size = self.context_size
        parts = {part: self.rows.init(part, key, size) for part, key in zip(self.rows.parts, keys, strict=False)}
        history = self.encoder.init(encoder_key, *jax.tree.map(lambda part: part[None], inputs))
        return {"history": history, "channels": self.reader.init(reader_key, own), **parts}

    def contexts(self, params: Params, rows: Float[Array, "batch time channel"], setting: Setting) -> Context:
        """For each row after the first, given the true ones before it, with batch and time on one axis."""

        def step(memory: Memory, row: Array) -> tuple[Memory, Memory]:
            return remember(self.tables, memory, row), memory._replace(line=memory.line[:, :1])

        _, memories = jax.lax.scan(step, begin(rows[:, 0], self.window), rows[:, 1:].swapaxes(0, 1))
        memories = jax.tree.map(lambda part: part.swapaxes(0, 1), memories)
        memory, setting = jax.tree.map(
            lambda part: part.reshape(part.shape[0] * part.shape[1], *part.shape[2:]), (memories, setting)
        )
        return self._read(params, memory, setting, len(rows))[0]

    def start(self, first: Array, fallback: Array) -> State:
        zeros = (jnp.zeros((len(first), size)) for size in (self.encoder.state, 4))
        return State(begin(first, self.window, fallback), *zeros)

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
            memory, setting = state.memory, setting._replace(phases=setting.phases + state.drift)
            context, hidden = self._read(params, memory, setting, len(wanted), state.hidden)

            def draw() -> Array:
                drawn = self.rows.sample(params, sampler, key, context.seen, None, barred, context.guide)
                row = self.tables.next_row(memory.last, memory.step, drawn, bounds)
                return jnp.where(wanted, row, foreseen)

            row = jax.lax.cond(wanted.any(), draw, lambda: foreseen)
            drift = state.drift
            if self.gap_rates:
                gap = jnp.where(wanted[:, -1:], row[:, -1:] + self.tables.channels[-1].centre, 0)
                drift += gap * jnp.array([self.gap_rates])
            return State(remember(self.tables, memory, row), hidden, drift), row

        by_time = jax.tree.map(lambda part: part.swapaxes(0, 1), (setting, foreseen, wanted))
        state, rows = jax.lax.scan(step, state, (jax.random.split(key, foreseen.shape[1]), *by_time))
        return state, rows.swapaxes(0, 1)

    def _read(
        self, params: Params, memory: Memory, setting: Setting, batch: int, hidden: Array | None = None
    ) -> tuple[Context, Array]:
        """And the GRU's states. The rows are those of `batch` sequences, end to end."""
        own, *inputs = self._inputs(memory, setting)
        inputs = jax.tree.map(lambda part: part.reshape(batch, -1, part.shape[1]), inputs)
        encoded: Any = self.encoder.apply(params["history"], *inputs, hidden)
        summary, states, forecast = (part.reshape(own.shape[1], part.shape[2]) for part in encoded)
        read: Any = self.reader.apply(params["channels"], own)
        read = jnp.pad(read.reshape(len(read), -1), ((0, 0), (0, 1)))[:, self._reader_places[0]]
        shift, log_scale, leanings = jnp.split(read, [forecast.shape[1], 2 * forecast.shape[1]], 1)
        summary = jnp.concatenate([summary, states], 1)
        return Context(summary, Guide(forecast + shift, 2 * jnp.tanh(log_scale / 2), 2 * leanings)), states

    @cached_property
    def _reader_places(self) -> tuple[np.ndarray, int]:
        """Where each number's shift and scale and each token's leaning are among the reader's outputs, and how many
        outputs a channel has. Any past that many are read from a zero at the end."""
        layout = self.tables.layout
        fields = np.concatenate(
            [*[list(layout.marginals)] * 2, np.repeat(layout.choices, np.array(layout.vocabulary.sizes, int))]
        )
        channels = fields.astype(int) // 2
        places = pd.Series(channels).groupby(channels).cumcount().to_numpy()
        outputs = min(int(places.max(initial=0)) + 1, MOST_LEANINGS)
        return np.where(places < outputs, channels * outputs + places, len(self.tables.channels) * outputs), outputs

    def _inputs(self, memory: Memory, setting: Setting) -> tuple[Array, Array, Array | None]:
        """The reader's features, the encoder's, and how much of the last seasons is remembered."""
        tables, seasons = self.tables, setting.seasons
        remembers = jnp.mean(seasons.weight[:, 0], 1, keepdims=True) if self.periods else None
        # The last few days say more than the calendar and the levels, which would pull back to the training period.
        absolute = 1 if remembers is None else 1 - remembers
        groups = [
            of_last_row(tables, memory, absolute),
            of_foresight(tables, memory, setting.upcoming, setting.wait, absolute),
        ]
        for place in range(len(self.periods)):
            ahead = jnp.where(jnp.isnan(setting.upcoming), jnp.nan, setting.season_ahead[:, place])
            groups.append(
                of_season(tables, memory, Seasons(*(part[:, place] for part in seasons)), ahead, setting.wait)
            )
        own, shared = ([feature for group in side for feature in group] for side in zip(*groups, strict=True))
        together = [*own, *shared, absolute * calendar(setting.phases, self.cycles), setting.static]
        alone = [*own, *of_habits(memory), *([] if remembers is None else [remembers + 0 * memory.last])]
        return jnp.stack([feature.T for feature in alone], -1), jnp.concatenate(together, 1), remembers
