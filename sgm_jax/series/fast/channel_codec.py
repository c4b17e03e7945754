"""All the channels together: from rows to the row model's targets, and from its draws to the next row.

Decoding runs inside the compiled loop, since each row feeds the next, so it is the JAX twin of `RowEncoding.decode`.
A `Row` is in single precision, less each channel's centre, with NaN for missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from sgm_jax.data.codec.fields import NUMBER, nearest
from sgm_jax.data.codec.stages import FieldValues
from sgm_jax.rows.encoding import Intervals, RowEncoding, Rows
from sgm_jax.runtime.arrays import Tensor
from sgm_jax.series.fast.channels import Channel

Row = Float[Array, "*batch channel"]
REPEAT = np.inf
"""Among the tokens' values, it stands for the last step again."""
_SLOW_STEPS_PER_SPREAD = 8
_LATTICE_REACH = 1.5
"""In spacings. Further from any point, a value is in a thin tail or beyond the range, and stays where it is."""
_LARGEST_LOG_RATIO = 20


class Bounds(NamedTuple):
    low: Float[Tensor, " channel"]
    high: Float[Tensor, " channel"]
    may_be_missing: Bool[Tensor, " channel"]


class ChannelArrays(NamedTuple):
    """Each channel's attributes, shaped to broadcast over a batch of rows."""

    centre: Float[np.ndarray, "1 channel"]
    spread: Float[np.ndarray, "1 channel"]
    typical_step: Float[np.ndarray, "1 channel"]
    grid_step: Float[np.ndarray, "1 channel"]
    relative: Bool[np.ndarray, "1 channel"]
    persistent: Bool[np.ndarray, "1 channel"]
    may_be_missing: Bool[np.ndarray, "1 channel"]


class Spikes(NamedTuple):
    """Every level of every field: a category, a jump's target, or a common step such as zero."""

    channel: Int[np.ndarray, " spike"]
    is_step: Bool[np.ndarray, " spike"]
    value: Float[np.ndarray, " spike"]


@dataclass(frozen=True)
class ChannelCodec:
    channels: tuple[Channel, ...]

    @cached_property
    def encoding(self) -> RowEncoding:
        """Its fields are each channel's level and step in turn."""
        return RowEncoding(tuple(field for channel in self.channels for field in channel.encoding.fields))

    @cached_property
    def field_channels(self) -> Int[np.ndarray, " field"]:
        return np.arange(len(self.channels)).repeat(2)

    @cached_property
    def field_is_step(self) -> Bool[np.ndarray, " field"]:
        return np.tile([False, True], len(self.channels))

    @cached_property
    def arrays(self) -> ChannelArrays:
        numbers = [(c.centre, c.spread, c.typical_step, c.extent.step) for c in self.channels]
        flags = [(c.relative, c.persistent, c.may_be_missing) for c in self.channels]
        return ChannelArrays(*np.array(numbers, np.float32).T[:, None], *np.array(flags).T[:, None])

    @cached_property
    def spikes(self) -> Spikes:
        fields = self.encoding.fields
        places = np.repeat(np.arange(len(fields)), [len(field.levels) for field in fields])
        values = np.array([level for field in fields for level in field.levels]) - self._field_centres[places]
        return Spikes(self.field_channels[places], self.field_is_step[places], values.astype(np.float32))

    def centred(self, values: Sequence[np.ndarray]) -> Float[np.ndarray, "row channel"]:
        pairs = zip(self.channels, values, strict=True)
        return np.column_stack([(cells - channel.centre).astype(np.float32) for channel, cells in pairs])

    def uncentred(self, rows: Float[np.ndarray, "row channel"]) -> list[np.ndarray]:
        """In double precision, with levels and lattice points exact again."""
        values = []
        for channel, column in zip(self.channels, rows.T, strict=True):
            cells = channel.extent.snap(column.astype(float) + channel.centre)
            if len(exact := np.union1d(channel.lattice, channel.level.levels)):
                closest = exact[nearest(exact, cells)]
                cells = np.where(column == (closest - channel.centre).astype(np.float32), closest, cells)
            values.append(cells)
        return values

    def targets(self, values: Sequence[np.ndarray], follows: np.ndarray) -> tuple[Intervals, np.ndarray]:
        """Each row for the row model, and its tokens as a window's second row, which has no last step to repeat."""
        plain, repeating = [], []
        for channel, cells in zip(self.channels, values, strict=True):
            levels, steps = channel.levels_and_steps(cells, follows)
            encoding = channel.encoding
            plain.append(encoding.encode(channel.tokenise(levels, steps, may_repeat=False)))
            if channel.step.references:
                repeating.append(channel.tokenise(levels, steps, may_repeat=True).tokens[:, encoding.choices])
            else:
                repeating.append(plain[-1].tokens)
        second_row_tokens, low, high = (np.hstack(arrays) for arrays in zip(*plain, strict=True))
        return Intervals(np.hstack(repeating), low, high), second_row_tokens

    def independent_log_prob(self, values: Sequence[np.ndarray], follows: np.ndarray) -> np.ndarray:
        """As `RowEncoding.independent_log_prob`, with each relative step's Jacobian."""
        total = np.zeros(len(follows))
        for channel, cells in zip(self.channels, values, strict=True):
            levels, steps = channel.levels_and_steps(cells, follows)
            tokenised = channel.tokenise(levels, steps, may_repeat=True)
            total += channel.encoding.independent_log_prob(FieldValues([levels, steps]), tokenised)
            if channel.relative:
                _, step_numbers = tokenised.numbers.T
                total -= np.log(np.where(np.isnan(step_numbers), 1, cells))
        return total

    def bounds(self, extrapolate: bool = False, complete: bool = False) -> Bounds:
        """To `extrapolate`, a slow channel may leave its range, but not change its sign or pass a floor or cap."""
        lows, highs = [], []
        for channel in self.channels:
            low, high = channel.extent.low, channel.extent.high
            slow = channel.relative or channel.typical_step < channel.spread / _SLOW_STEPS_PER_SPREAD
            if extrapolate and channel.persistent and slow:
                if low not in channel.level.levels:
                    low = 0 if low >= 0 else -np.inf
                if high not in channel.level.levels:
                    high = np.inf
            lows.append(low - channel.centre)
            highs.append(high - channel.centre)
        may_be_missing = self.arrays.may_be_missing[0] & (not complete)
        return Bounds(np.array(lows, np.float32), np.array(highs, np.float32), may_be_missing)

    def missing_mask(self) -> Bool[np.ndarray, "1 token"]:
        """The tokens to forbid for rows with no missing cell. A channel that can jump has no one such token."""
        places = []
        for place, (index, is_step) in enumerate(zip(self.field_channels, self.field_is_step, strict=True)):
            channel = self.channels[index]
            if is_step == channel.persistent and not (channel.persistent and channel.level.levels):
                places.append(place)
        return self.encoding.missing_mask(places)

    def next_row(self, last: Row, last_step: Row, drawn: Rows, bounds: Bounds) -> Row:
        values = self._field_values(drawn)
        level, step = values[:, ~self.field_is_step], values[:, self.field_is_step]
        step = jnp.where(step == REPEAT, jnp.nan_to_num(last_step), step)

        arrays = self.arrays
        moved = last + jnp.where(arrays.relative, (last + arrays.centre) * jnp.expm1(step), step)
        on_grid = arrays.grid_step > 0
        moved = jnp.where(on_grid, jnp.round(moved / np.where(on_grid, arrays.grid_step, 1)) * arrays.grid_step, moved)
        moved = jnp.where(step == 0, last, self._on_lattices(moved, last, step))
        # A row that starts outside the bounds, as a history may, is not pulled in at a stroke.
        moved = jnp.clip(moved, jnp.minimum(bounds.low[None], last), jnp.maximum(bounds.high[None], last))

        row = jnp.where(jnp.isnan(step), level, moved)
        return jnp.where(jnp.isnan(row) & ~bounds.may_be_missing[None], last, row)

    def step(self, before: Row, after: Row) -> Row:
        relative, centre = self.arrays.relative, self.arrays.centre
        if not relative.any():
            return after - before
        log_ratio = jnp.log(jnp.maximum(after + centre, 1e-30) / jnp.maximum(before + centre, 1e-30))
        return jnp.where(relative, jnp.clip(log_ratio, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO), after - before)

    def _field_values(self, drawn: Rows) -> Float[Array, "batch field"]:
        encoding = self.encoding
        tokens = jnp.zeros((len(drawn.tokens), len(encoding.fields)), int)
        tokens = tokens.at[:, np.array(encoding.choices, int)].set(drawn.tokens)
        first_tokens, token_values = self._token_values
        values = jnp.asarray(token_values)[first_tokens[None] + tokens]
        if not encoding.marginals:
            return values
        places = np.array(list(encoding.marginals))
        interpolate_each = jax.vmap(jnp.interp, in_axes=(1, 0, 0), out_axes=1)
        numbers = interpolate_each(jax.scipy.special.ndtr(drawn.z), *self._quantile_functions)
        return values.at[:, places].set(jnp.where(tokens[:, places] == NUMBER, numbers, values[:, places]))

    def _on_lattices(self, row: Row, last: Row, step: Row) -> Row:
        chosen = {index: c for index, c in enumerate(self.channels) if c.lattice and c.persistent}
        if not chosen:
            return row
        places = np.array(list(chosen))
        points = _stacked([np.array(channel.lattice) - channel.centre for channel in chosen.values()])
        spacings = np.array([[np.median(np.diff(channel.lattice)) for channel in chosen.values()]], np.float32)
        values, last, step = row[:, places], last[:, places], step[:, places]
        midpoints = (points[:, 1:] + points[:, :-1]) / 2
        index = jax.vmap(jnp.searchsorted, in_axes=(0, 1), out_axes=1)(midpoints, values)
        # A step always moves, since "unchanged" has a token of its own.
        would_stay = jnp.take_along_axis(points.T, index, 0) == last
        index += would_stay * jnp.sign(jnp.nan_to_num(step)).astype(int)
        closest = jnp.take_along_axis(points.T, jnp.clip(index, 0, points.shape[1] - 1), 0)
        return row.at[:, places].set(jnp.where(jnp.abs(closest - values) <= _LATTICE_REACH * spacings, closest, values))

    @cached_property
    def _field_centres(self) -> Float[np.ndarray, " field"]:
        centres = np.array([channel.centre for channel in self.channels])
        return np.where(self.field_is_step, 0, centres[self.field_channels])

    @cached_property
    def _token_values(self) -> tuple[Int[np.ndarray, " field"], Float[np.ndarray, " token"]]:
        """Where each field's tokens begin, and what each stands for."""
        pairs = zip(self.encoding.fields, self._field_centres, strict=True)
        tables = [field.token_values(reference=REPEAT) - centre for field, centre in pairs]
        return np.cumsum([0, *map(len, tables[:-1])]), np.concatenate(tables).astype(np.float32)

    @cached_property
    def _quantile_functions(self) -> tuple[Float[np.ndarray, "number knot"], Float[np.ndarray, "number knot"]]:
        """Each number's probabilities, and its values at them."""
        marginals = self.encoding.marginals
        quantiles = [np.array(marginal.quantiles) - self._field_centres[place] for place, marginal in marginals.items()]
        return _stacked([marginal.probabilities for marginal in marginals.values()]), _stacked(quantiles)


def _stacked(tables: Sequence[Any]) -> np.ndarray:
    """The shorter ones repeat their last entry."""
    longest = max(map(len, tables))
    return np.array([np.pad(table, (0, longest - len(table)), "edge") for table in tables], np.float32)
