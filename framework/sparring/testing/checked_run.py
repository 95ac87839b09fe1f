"""A short run of one trainer, in which every round is held against the contract."""

import math
import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from sparring.envs import Actions, Env, Step
from sparring.errors import SparringError
from sparring.running.session import Session
from sparring.specs import State
from sparring.storage import Checkpoint, read_checkpoint, read_state, write_checkpoint, write_state
from sparring.testing.contracts import ContractError, require
from sparring.training import Collector, Metrics, OnlineTrainer

# A stage lasts this many rounds in which `steps` advances, and for an online trainer this many steps too.
STAGE_ROUNDS = 3
STAGE_STEPS = 128
IDLE_ROUNDS = 10


class CheckedRun:
    """Drives the only trainer of an open session, as a run's loop does."""

    def __init__(self, session: Session) -> None:
        self.session = session
        (self.trainer,) = session.trainers.values()
        if session.collector is not None:
            session.collector.env = cast(Env, _Refereed(session.collector))

    def weights(self) -> dict[str, torch.Tensor]:
        return {
            key: value.clone()
            for key, value in self.trainer.network.state_dict().items()
            if torch.is_tensor(value)
        }

    def run_stage(self) -> None:
        trainer = self.trainer
        advanced = 0
        idle = 0
        goal = trainer.steps + STAGE_STEPS * isinstance(trainer, OnlineTrainer)
        while advanced < STAGE_ROUNDS or trainer.steps < goal:
            before = trainer.steps
            self.run_round()
            require(
                isinstance(trainer.steps, numbers.Integral),
                f"`steps` must be an int, not {trainer.steps!r}.",
            )
            advanced, idle = (advanced + 1, 0) if trainer.steps > before else (advanced, idle + 1)
            require(
                idle < IDLE_ROUNDS and trainer.steps >= before,
                f"`steps` must advance, or no run would end. It is {trainer.steps} after {advanced + idle} rounds.",
            )

    def run_round(self) -> None:
        trainer = self.trainer
        before = self.trainer.steps
        if isinstance(trainer, OnlineTrainer):
            harvest = self.session.collect(trainer.plan())
            trainer.observe(harvest)
            played = (
                len(harvest.rollouts[trainer.name].transitions)
                if trainer.name in harvest.rollouts
                else 0
            )
            require(
                trainer.steps == before + played,
                f"`steps` must advance in observe by the rollout's {played} transitions, not {trainer.steps - before}.",
            )
        check_metrics(trainer.update(), "update")
        check_metrics(trainer.readings(), "readings")

    def save(self, folder: Path) -> tuple[Checkpoint, State]:
        """The trainer's checkpoint and the rest of the run's state, as they come back from files."""
        try:
            write_checkpoint(folder / "trainer", self.session.factory.checkpoint(self.trainer))
        except SparringError as error:
            raise ContractError(f"Its state must be storable. {error}") from error
        write_state(folder / "run", self.session.state_dict(), "run")
        return read_checkpoint(folder / "trainer"), read_state(folder / "run", "run")


def check_metrics(metrics: Metrics, method: str) -> None:
    require(
        isinstance(metrics, Mapping),
        f"{method} must return a dict of metrics, if only an empty one.",
    )
    for tag, value in metrics.items():
        number = value.item() if torch.is_tensor(value) and value.numel() == 1 else value
        require(
            isinstance(tag, str) and isinstance(number, numbers.Real) and math.isfinite(number),
            f"Each metric must be one finite number under a text tag, and {method} gave {tag!r}: {value!r}.",
        )


class _Refereed:
    """A collector's env, which looks at each action before it is taken."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._env = collector.env

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._env, attribute)

    def step(self, actions: Mapping[str, Actions]) -> Step:
        for name, agents in self._collector.step.deciding.items():
            spec = self._env.specs[name].actions
            continuous = actions[name].continuous
            discrete = actions[name].discrete
            wanted = (len(agents), spec.continuous), (len(agents), len(spec.branches))
            found = continuous.shape, discrete.shape
            require(
                found == wanted,
                f"Continuous and discrete actions must have the shapes {wanted}, not {found}.",
            )
            require(np.isfinite(continuous).all(), "Continuous actions must be finite.")
            require(
                ((discrete >= 0) & (discrete < spec.branches)).all(),
                "Actions must be legal: a choice is unknown.",
            )
            if agents.mask is not None:
                allowed = np.take_along_axis(
                    agents.mask, discrete + np.cumsum([0, *spec.branches])[:-1], axis=1
                )
                require(
                    allowed.all(), "Actions must be legal: it took a choice that the mask forbids."
                )
        return self._env.step(actions)
