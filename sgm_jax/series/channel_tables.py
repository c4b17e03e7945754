"""The channels' encodings as arrays, so that a compiled loop can read a row and write the next.

Values here are single precision, less each channel's centre, with NaN for missing.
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

from sgm_jax.data.codec import Values
from sgm_jax.data.fields import impossibilities, nearest
from sgm_jax.rows.layout import IMPOSSIBLE, Intervals, Layout, Rows
from sgm_jax.series.channels import Channel
from sgm_jax.series.seasons import Seasons

MAX_CONTRASTS = 32

Row = Float[Array, "*batch channel"]


class Memory(NamedTuple):
    last: Row
    """The latest value that wasn't missing."""
    step: Row
    """The step that reached the latest row, or NaN if that is not known."""
    missing: Row


class Bounds(NamedTuple):
    low: Any
    high: Any
    gappy: Any
    """Whether each channel may be missing."""


@dataclass(frozen=True)
class ChannelTables:
    channels: tuple[Channel, ...]
    lattices: tuple[tuple[float, ...], ...]
    """Each channel's `Field.lattice`, which its steps would otherwise drift off."""
    contrasts: tuple[tuple[float, ...], ...] = ()

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(field for channel in self.channels for field in (channel.level, channel.step)))

    def centred(self, parts: Values) -> np.ndarray:
        return np.column_stack(
            [(part - c.centre).astype(np.float32) for c, part in zip(self.channels, parts, strict=True)]
        )

    def uncentred(self, rows: np.ndarray) -> Values:
        """In double precision, with the levels exact again."""
        parts = []
        for channel, lattice, column in zip(self.channels, self.lattices, rows.T, strict=True):
            part = channel.extent.snap(column.astype(float) + channel.centre)
            if len(exact := np.union1d(lattice, channel.level.levels)):
                closest = exact[nearest(exact, part)]
                part = np.where(column == (closest - channel.centre).astype(np.float32), closest, part)
            parts.append(part)
        return parts

    def targets(self, parts: Values, follows: np.ndarray) -> tuple[Intervals, np.ndarray]:
        """Each row for the row model, and its tokens as a window's second row, with no last step to repeat."""

        def encoded(repeats: bool) -> Intervals:
            pieces = [
                Layout((channel.level, channel.step)).intervals(
                    channel.cells(part, follows, repeats and bool(channel.step.twins))
                )
                for channel, part in zip(self.channels, parts, strict=True)
            ]
            return Intervals(*(np.hstack(arrays) for arrays in zip(*pieces, strict=True)))

        plain = encoded(repeats=False)
        repeating = (
            encoded(repeats=True).tokens if any(channel.step.twins for channel in self.channels) else plain.tokens
        )
        return plain._replace(tokens=repeating), plain.tokens

    def marginal_log_prob(self, parts: Values, follows: np.ndarray) -> np.ndarray:
        """As `Layout.marginal_log_prob`, with each relative step's Jacobian."""
        total = np.zeros(len(follows))
        for channel, part in zip(self.channels, parts, strict=True):
            layout, cells = Layout((channel.level, channel.step)), channel.cells(part, follows, repeats=True)
            steps = channel.steps(part, follows)
            own = [np.where(np.isnan(steps), part, np.nan), steps]
            total += layout.marginal_log_prob(cells) + IMPOSSIBLE * impossibilities(layout.fields, own, cells)
            if channel.relative:
                total -= np.log(np.where(np.isnan(cells.numbers[:, 1]), 1, part))
        return total

    def bounds(self, widened: bool = False) -> Bounds:
        """Widened, a slowly moving channel may leave its range, but not change its sign or pass a floor or cap."""
        low, high = (np.array([getattr(c.extent, end) for c in self.channels]) for end in ("low", "high"))
        for index, c in enumerate(self.channels):
            if widened and c.persistent and (c.relative or c.step_size < c.spread / 8):
                low[index] = low[index] if low[index] in c.level.levels else 0 if low[index] >= 0 else -np.inf
                high[index] = high[index] if high[index] in c.level.levels else np.inf
        centres = np.array([channel.centre for channel in self.channels])
        return Bounds((low - centres).astype("f"), (high - centres).astype("f"), self._each("gappy")[0] > 0)

    def begin(self, row: Any, fallback: Any = None) -> Memory:
        last = jnp.nan_to_num(row if fallback is None else jnp.where(jnp.isnan(row), fallback, row))
        return Memory(last, jnp.full_like(row, jnp.nan), jnp.isnan(row))

    def remember(self, memory: Memory, row: Row) -> Memory:
        missing = jnp.isnan(row)
        step = jnp.where(missing | memory.missing, jnp.nan, self._step(memory.last, row))
        return Memory(jnp.where(missing, memory.last, row), step, missing)

    def features(self, memory: Memory, absolute: Any) -> Float[Array, "batch feature"]:
        """`absolute` is how much is shown of the persistent channels' levels, from 0 to 1."""
        step = _squash(jnp.nan_to_num(memory.step) / self._each("step_size"))
        field, value = self._levels
        size = jnp.stack([jnp.where(memory.missing, jnp.nan, memory.last), memory.step], -1).reshape(len(step), -1)
        tolerance = np.where(field % 2, 0.01 * self._each("step_size")[0, field // 2], 0)
        at_level = jnp.abs(size[:, field] - value[None]) <= tolerance[None]
        weights = np.array(self.contrasts, np.float32)
        contrasts = absolute * _squash(self._scaled(memory.last) @ weights[:-1] + weights[-1:])
        features = (
            self._standard(memory.last, absolute),
            contrasts,
            step,
            jnp.abs(step),
            memory.missing[:, self._gappy],
            at_level,
        )
        return jnp.concatenate([*features, jnp.isnan(memory.step).mean(1, keepdims=True)], 1)

    def foresight(self, memory: Memory, upcoming: Row, wait: Row, absolute: Any) -> Float[Array, "batch feature"]:
        """Of each channel's next known value, which comes `wait` rows after the one being drawn."""
        nearness = jnp.where(jnp.isnan(upcoming), 0, 1 / (1 + wait))
        target = jnp.where(jnp.isnan(upcoming), memory.last, upcoming)
        pace = _squash(nearness * self._step(memory.last, target) / self._each("step_size") / 2)
        field, value = (part[self._levels[0] % 2 == 0] for part in self._levels)
        at_level = (target[:, field // 2] == value[None]) * nearness[:, field // 2]
        return jnp.concatenate(
            [nearness, nearness == 1, pace, jnp.sqrt(nearness) * self._standard(target, absolute), at_level], 1
        )

    def seasonal(self, memory: Memory, season: Seasons, ahead: Row, wait: Row) -> Float[Array, "batch feature"]:
        """The season's own step here, how far the last row is off its course, its usual move, and its pace ahead."""
        weight, before, at, move = season
        steps = (
            self._step(before, at),
            self._step(memory.last, before) / 2,
            self._step(before, before + move),
            self._step(before, ahead) / (1 + wait) / 2,
        )
        features = [weight * _squash(jnp.nan_to_num(step) / self._each("step_size")) for step in steps]
        return jnp.concatenate([*features, jnp.mean(weight, 1, keepdims=True)], 1)

    def next_row(self, memory: Memory, drawn: Rows, bounds: Bounds, probabilities: Any = None) -> Row:
        """`probabilities` take the place of those in `quantiles`."""
        layout = self.layout
        tokens = (
            jnp.zeros((len(drawn.tokens), len(layout.fields)), int)
            .at[:, np.array(layout.choices, int)]
            .set(drawn.tokens)
        )
        firsts, table = self._token_values
        values = jnp.asarray(table)[firsts[None] + tokens]
        if layout.marginals:
            places = np.array(list(layout.marginals))
            curves = self.quantiles[0] if probabilities is None else probabilities, self.quantiles[1]
            numbers = jax.vmap(jnp.interp, (1, 0, 0), 1)(jax.scipy.special.ndtr(drawn.numbers), *curves)
            values = values.at[:, places].set(jnp.where(tokens[:, places] == 0, numbers, values[:, places]))
        level, step = values[:, ::2], values[:, 1::2]
        step = jnp.where(jnp.isinf(step), jnp.nan_to_num(memory.step), step)
        moved = memory.last + jnp.where(
            self._each("relative"), (memory.last + self._each("centre")) * jnp.expm1(step), step
        )
        grid = np.array([[c.extent.step for c in self.channels]], np.float32)
        moved = jnp.where(grid > 0, jnp.round(moved / np.where(grid > 0, grid, 1)) * grid, moved)
        moved = jnp.where(step == 0, memory.last, self._on_lattices(moved, memory.last, step))
        # A row that starts outside the bounds, as a history may, is not pulled in at a stroke.
        moved = jnp.clip(moved, jnp.minimum(bounds.low[None], memory.last), jnp.maximum(bounds.high[None], memory.last))
        row = jnp.where(jnp.isnan(step), level, moved)
        return jnp.where(jnp.isnan(row) & ~bounds.gappy[None], memory.last, row)

    def missing_tokens(self) -> np.ndarray:
        """The tokens to bar for rows with no missing cell."""
        every = self.layout.missing_tokens()
        places = [2 * i + c.persistent for i, c in enumerate(self.channels) if not (c.persistent and c.level.levels)]
        return self.layout.token_mask({place: every[place] for place in places if place in every}, 1)

    def _on_lattices(self, row: Row, last: Row, step: Row) -> Row:
        places = [place for place, lattice in enumerate(self.lattices) if lattice and self.channels[place].persistent]
        if not places:
            return row
        points = _stacked([np.array(self.lattices[place]) - self.channels[place].centre for place in places])
        spacing = np.array([[np.median(np.diff(self.lattices[place])) for place in places]], np.float32)
        values, last, step = (part[:, np.array(places)] for part in (row, last, step))
        index = jax.vmap(jnp.searchsorted, (0, 1), 1)((points[:, 1:] + points[:, :-1]) / 2, values)
        # A step always moves, since "unchanged" has a token of its own.
        index += (jnp.take_along_axis(points.T, index, 0) == last) * jnp.sign(jnp.nan_to_num(step)).astype(int)
        closest = jnp.take_along_axis(points.T, jnp.clip(index, 0, points.shape[1] - 1), 0)
        # Far from any, the value is in a thin tail or beyond the range, and stays where it is.
        return row.at[:, np.array(places)].set(jnp.where(jnp.abs(closest - values) <= 1.5 * spacing, closest, values))

    def _step(self, before: Row, after: Row) -> Row:
        ratio = jnp.log(
            jnp.maximum(after + self._each("centre"), 1e-30) / jnp.maximum(before + self._each("centre"), 1e-30)
        )
        return jnp.where(self._each("relative"), jnp.clip(ratio, -20, 20), after - before)

    def _scaled(self, row: Any) -> Row:
        """Held within the training range, so that beyond it the networks behave as at its edge."""
        low, high, _ = self.bounds()
        row, centre = jnp.clip(row, low[None], high[None]), np.where(self._each("relative"), self._each("centre"), 1)
        logarithmic = centre * jnp.log(jnp.maximum(1 + row / centre, 1e-6))
        return jnp.where(self._each("relative"), logarithmic, row) / self._each("spread")

    def _standard(self, row: Row, absolute: Any) -> Row:
        return jnp.where(self._each("persistent"), absolute, 1) * 4 * _squash(self._scaled(row) / 4)

    def fit_contrasts(self, rows: np.ndarray) -> np.ndarray:
        """The combinations of levels that hardly vary, such as a day's high less its low, stretched to unit size.

        They must be seen to be kept, and are lost in the channels' own wide ranges. The last row is the offset.
        """
        scaled = np.nan_to_num(np.asarray(self._scaled(pd.DataFrame(rows).ffill().to_numpy()), float))
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(scaled.T)))
        narrow = np.flatnonzero((variances > 1e-9) & (variances < 0.1))[:MAX_CONTRASTS]
        weights = directions[:, narrow] / np.sqrt(variances[narrow] + 1e-6)
        return np.vstack([weights, -scaled.mean(0) @ weights])

    def _each(self, name: str) -> np.ndarray:
        return np.array([[getattr(channel, name) for channel in self.channels]], np.float32)

    @cached_property
    def _gappy(self) -> np.ndarray:
        return np.flatnonzero([channel.gappy for channel in self.channels])

    @cached_property
    def _offsets(self) -> list[float]:
        return [offset for channel in self.channels for offset in (channel.centre, 0.0)]

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Every level of every field: whose it is, and its value."""
        pairs = [
            (place, level - self._offsets[place])
            for place, field in enumerate(self.layout.fields)
            for level in field.levels
        ]
        return np.array([place for place, _ in pairs], int), np.array([value for _, value in pairs], np.float32)

    @cached_property
    def _token_values(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each field's tokens begin in the table. Infinity stands for a repeat of the last step."""
        tables = [
            field.token_values(twin=np.inf) - offset
            for field, offset in zip(self.layout.fields, self._offsets, strict=True)
        ]
        return np.cumsum([0, *map(len, tables[:-1])]), np.concatenate(tables).astype(np.float32)

    @cached_property
    def quantiles(self) -> tuple[np.ndarray, np.ndarray]:
        """Each number's probabilities, and its values at them."""
        marginals = self.layout.marginals
        quantiles = [np.array(marginal.quantiles) - self._offsets[place] for place, marginal in marginals.items()]
        return _stacked([marginal.probabilities for marginal in marginals.values()]), _stacked(quantiles)


def _stacked(tables: list[Any]) -> np.ndarray:
    longest = max(map(len, tables))
    return np.array([np.pad(table, (0, longest - len(table)), "edge") for table in tables], np.float32)


def _squash(x: Array) -> Array:
    """Linear near zero, and logarithmic far from it."""
    return jnp.sign(x) * jnp.log(jnp.abs(x) + jnp.sqrt(jnp.minimum(x * x, 1e30) + 1))
