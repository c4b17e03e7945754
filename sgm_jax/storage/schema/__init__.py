"""The saved-model format: every record that `model.json` may hold. docs/format.md describes it.

No record has a default, and an unknown key is refused. The classes in memory are built from records by name, and a
model must match its records to be saved. So renaming a field fails at once, and can't change old models quietly.
A change to a released format needs a new number, and a migration from the last.
"""

from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from sgm_jax.storage.schema.models import FastSeriesModel, FastTableModel, STaSyModel, TSGMModel

FORMAT = 2
RECORDS: dict[str, type] = {
    "fast table": FastTableModel,
    "stasy": STaSyModel,
    "fast series": FastSeriesModel,
    "tsgm": TSGMModel,
}
"""By the model's kind."""


def check_record(kind: str, record: Any) -> None:
    """Raises pydantic's ValidationError, whose locations start with a 0."""
    _adapter(kind).validate_python([record])


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    # In a list, since pydantic takes no config for a bare TypedDict.
    records: Any = list[RECORDS[kind]]  # type: ignore[valid-type]
    return TypeAdapter(records, config=ConfigDict(extra="forbid"))
