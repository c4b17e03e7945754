"""Who hears of a run's progress, and where its checkpoints go."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from annotated_types import Ge
from pydantic import AllowInfNan

from sgm_jax.runtime.settings import Checked

Limit = Annotated[float, Ge(0), AllowInfNan()]


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float
    """From 0 to 1."""
    loss: float | None = None


@dataclass(frozen=True)
class Monitor(Checked):
    """Where a run keeps its checkpoints and logs, and whom it tells of its progress. By default, nowhere and nobody."""

    folder: Path | None = None
    report: Callable[[Progress], None] = lambda progress: None
    checkpoint_seconds: Limit = 30.0

    def within(self, start: float, stop: float) -> "Monitor":
        """For the part of a longer job that lies between these shares of it."""

        def report(part: Progress) -> None:
            self.report(replace(part, done=start + (stop - start) * part.done))

        return replace(self, report=report)
