"""Progress on standard error: a bar in a terminal or a notebook, and plain lines elsewhere."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from rich import progress as bars
from rich.console import Console

from sgm_jax.training.monitor import Monitor, Progress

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
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield replace(monitor, report=_spaced(partial(_print_line, console, _Pace()), SECONDS_BETWEEN_LINES))
        return
    columns = "{task.description:<14}", bars.BarColumn(), bars.TaskProgressColumn(), "{task.fields[detail]}"
    board = bars.Progress(*columns, console=console, refresh_per_second=4)
    move = partial(_move_bar, board, {}, _Pace())
    if not console.is_jupyter:
        with board:
            yield replace(monitor, report=move)
        return
    from IPython.display import display  # rich's own live display would need ipywidgets

    cell = display(board.make_tasks_table([]), display_id=True)

    def redraw(progress: Progress) -> None:
        move(progress)
        cell.update(board.make_tasks_table(board.tasks))

    yield replace(monitor, report=_spaced(redraw, 0.5))


def _spaced(report: Callable[[Progress], None], seconds: float) -> Callable[[Progress], None]:
    """Passes on each stage's first and last reports, and those between at this interval."""
    passed: dict[str, float] = {}

    def spaced(progress: Progress) -> None:
        if progress.done == 1 or time.monotonic() - passed.get(progress.stage, -math.inf) >= seconds:
            passed[progress.stage] = time.monotonic()
            report(progress)

    return spaced


def _print_line(console: Console, pace: _Pace, progress: Progress) -> None:
    console.out(f"{progress.stage} {progress.done:.0%}  {pace.describe(progress)}".rstrip(), highlight=False)


def _move_bar(board: bars.Progress, tasks: dict[str, bars.TaskID], pace: _Pace, progress: Progress) -> None:
    if progress.stage not in tasks:
        tasks[progress.stage] = board.add_task(progress.stage, total=1, detail="")
    board.update(tasks[progress.stage], completed=progress.done, detail=pace.describe(progress))
