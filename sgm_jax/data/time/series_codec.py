"""A long table as sequences in time order, and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.column import Column, Role
from sgm_jax.data.codec.conditions import observe_filled
from sgm_jax.data.codec.constraints import enforce, propagate
from sgm_jax.data.codec.fields import tokenise_fields
from sgm_jax.data.codec.stages import ColumnValues, FieldValues, ObservedColumns, ObservedFields, nothing_observed
from sgm_jax.data.columns.dates import DateType
from sgm_jax.data.columns.names import Scalar, require_columns
from sgm_jax.data.time.order import RowOrder, entity_codes, sort_rows, with_index_as_columns
from sgm_jax.data.time.timeline import Timeline
from sgm_jax.errors import InputError


class Place(NamedTuple):
    """Where a frame stands in a longer output. The totals are upper bounds, or 0 if the frame is all there is."""

    sequences_done: int = 0
    rows_done: int = 0
    sequences: int = 0
    rows: int = 0


@dataclass(frozen=True)
class SeriesCodec:
    """A series' fields are its codec's and then, where it has them, the gap before each row and the entity's length."""

    codec: Codec
    """One of its columns is the time, which is never drawn, but which others may be computed from."""
    timeline: Timeline
    entity: Column | None
    names: tuple[Scalar, ...]
    """Of the input's columns, in its order."""
    window: int

    @property
    def time_index(self) -> int:
        return self.codec.columns_with("time")[0]

    @property
    def value_columns(self) -> list[Column]:
        """All but the time and the entity."""
        return [column for column in self.codec.columns if column.role != "time"]

    @property
    def time_names(self) -> list[Scalar]:
        return [column.name for column in self.timeline.axis.columns]

    @cached_property
    def field_roles(self) -> list[Role]:
        roles = [self.codec.columns[index].role for index in self.codec.field_columns]
        if not self.timeline.regular:
            roles.append("gap")
        if self.entity:
            roles.append("length")
        return roles

    def fields_with(self, *roles: Role) -> list[int]:
        return [place for place, role in enumerate(self.field_roles) if role in roles]

    def arrange(self, frame: pd.DataFrame) -> tuple[RowOrder, pd.DataFrame]:
        """Any frame like the training one, sorted and as the codec takes it."""
        frame = with_index_as_columns(frame, self.names)
        require_columns(frame.columns, self.names)
        if frame.empty:
            raise InputError("the series has no rows")
        order = sort_rows(frame, self.timeline, entity_codes(frame, self.entity and self.entity.name))
        return order, with_one_time_column(frame, order, self.timeline, self.codec.columns[self.time_index].name)

    def observe(self, arranged: pd.DataFrame, order: RowOrder) -> ObservedColumns:
        """The cells that are filled, and those that follow from them."""
        observed = observe_filled(self.codec, arranged)
        fill_static(self.codec, observed, order)
        return propagate(self.codec, observed)

    def field_values(self, values: ColumnValues, order: RowOrder) -> FieldValues:
        return FieldValues(self.codec.field_values(values) + self._gaps_and_lengths(order))

    def observed_fields(self, observed: ObservedColumns, order: RowOrder) -> ObservedFields:
        """Of real rows. Their gaps are known, but an entity may go on after them."""
        fields = self.codec.observed_fields(observed) + self._gaps_and_lengths(order)
        for place in self.fields_with("length"):
            fields[place] = np.full(len(order.rows), np.nan)
        return ObservedFields(fields)

    def gaps(self, values: FieldValues) -> np.ndarray | None:
        """The positions since the row before, where times are irregular."""
        return next((values[place] for place in self.fields_with("gap")), None)

    def column_values(
        self,
        values: FieldValues,
        positions: np.ndarray,
        entities: np.ndarray,
        observed: ObservedColumns | None = None,
        bounded: bool = True,
    ) -> ColumnValues:
        """From the fields' values and the time, with the rules enforced."""
        observed = ObservedColumns(list(observed or nothing_observed(len(positions), len(self.codec.columns))))
        observed[self.time_index] = self.timeline.axis.local(self.timeline.moments(positions))
        of_columns = FieldValues([values[place] for place in self.fields_with("varying", "static")])
        drawn = tokenise_fields(self.codec.fields, of_columns)
        return enforce(self.codec, drawn, observed, bounded=bounded, entities=entities)

    def decode(
        self,
        values: ColumnValues,
        positions: np.ndarray,
        entities: np.ndarray,
        generator: np.random.Generator,
        place: Place = Place(),
    ) -> pd.DataFrame:
        """The input's columns, the entity's first."""
        sequences, rows = place.sequences or entities.max() + 1, place.rows or len(entities)

        def decoded(column: Column, cells: np.ndarray) -> pd.Series:
            if column.role == "varying":
                return column.numbering(place.rows_done, rows).decode(cells, generator, lambda: np.arange(len(cells)))
            return column.numbering(place.sequences_done, sequences).decode(cells, generator, lambda: entities)

        columns = self.timeline.axis.written(self.timeline.moments(positions))
        for column, cells in zip(self.codec.columns, values, strict=True):
            if column.role != "time":
                columns[column.name] = decoded(column, cells)
        names = list(self.names)
        if self.entity:
            columns[self.entity.name] = decoded(self.entity, np.zeros(len(entities)))
            names.insert(0, names.pop(names.index(self.entity.name)))
        return pd.DataFrame({name: columns[name] for name in names})

    def _gaps_and_lengths(self, order: RowOrder) -> list[np.ndarray]:
        extra = []
        if not self.timeline.regular:
            extra.append(order.gaps(self.timeline))
        if self.entity:
            extra.append(order.lengths.astype(float)[order.entities])
        return extra


def fill_static(codec: Codec, values: ColumnValues | ObservedColumns, order: RowOrder) -> None:
    """Gives each row of an entity the first value that any of them has, in every static column."""
    for index in codec.columns_with("static"):
        values[index] = pd.Series(values[index]).groupby(order.entities).transform("first").to_numpy()


def with_one_time_column(frame: pd.DataFrame, order: RowOrder, timeline: Timeline, name: Any) -> pd.DataFrame:
    axis = timeline.axis
    arranged = frame.drop(columns=[column.name for column in axis.columns]).iloc[order.rows].reset_index(drop=True)
    local = axis.local(axis.moments(frame))[order.rows] if axis.columns else np.zeros(len(frame))
    arranged.insert(0, name, axis.type.local_times(local) if isinstance(axis.type, DateType) else local)
    return arranged
