"""The two choices that depend on the machine: the workers, and how long the run is."""

import math

from sparring.cores import usable_cores
from sparring.running.starter.survey import Survey
from sparring.specs import BehaviorSpec

BUDGETS = (1_000_000, 500_000, 250_000)  # Steps. The largest that fits the time is taken.
WANTED_SECONDS = 180  # This leaves room, within five minutes, for a machine that is busy or slow.

# What learning costs on one core of a server from about 2020.
OVERHEAD_SECONDS = 20e-6  # For each step.
OPERATIONS_PER_SECOND = 40e9
OPERATIONS_PER_WEIGHT = 6  # For each row: a multiplication and an addition, in three products.

SLOW_STEP_SECONDS = 150e-6  # Below this, talking to a worker costs about what it saves.
MOST_WORKERS = 8


def worker_count(survey: Survey, copies: int) -> int:
    """How many processes should step the env. With 0 the trainer steps it."""
    count = min(usable_cores(), copies, MOST_WORKERS)
    return count if count > 1 and survey.step_seconds > SLOW_STEP_SECONDS else 0


def learning_seconds(spec: BehaviorSpec, width: int, epochs: int) -> float:
    """About what one step costs to learn from, for a policy and a critic of two dense layers."""
    inputs = sum(math.prod(part.shape) for part in spec.observations)
    weights = 2 * (inputs * width + width * width)
    return OVERHEAD_SECONDS + weights * epochs * OPERATIONS_PER_WEIGHT / OPERATIONS_PER_SECOND


def affordable_steps(step_seconds: float) -> int:
    """The largest budget that fits the wanted time, or the smallest if none does."""
    fitting = [steps for steps in BUDGETS if steps * step_seconds <= WANTED_SECONDS]
    return max(fitting, default=min(BUDGETS))
