"""Trains a trainer type for a few rounds on the toys, again, and again from a checkpoint."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

from sparring.config import RunConfig, load_config
from sparring.discovery import discover
from sparring.errors import TrainerConfigError
from sparring.registry import Registry
from sparring.running.hardware import borrowed_torch
from sparring.running.session import Session
from sparring.specs import State
from sparring.storage import Checkpoint
from sparring.testing.checked_run import CheckedRun, check_metrics
from sparring.testing.contracts import ContractError, require
from sparring.training import OnlineTrainer, Trainer, restore_policy

NAME = "checked"
SEED = 1
ACTION_TOYS = {
    "discrete": "Discrete",
    "branches": "Branches",
    "continuous": "Continuous",
    "hybrid": "Hybrid",
}
# For an online trainer that has keys of these names, so that it learns within a few hundred steps.
SMALL = {
    "batch_size": 32,
    "buffer_size": 64,
    "num_epoch": 1,
    "buffer_init_steps": 0,
    "steps_per_update": 32,
    "save_replay_buffer": True,
}


class _Refused(Exception):
    """The trainer said by TrainerConfigError that this kind of env is not for it."""


def check_trainer(
    trainer_type: str,
    settings: Mapping[str, Any] | None = None,
    *,
    registry: Registry | None = None,
) -> list[str]:
    """Raise ContractError at the first contract that the trainer type breaks, or return the cases that it passed.

    `settings` is a behavior's entry, as in YAML. An online trainer meets the cases discrete, branches, continuous,
    hybrid, memory and teams, any of which its constructor may refuse by TrainerConfigError, and then self_play.
    A trainer that needs no environment meets the case dataset.
    """
    registry = registry or discover()
    component = registry.get("trainer", trainer_type)
    target = component.load()
    online = getattr(component.settings, "needs_environment", True)
    require(
        isinstance(target, type) and issubclass(target, OnlineTrainer if online else Trainer),
        f"The target of the trainer {trainer_type!r} must extend OnlineTrainer, or else extend Trainer and have "
        "settings with `needs_environment: ClassVar[bool] = False`.",
    )
    entry: dict[str, Any] = {"trainer_type": trainer_type, "max_steps": 100_000}
    if online:
        entry["hyperparameters"] = {
            key: SMALL[key] for key in attrs.fields_dict(component.settings) if key in SMALL
        }
        entry["network_settings"] = {"hidden_units": 16, "normalize": True}
    passed = []
    refusals = []

    def attempt(case: str, environment: Mapping[str, Any] | None, **further: Any) -> None:
        data: dict[str, Any] = {
            "environment": environment,
            "behaviors": {NAME: entry},
            "stats_writers": [],
        }
        layers = [{f"behaviors.{NAME}": part} for part in (further, settings) if part]
        config = load_config(
            data, registry, [*layers, {"env_settings.seed": SEED, "torch_settings.device": "cpu"}]
        )
        try:
            with tempfile.TemporaryDirectory(prefix="sparring-check-") as folder:
                _check_case(config, registry, Path(folder))
            passed.append(case)
        except _Refused as refusal:
            refusals.append(str(refusal))
        except Exception as error:
            fault = (
                error
                if isinstance(error, ContractError)
                else f"It raised {type(error).__name__}: {error}"
            )
            raise ContractError(
                f"The trainer {trainer_type!r}, in the case {case}: {fault}"
            ) from error

    if online:
        for actions, toy in ACTION_TOYS.items():
            attempt(actions, _toy("gymnasium", toy))
    else:
        attempt("dataset", None)
    require(
        passed,
        f"The trainer {trainer_type!r} refused every case: {' '.join(dict.fromkeys(refusals))}",
    )
    if online:
        memory = {"memory": {"memory_size": 8, "sequence_length": 3}}
        attempt("memory", _toy("gymnasium", ACTION_TOYS[passed[0]]), network_settings=memory)
        attempt("teams", _toy("pettingzoo", "Teams"))
        league = {"save_steps": 64, "swap_steps": 64, "window": 2, "measure_games": 0}
        attempt("self_play", _toy("pettingzoo", "Duel", actions=passed[0]), self_play=league)
        require(
            "self_play" in passed,
            f"The trainer {trainer_type!r} must work under GhostTrainer: {refusals[-1:]}",
        )
    return passed


def _toy(kind: str, name: str, **args: Any) -> dict[str, Any]:
    return {"type": kind, "id": f"sparring.testing:{name}", "copies": 8, "args": args}


def _check_case(config: RunConfig, registry: Registry, folder: Path) -> None:
    with _trial(config, registry, folder / "first") as first:
        initial = first.weights()
        first.run_stage()
        saved = first.save(folder)
        halfway = first.weights()
        first.run_stage()
        final = first.weights()
        steps = first.trainer.steps
        checkpoint, _ = first.save(folder)
        _check_learned(first.trainer, checkpoint, initial, final)
        if isinstance(first.trainer, OnlineTrainer):
            _check_rebuilt(first, checkpoint, registry)
        elif type(first.trainer).evaluate is not Trainer.evaluate:
            check_metrics(first.trainer.evaluate(), "evaluate")
            _require_equal(final, first.weights(), "evaluate must not change the network.")

    with _trial(config, registry, folder / "again") as again:
        again.run_stage()
        advice = "Draw only from self.rng or torch's own generator."
        _require_equal(
            halfway, again.weights(), f"The same seed must give the same weights. {advice}"
        )

    with _trial(config, registry, folder / "first", saved) as resumed:
        resumed.run_stage()
        contract = "A resumed run must go on exactly. Name all that an update depends on in `checkpointed`."
        require(
            resumed.trainer.steps == steps,
            f"{contract} It came to step {resumed.trainer.steps}, not {steps}.",
        )
        _require_equal(final, resumed.weights(), contract)


@contextlib.contextmanager
def _trial(
    config: RunConfig, registry: Registry, path: Path, saved: tuple[Checkpoint, State] | None = None
) -> Iterator[CheckedRun]:
    checkpoints, shared = ({}, None) if saved is None else ({NAME: saved[0]}, saved[1])
    with (
        borrowed_torch(SEED),
        contextlib.closing(Session(config, registry, path, checkpoints)) as session,
    ):
        try:
            session.open(shared)
        except TrainerConfigError as error:
            if saved is None:
                raise _Refused(str(error)) from error
            raise
        yield CheckedRun(session)


def _check_learned(
    trainer: Trainer,
    checkpoint: Checkpoint,
    initial: Mapping[str, Tensor],
    final: Mapping[str, Tensor],
) -> None:
    online = isinstance(trainer, OnlineTrainer)
    require(
        checkpoint.policy_prefix is not None or not online,
        "`policy` must be a part of `network`, to be saved.",
    )
    keys = [
        key
        for key, _ in trainer.network.named_parameters()
        if key.startswith(checkpoint.policy_prefix or "")
    ]
    require(
        any(not torch.equal(initial[key], final[key]) for key in keys),
        f"The weights of `{'policy' if online else 'network'}` must change, and in {trainer.steps} steps none did. "
        "If it starts to learn later than that, pass settings that make it start sooner.",
    )


def _check_rebuilt(trial: CheckedRun, checkpoint: Checkpoint, registry: Registry) -> None:
    contract = "make_policy must rebuild the policy, as load_agent and export rely on it."
    try:
        rebuilt = restore_policy(checkpoint, registry)
    except Exception as error:
        raise ContractError(f"{contract} {type(error).__name__}: {error}") from error
    assert isinstance(trial.trainer, OnlineTrainer) and trial.session.collector is not None
    agents = trial.session.collector.step.deciding[NAME]
    memory = np.zeros((len(agents), rebuilt.memory_size), np.float32)
    own, its = (
        attrs.astuple(
            policy.greedy().act(agents.obs, agents.mask, memory, np.random.default_rng(0))[0]
        )
        for policy in (trial.trainer.policy, rebuilt)
    )
    require(
        all(map(np.array_equal, own, its)),
        f"{contract} With the same weights, it takes other actions.",
    )


def _require_equal(one: Mapping[str, Tensor], other: Mapping[str, Tensor], contract: str) -> None:
    for key, tensor in one.items():
        require(torch.equal(tensor, other[key]), f"{contract} The first to differ is {key}.")
