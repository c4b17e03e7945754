"""The channels' encodings as arrays, so that a compiled loop can read a row and write the next.

Values here are single precision, less each channel's centre, with NaN for missing.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from sgm_jax.data.codec.codec import Values
from sgm_jax.data.codec.fields import impossibilities, nearest
from sgm_jax.rows.encoding import IMPOSSIBLE, Intervals, Layout, Rows
from sgm_jax.series.fast.channels import Channel

Row = Float[Array, "*batch channel"]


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
        return Bounds((low - centres).astype("f"), (high - centres).astype("f"), self.each("gappy")[0] > 0)

    def next_row(self, last: Row, last_step: Row, drawn: Rows, bounds: Bounds) -> Row:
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
            numbers = jax.vmap(jnp.interp, (1, 0, 0), 1)(jax.scipy.special.ndtr(drawn.numbers), *self._quantiles)
            values = values.at[:, places].set(jnp.where(tokens[:, places] == 0, numbers, values[:, places]))
        level, step = values[:, ::2], values[:, 1::2]
        step = jnp.where(jnp.isinf(step), jnp.nan_to_num(last_step), step)
        moved = last + jnp.where(self.each("relative"), (last + self.each("centre")) * jnp.expm1(step), step)
        grid = np.array([[c.extent.step for c in self.channels]], np.float32)
        moved = jnp.where(grid > 0, jnp.round(moved / np.where(grid > 0, grid, 1)) * grid, moved)
        moved = jnp.where(step == 0, last, self._on_lattices(moved, last, step))
        # A row that starts outside the bounds, as a history may, is not pulled in at a stroke.
        moved = jnp.clip(moved, jnp.minimum(bounds.low[None], last), jnp.maximum(bounds.high[None], last))
        row = jnp.where(jnp.isnan(step), level, moved)
        return jnp.where(jnp.isnan(row) & ~bounds.gappy[None], last, row)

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

    def step(self, before: Row, after: Row) -> Row:
        if not self.each("relative").any():
            return after - before
        ratio = jnp.log(
            jnp.maximum(after + self.each("centre"), 1e-30) / jnp.maximum(before + self.each("centre"), 1e-30)
        )
        return jnp.where(self.each("relative"), jnp.clip(ratio, -20, 20), after - before)

    def each(self, name: str) -> np.ndarray:
        return np.array([[getattr(channel, name) for channel in self.channels]], np.float32)

    @cached_property
    def _offsets(self) -> list[float]:
        return [offset for channel in self.channels for offset in (channel.centre, 0.0)]

    @cached_property
    def levels(self) -> tuple[np.ndarray, np.ndarray]:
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
    def _quantiles(self) -> tuple[np.ndarray, np.ndarray]:
        """Each number's probabilities, and its values at them."""
        marginals = self.layout.marginals
        quantiles = [np.array(marginal.quantiles) - self._offsets[place] for place, marginal in marginals.items()]
        return _stacked([marginal.probabilities for marginal in marginals.values()]), _stacked(quantiles)


def _stacked(tables: list[Any]) -> np.ndarray:
    longest = max(map(len, tables))
    return np.array([np.pad(table, (0, longest - len(table)), "edge") for table in tables], np.float32)
