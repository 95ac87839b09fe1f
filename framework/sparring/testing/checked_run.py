"""A short run of one trainer, in which every round is held against the trainer's contract."""

import math
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from sparring.envs import Actions, Agents, Env, Step
from sparring.errors import SparringError
from sparring.running.session import Session
from sparring.specs import ActionSpec, State
from sparring.storage import Checkpoint, read_checkpoint, read_state, write_checkpoint, write_state
from sparring.testing.contracts import ContractError, require
from sparring.training import Collector, Metrics, OnlineTrainer

STAGE_ROUNDS = 3  # A stage lasts at least this many rounds in which `steps` advances.
STAGE_STEPS = 128  # For an online trainer, it also lasts at least this many steps.
IDLE_ROUNDS = 10  # After this many rounds in a row without a step, a trainer counts as stuck.


class CheckedRun:
    """Drives the only trainer of an open session, as a run's loop does."""

    def __init__(self, session: Session) -> None:
        self.session = session
        (self.trainer,) = session.trainers.values()
        if session.collector is not None:
            session.collector.env = cast(Env, _ActionCheckingEnv(session.collector))

    def weights(self) -> dict[str, torch.Tensor]:
        """Copy the tensors of the trainer's network."""
        state = self.trainer.network.state_dict()
        return {key: value.clone() for key, value in state.items() if torch.is_tensor(value)}

    def run_stage(self) -> None:
        """Run enough rounds for the trainer to learn something."""
        trainer = self.trainer
        last_step = trainer.steps
        if isinstance(trainer, OnlineTrainer):
            last_step += STAGE_STEPS

        advancing_rounds = 0
        idle_rounds = 0
        while advancing_rounds < STAGE_ROUNDS or trainer.steps < last_step:
            before = trainer.steps
            self.run_round()
            require(
                isinstance(trainer.steps, numbers.Integral),
                f"`steps` must be an int, not {trainer.steps!r}.",
            )

            if trainer.steps > before:
                advancing_rounds += 1
                idle_rounds = 0
            else:
                idle_rounds += 1
            require(
                idle_rounds < IDLE_ROUNDS and trainer.steps >= before,
                "`steps` must advance, or no run would end. "
                f"It is {trainer.steps} after {advancing_rounds + idle_rounds} rounds.",
            )

    def run_round(self) -> None:
        """Collect experience if the trainer plays, and update once."""
        if isinstance(self.trainer, OnlineTrainer):
            self._collect(self.trainer)
        check_metrics(self.trainer.update(), "update")
        check_metrics(self.trainer.readings(), "readings")

    def save(self, folder: Path) -> tuple[Checkpoint, State]:
        """Write the trainer's checkpoint and the rest of the run's state, and read both back."""
        try:
            write_checkpoint(folder / "trainer", self.session.factory.checkpoint(self.trainer))
        except SparringError as error:
            raise ContractError(f"Its state must be storable. {error}") from error
        write_state(folder / "run", self.session.state_dict(), "run")
        return read_checkpoint(folder / "trainer"), read_state(folder / "run", "run")

    def _collect(self, trainer: OnlineTrainer) -> None:
        before = trainer.steps
        harvest = self.session.collect(trainer.plan())
        trainer.observe(harvest)

        rollout = harvest.rollouts.get(trainer.name)
        played = 0 if rollout is None else len(rollout.transitions)
        advanced = trainer.steps - before
        require(
            advanced == played,
            f"`steps` must advance in observe by the rollout's {played} transitions, "
            f"not {advanced}.",
        )


def check_metrics(metrics: Metrics, method: str) -> None:
    """Require that what the trainer's `method` returned can be logged."""
    require(
        isinstance(metrics, Mapping),
        f"{method} must return a dict of metrics, if only an empty one.",
    )
    for tag, value in metrics.items():
        require(
            isinstance(tag, str) and _is_finite_number(value),
            "Each metric must be one finite number under a text tag, "
            f"and {method} gave {tag!r}: {value!r}.",
        )


def _is_finite_number(value: Any) -> bool:
    if torch.is_tensor(value) and value.numel() == 1:
        value = value.item()
    return isinstance(value, numbers.Real) and math.isfinite(value)


class _ActionCheckingEnv:
    """Stands in for a collector's env, and checks all actions before they are taken."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._env = collector.env

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._env, attribute)

    def step(self, actions: Mapping[str, Actions]) -> Step:
        for name, agents in self._collector.step.deciding.items():
            _check_actions(actions[name], agents, self._env.specs[name].actions)
        return self._env.step(actions)


def _check_actions(actions: Actions, agents: Agents, spec: ActionSpec) -> None:
    wanted = ((len(agents), spec.continuous), (len(agents), len(spec.branches)))
    found = (actions.continuous.shape, actions.discrete.shape)
    require(
        found == wanted,
        f"Continuous and discrete actions must have the shapes {wanted}, not {found}.",
    )
    require(np.isfinite(actions.continuous).all(), "Continuous actions must be finite.")

    in_range = (actions.discrete >= 0) & (actions.discrete < spec.branches)
    require(in_range.all(), "Actions must be legal: a choice is unknown.")
    if agents.mask is not None:
        # The mask holds the choices of all branches side by side.
        branch_starts = np.cumsum([0, *spec.branches])[:-1]
        allowed = np.take_along_axis(agents.mask, actions.discrete + branch_starts, axis=1)
        require(allowed.all(), "Actions must be legal: it took a choice that the mask forbids.")
