"""The migration from format 1, which version 0.1 wrote.

It spells out what that version's code took for granted, and imports none of today's, so that no later default
changes it.
"""

from typing import Any

from sgm_jax.storage.format1.records import migrate_record
from sgm_jax.storage.format1.weights import migrate_weights

_KINDS = {"FastTableModel": "fast table", "STaSyModel": "stasy", "FastSeriesModel": "fast series", "TSGMModel": "tsgm"}


def migrate(document: dict[str, Any], weights: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    kind = _KINDS[document["class"]]
    record = migrate_record(kind, document["model"])
    return {"format": 2, "kind": kind, "model": record}, migrate_weights(kind, record["config"], weights)
