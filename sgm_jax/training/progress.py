"""Progress on standard error: a bar in a terminal or a notebook, and plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from sgm_jax.training.loop import Monitor, Progress

SECONDS_BETWEEN_LINES = 10


@dataclass
class _Pace:
    """Time left is measured from a stage's first report, which comes after compiling and resuming."""

    firsts: dict[str, tuple[float, float]] = field(default_factory=dict)

    def describe(self, progress: Progress) -> str:
        now = time.monotonic()
        then, done_then = self.firsts.setdefault(progress.stage, (now, progress.done))
        parts = [] if progress.loss is None else [f"loss {progress.loss:.4g}"]
        if done_then < progress.done < 1:
            left = (now - then) * (1 - progress.done) / (progress.done - done_then)
            parts.append(f"{timedelta(seconds=round(left))} left")
        return "  ".join(parts)


@contextmanager
def showing_progress(monitor: Monitor, wanted: bool = True) -> Iterator[Monitor]:
    if not wanted:
        yield monitor
        return
    pace, console = _Pace(), Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        printed: dict[str, float] = {}

        def print_line(progress: Progress) -> None:
            detail, now = pace.describe(progress), time.monotonic()
            if progress.done == 1 or now - printed.get(progress.stage, -float("inf")) >= SECONDS_BETWEEN_LINES:
                printed[progress.stage] = now
                console.out(f"{progress.stage} {progress.done:.0%}  {detail}".rstrip(), highlight=False)

        yield replace(monitor, report=print_line)
        return

    columns = "{task.description:<14}", bars.BarColumn(), bars.TaskProgressColumn(), "{task.fields[detail]}"
    with bars.Progress(*columns, console=console, refresh_per_second=4) as display:
        tasks: dict[str, bars.TaskID] = {}

        def move_bar(progress: Progress) -> None:
            if progress.stage not in tasks:
                tasks[progress.stage] = display.add_task(progress.stage, total=1, detail="")
            display.update(tasks[progress.stage], completed=progress.done, detail=pace.describe(progress))

        yield replace(monitor, report=move_bar)
