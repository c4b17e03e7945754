"""How far a run has got, by steps or by the clock, and when it turns from searching to cooling down."""

import math
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Phase:
    """A run has one, and a second if it cools down from its best state. Each goes on to the schedule's end."""

    first_step: int
    steps: int
    done_before: float = 0.0
    seconds_before: float = 0.0
    cooldown: bool = False

    @property
    def last_step(self) -> int:
        return self.first_step + self.steps

    @property
    def done_per_step(self) -> float:
        return (1 - self.done_before) / self.steps

    def done_at(self, step: int, seconds: float, limit: float | None) -> float:
        """By the steps or the seconds, whichever are running out sooner."""
        allowed = (limit or math.inf) - self.seconds_before
        by_time = (seconds - self.seconds_before) / allowed if allowed > 0 else 1
        by_steps = (step - self.first_step) / self.steps
        left_of_phase = max(0.0, 1 - max(by_steps, by_time))
        return 1 - (1 - self.done_before) * left_of_phase


@dataclass(frozen=True)
class Best:
    held_out_loss: float
    step: int
    done: float


@dataclass
class Run:
    """All that a checkpoint keeps beside the state."""

    phase: Phase
    step: int = 0
    seconds: float = 0.0
    done: float = 0.0
    best: Best | None = None
    validations_since_best: int = 0
    log: list[dict[str, float]] = field(default_factory=list)

    def advance_to(self, step: int, seconds: float, limit: float | None) -> None:
        if not self.log:
            # The first call went on compiling, which counts against the limit but not towards the schedule.
            self.phase = replace(self.phase, seconds_before=seconds)
        self.step, self.seconds = step, seconds
        self.done = self.phase.done_at(step, seconds, limit)

    def improves(self, held_out_loss: float) -> bool:
        """Notes a validation."""
        if self.best and held_out_loss >= self.best.held_out_loss:
            self.validations_since_best += 1
            return False
        self.best, self.validations_since_best = Best(held_out_loss, self.step, self.done), 0
        return True

    def cool_down(self, share: float) -> None:
        """Takes the schedule up again at the best state, for this share of all the steps that then count."""
        assert self.best
        steps = round(self.best.step * share / (1 - share))
        if steps == 0:
            self.done = 1.0
        else:
            self.done = min(self.best.done, 1 - share)
            self.phase = Phase(self.step, steps, self.done, self.seconds, cooldown=True)
