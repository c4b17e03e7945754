"""What every fitted series model shares: times, entities and rules around a recipe's draws."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.codec import Values
from sgm_jax.data.codec.conditions import Given, given_frame, given_values
from sgm_jax.data.codec.fields import split_cells
from sgm_jax.data.columns.names import require_columns, unused_name
from sgm_jax.data.time.series_codec import Place, Schema, counting_up
from sgm_jax.errors import InputError, needs_fast_recipe
from sgm_jax.runtime.batches import even_chunks, generator_from, key_from, require_count, subkey
from sgm_jax.storage.models import StoredModel
from sgm_jax.training import Monitor

CHUNK_ROWS, CHUNK_SEQUENCES = 2**17, 512


class Request(NamedTuple):
    starts: np.ndarray
    """Each sequence's first position."""
    length: int | None
    """None for a panel's learned lengths."""
    given: Values | None
    """For each of the codec's columns, shaped (sequence, step). The last step's values hold from then on."""
    complete: bool


class Drawn(NamedTuple):
    """All but `lengths` have the sequences' rows end to end."""

    lengths: np.ndarray
    parts: Values
    gaps: np.ndarray | None
    """The positions since the row before, where times are irregular."""


@dataclass(frozen=True, eq=False)
class SeriesModel(StoredModel, ABC):
    schema: Schema = field(repr=False)
    recipe: ClassVar[str]

    @abstractmethod
    def draw(self, key: Array, request: Request, monitor: Monitor) -> Drawn:
        """The recipe's own part."""

    def sample(
        self,
        n: int,
        *,
        length: int | None = None,
        seed: int | None = None,
        given: Given | None = None,
        complete: bool = False,
        monitor: Monitor = Monitor(),
    ) -> pd.DataFrame:
        """n sequences as one long table. With no seed, each call gives others.

        `length` is the window unless told, or for a panel, as the entities' were. `given` fixes static columns, the
        start time, or known channels. `complete` asks for no missing cells.
        """
        frames = self.stream(n, length=length, seed=seed, given=given, complete=complete, monitor=monitor)
        return pd.concat(frames, ignore_index=True)

    def stream(
        self,
        n: int,
        *,
        length: int | None = None,
        seed: int | None = None,
        given: Given | None = None,
        complete: bool = False,
        monitor: Monitor = Monitor(),
    ) -> Iterator[pd.DataFrame]:
        """The rows of `sample` in frames of whole sequences, for more than memory holds."""
        key, schema = key_from(seed), self.schema
        generator = generator_from(key)
        requests = self._requests(require_count("n", n, 1), length, given, complete, generator)
        rows_done = 0
        for chunk, request in requests:
            longest = request.length or schema.window
            drawn = self.draw(subkey(key, chunk.start), request, monitor.within(chunk.start / n, chunk.stop / n))
            entities, steps = np.repeat(np.arange(len(chunk)), drawn.lengths), counting_up(drawn.lengths)
            positions = request.starts[entities] + elapsed(drawn, steps)
            fixed = request.given and [at_steps(values, entities, steps) for values in request.given]
            values = self.assemble(drawn.parts, positions, entities, fixed)
            frame = schema.frame(values, positions, entities, generator, Place(chunk.start, rows_done, n, n * longest))
            if schema.entity is None:
                frame.insert(0, unused_name("sequence", frame.columns), chunk.start + entities)
            rows_done += len(frame)
            yield frame

    def sample_array(self, n: int, *, length: int | None = None, **options: Any) -> np.ndarray:
        """The same shaped (count, time, channel), without the entity and time columns."""
        length = self.schema.window if length is None else length
        names = [column.name for column in self.schema.codec.columns[1:]]
        channels = self.sample(n, length=length, **options)[names]
        numeric = all(dtype.kind in "biuf" for dtype in channels.dtypes)
        single = all(dtype == np.float32 for dtype in channels.dtypes)
        array: np.ndarray = (
            channels.to_numpy(np.float32 if single else float, na_value=np.nan) if numeric else channels.to_numpy()
        )
        return array.reshape(n, length, len(names))

    def impute(self, frame: pd.DataFrame, **options: Any) -> Any:
        raise needs_fast_recipe(self.recipe, "impute")

    def forecast(self, history: pd.DataFrame, **options: Any) -> pd.DataFrame:
        raise needs_fast_recipe(self.recipe, "forecast")

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        raise needs_fast_recipe(self.recipe, "give log-probabilities")

    def assemble(
        self,
        parts: Values,
        positions: np.ndarray,
        entities: np.ndarray,
        fixed: Values | None = None,
        bounded: bool = True,
    ) -> Values:
        """Every column's values, from the fields' and the time."""
        codec, timeline = self.schema.codec, self.schema.timeline
        fixed = list(fixed or [np.full(len(positions), np.nan)] * len(codec.columns))
        fixed[0] = timeline.axis.local(timeline.moments(positions))
        cells = split_cells(codec.fields, parts)
        values, fixed = codec.reconciled(cells, fixed, bounded)
        # A static column gives way only if no other can, and then in all of its entity's rows.
        still = [values[index] if index in self.schema.static else array for index, array in enumerate(fixed)]
        values = codec.obeying_rules(values, still, bounded)
        if self.schema.static and any(rule.broken(values).any() for rule in codec.rules if rule.relation != "="):
            moved = codec.obeying_rules(values, fixed, bounded)
            for index in self.schema.static:
                furthest = (
                    pd.Series(np.nan_to_num(np.abs(moved[index] - values[index]))).groupby(entities).transform("idxmax")
                )
                still[index] = moved[index] = moved[index][furthest]
            values = codec.obeying_rules(codec.recomputed(moved, still, cells), still, bounded)
        return values

    def _requests(
        self, count: int, length: int | None, given: Given | None, complete: bool, generator: np.random.Generator
    ) -> Iterator[tuple[range, Request]]:
        """One for each chunk of the sequences, made only when it is due."""
        schema, timeline = self.schema, self.schema.timeline
        frame = pd.DataFrame() if given is None or len(given) == 0 else given_frame(given, None)
        times = [column.name for column in timeline.axis.columns]
        require_columns([*times, *(column.name for column in schema.codec.columns[1:])], frame.columns)
        static = {schema.codec.columns[index].name for index in schema.static}
        # Rows that hold a changing channel are one scenario's steps. Otherwise they are the sequences'.
        scenario = len(frame) > 1 and not set(frame.columns) <= {*static, *times}
        if scenario and length not in (None, len(frame)):
            raise InputError(f"given has {len(frame)} steps, and the length is {length}")
        length = len(frame) if scenario else schema.window if length is None and schema.entity is None else length
        length = length if length is None else require_count("length", length, 1)
        room = 0 if schema.entity or length is None else (length - 1) * timeline.usual_gap
        starts, values = None, None
        if not frame.empty:
            frame = frame if scenario else given_frame(frame, count)
        if not set(times).isdisjoint(frame.columns):
            starts = timeline.grid.positions(timeline.axis.moments(frame))[: 1 if scenario else None]
        if set(frame.columns) - set(times):
            values = schema.codec.solve_terms(given_values(schema.codec, frame.drop(columns=times, errors="ignore")))
            values = [array[None] if scenario else array[:, None] for array in values]
        for chunk in even_chunks(count, max(CHUNK_SEQUENCES, CHUNK_ROWS // (length or schema.window))):
            drawn_starts, turns = timeline.draw_starts(generator, len(chunk), room), np.array(chunk)
            own_starts = drawn_starts if starts is None else starts[turns % len(starts)]
            yield (
                chunk,
                Request(own_starts, length, values and [array[turns % len(array)] for array in values], complete),
            )


def at_steps(given: np.ndarray, entities: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return given[entities, np.minimum(steps, given.shape[1] - 1)]


def elapsed(drawn: Drawn, steps: np.ndarray) -> np.ndarray:
    """Each row's positions since its sequence's first."""
    if drawn.gaps is None:
        return steps
    total = np.cumsum(drawn.gaps)
    return (total - total[np.arange(len(steps)) - steps]).round(6)
