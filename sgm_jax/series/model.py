"""What every fitted series model shares: times, entities and rules around a recipe's draws."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float, Int

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.conditions import Given, given_frame, observe_given
from sgm_jax.data.codec.constraints import propagate
from sgm_jax.data.codec.stages import FieldValues, ObservedColumns, take_observed
from sgm_jax.data.columns.names import require_columns, unused_name
from sgm_jax.data.time.order import counting_up
from sgm_jax.data.time.series_codec import Place, SeriesCodec
from sgm_jax.errors import InputError, needs_fast_recipe
from sgm_jax.runtime.batches import even_chunks
from sgm_jax.runtime.keys import generator_from, key_from, subkey
from sgm_jax.runtime.settings import require_count
from sgm_jax.storage.models import StoredModel
from sgm_jax.training import Monitor

CHUNK_ROWS, CHUNK_SEQUENCES = 2**17, 512


class Conditions(NamedTuple):
    """What is asked of some new sequences."""

    starts: Float[np.ndarray, " sequence"]
    """Each one's first position."""
    length: int | None
    """None for a panel's learned lengths."""
    observed: ObservedColumns | None
    """Each column is shaped (sequence, step). The last step's values hold from then on."""
    complete: bool

    def observed_at(self, sequences: np.ndarray, steps: np.ndarray) -> ObservedColumns | None:
        if self.observed is None:
            return None
        return ObservedColumns([cells[sequences, np.minimum(steps, cells.shape[1] - 1)] for cells in self.observed])


class Drawn(NamedTuple):
    lengths: Int[np.ndarray, " sequence"]
    values: FieldValues
    """With the sequences' rows end to end."""


@dataclass(frozen=True, eq=False)
class SeriesModel(StoredModel, ABC):
    series: SeriesCodec = field(repr=False)
    recipe: ClassVar[str]

    @property
    def codec(self) -> Codec:
        return self.series.codec

    @abstractmethod
    def draw(self, key: Array, conditions: Conditions, monitor: Monitor) -> Drawn:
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
        key, series = key_from(seed), self.series
        generator, rows_done = generator_from(key), 0
        for chunk, conditions in self._conditions(require_count("n", n, 1), length, given, complete, generator):
            drawn = self.draw(subkey(key, chunk.start), conditions, monitor.within(chunk.start / n, chunk.stop / n))
            entities, steps = np.repeat(np.arange(len(chunk)), drawn.lengths), counting_up(drawn.lengths)
            positions = conditions.starts[entities] + _elapsed(series.gaps(drawn.values), steps)
            values = series.column_values(drawn.values, positions, entities, conditions.observed_at(entities, steps))
            place = Place(chunk.start, rows_done, n, n * (conditions.length or series.window))
            frame = series.decode(values, positions, entities, generator, place)
            if series.entity is None:
                frame.insert(0, unused_name("sequence", frame.columns), chunk.start + entities)
            rows_done += len(frame)
            yield frame

    def sample_array(self, n: int, *, length: int | None = None, **options: Any) -> np.ndarray:
        """The same shaped (count, time, channel), without the entity and time columns."""
        length = self.series.window if length is None else length
        names = [column.name for column in self.series.value_columns]
        channels = self.sample(n, length=length, **options)[names]
        if all(dtype.kind in "biuf" for dtype in channels.dtypes):
            single = all(dtype == np.float32 for dtype in channels.dtypes)
            array: np.ndarray = channels.to_numpy(np.float32 if single else float, na_value=np.nan)
        else:
            array = channels.to_numpy()
        return array.reshape(n, length, len(names))

    def impute(self, frame: pd.DataFrame, **options: Any) -> Any:
        raise needs_fast_recipe(self.recipe, "impute")

    def forecast(self, history: pd.DataFrame, **options: Any) -> pd.DataFrame:
        raise needs_fast_recipe(self.recipe, "forecast")

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        raise needs_fast_recipe(self.recipe, "give log-probabilities")

    def _conditions(
        self, count: int, length: int | None, given: Given | None, complete: bool, generator: np.random.Generator
    ) -> Iterator[tuple[range, Conditions]]:
        """For each chunk of the sequences, made only when it is due."""
        series, timeline = self.series, self.series.timeline
        starts, observed, length = self._read_given(count, length, given)
        room = 0 if series.entity or length is None else (length - 1) * timeline.usual_gap
        for chunk in even_chunks(count, max(CHUNK_SEQUENCES, CHUNK_ROWS // (length or series.window))):
            turns, chunk_starts = np.array(chunk), timeline.draw_starts(generator, len(chunk), room)
            if starts is not None:
                chunk_starts = starts[turns % len(starts)]
            chunk_observed = observed and take_observed(observed, turns % len(observed[0]))
            yield chunk, Conditions(chunk_starts, length, chunk_observed, complete)

    def _read_given(
        self, count: int, length: int | None, given: Given | None
    ) -> tuple[np.ndarray | None, ObservedColumns | None, int | None]:
        """The starts and the cells that are given, for sequences to take in turn, and their length."""
        series, times = self.series, self.series.time_names
        frame = pd.DataFrame() if given is None or len(given) == 0 else given_frame(given, None)
        require_columns([*times, *(column.name for column in series.value_columns)], frame.columns)
        # Rows that hold a changing column are the steps of one scenario. Otherwise each is a sequence's.
        changing = [column.name for column in series.value_columns if column.role == "varying"]
        is_scenario = len(frame) > 1 and frame.columns.isin(changing).any()
        if is_scenario:
            if length not in (None, len(frame)):
                raise InputError(f"given has {len(frame)} steps, and the length is {length}")
            length = len(frame)
        elif not frame.empty:
            frame = given_frame(frame, count)
        if length is not None:
            length = require_count("length", length, 1)
        elif series.entity is None:
            length = series.window

        starts, observed = None, None
        if frame.columns.isin(times).any():
            positions = series.timeline.grid.positions(series.timeline.axis.moments(frame))
            starts = positions[:1] if is_scenario else positions
        if not frame.columns.isin(times).all():
            by_row = propagate(self.codec, observe_given(self.codec, frame.drop(columns=times, errors="ignore")))
            observed = ObservedColumns([cells[None] if is_scenario else cells[:, None] for cells in by_row])
        return starts, observed, length


def _elapsed(gaps: np.ndarray | None, steps: np.ndarray) -> np.ndarray:
    """Each row's positions since its sequence's first."""
    if gaps is None:
        return steps
    total = np.cumsum(gaps)
    return (total - total[np.arange(len(steps)) - steps]).round(6)
