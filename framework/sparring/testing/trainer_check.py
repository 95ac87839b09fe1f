"""Trains a trainer type briefly on the toys: once, again from the same seed, and resumed."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

from sparring.config import OfflineSettings, RunConfig, load_config
from sparring.config.parsing.nodes import ClassName
from sparring.config.parsing.sections import ConfigStructurer
from sparring.discovery import discover
from sparring.envs import Agents
from sparring.errors import TrainerConfigError
from sparring.nn import Policy
from sparring.registry import Registry
from sparring.running.hardware import borrowed_torch
from sparring.running.session import Session
from sparring.specs import State
from sparring.storage import Checkpoint, save_demonstration
from sparring.testing.checked_run import CheckedRun, check_metrics
from sparring.testing.contracts import ContractError, describe_fault, require
from sparring.tools.record import record_random_play
from sparring.training import OnlineTrainer, Trainer, restore_policy

BEHAVIOR = "checked"
SEED = 1
# The toy for each type of action.
ACTION_TOYS = {
    "discrete": "Discrete",
    "branches": "Branches",
    "continuous": "Continuous",
    "hybrid": "Hybrid",
}
# An online trainer gets those of these keys that it has, so that it learns in a few hundred steps.
SMALL = {
    "batch_size": 32,
    "buffer_size": 64,
    "num_epoch": 1,
    "buffer_init_steps": 0,
    "steps_per_update": 32,
    "save_replay_buffer": True,
    "simulations": 4,
    "workers": 1,
}
WITH_MEMORY = {"memory": {"memory_size": 8, "sequence_length": 3}}
RECORDED_EPISODES = 32


def check_trainer(
    trainer_type: str | type,
    settings: Mapping[str, Any] | None = None,
    *,
    registry: Registry | None = None,
) -> list[str]:
    """Train a trainer type for a few rounds, and check that it keeps a trainer's contract.

    `steps` must advance, the weights must change, metrics must be finite and actions legal. One
    seed must give one result, a resumed run must go on exactly, and `make_policy` must rebuild the
    policy. How well the trainer learns is not judged.

    An online trainer meets the cases `discrete`, `branches`, `continuous`, `hybrid`, `memory` and
    `teams`, and then `self_play`. Its constructor may refuse any but the last by raising
    `TrainerConfigError`, as long as it takes one of the first four. If it refuses all four, as it
    does with the `hindsight` replay, it meets `discrete_goals`, `continuous_goals` and `memory`
    instead. If it refuses those too, as a search does, it meets `game` and `self_play` in a plain
    class. An offline trainer meets the first four, on recorded random play. Any other trainer
    that needs no environment meets the one case `dataset`.

    To check a replay, name it in the `settings` of an off-policy trainer:
    `check_trainer("sac", {"hyperparameters": {"replay": "mine"}})`.

    Args:
        trainer_type: The name under which the trainer type is registered, or its class.
        settings: A behavior's entry, as in YAML. It overrides the small sizes that the check sets.
        registry: Where to find the type. By default, among the installed components.

    Returns:
        The names of the cases that the trainer passed, which are all that it did not refuse.

    Raises:
        ContractError: The trainer breaks a contract or raises an error. The message names the
            first fault, and the case in which it showed.
        TrainerConfigError: There is no such trainer type, or `settings` are not valid for it.
    """
    registry = registry or discover()
    component = ConfigStructurer(registry).look_up("trainer", ClassName.of(trainer_type))
    trainer_type = component.name
    target = component.load()
    online = getattr(component.settings, "needs_environment", True)
    base = OnlineTrainer if online else Trainer
    require(
        isinstance(target, type) and issubclass(target, base),
        f"The target of the trainer {trainer_type!r} must extend OnlineTrainer, or else extend "
        "Trainer and have settings with `needs_environment: ClassVar[bool] = False`.",
    )

    entry: dict[str, Any] = {"trainer_type": trainer_type, "max_steps": 100_000}
    offline = issubclass(component.settings, OfflineSettings)
    if online or offline:
        keys = attrs.fields_dict(component.settings)
        entry["hyperparameters"] = {key: SMALL[key] for key in keys if key in SMALL}
        entry["network_settings"] = {"hidden_units": 16, "normalize": True}

    cases = _CaseRunner(trainer_type, entry, settings, registry)
    if online:
        _run_online_cases(cases)
    elif offline:
        _run_offline_cases(cases)
    else:
        cases.run("dataset", environment=None)
        cases.require_one_passed()
    return cases.passed


class _CaseRefusedError(Exception):
    """The trainer said by TrainerConfigError that this kind of env is not for it."""


@attrs.define
class _CaseRunner:
    """Checks one trainer type case by case, and keeps the outcomes.

    Attributes:
        trainer_type: The type's name.
        entry: The behavior's entry that all cases start from.
        settings: The caller's keys, which override those of the entry and of a case.
        registry: Where to find the type.
        passed: The names of the cases that it passed.
        refusals: Its messages for the cases that it refused.
    """

    trainer_type: str
    entry: Mapping[str, Any]
    settings: Mapping[str, Any] | None
    registry: Registry
    passed: list[str] = attrs.Factory(list)
    refusals: list[str] = attrs.Factory(list)

    def run(self, case: str, environment: Mapping[str, Any] | None, **behavior_keys: Any) -> None:
        config = self._config(environment, behavior_keys)
        try:
            with tempfile.TemporaryDirectory(prefix="sparring-check-") as folder:
                _check_case(config, self.registry, Path(folder))
        except _CaseRefusedError as refusal:
            self.refusals.append(str(refusal))
        except Exception as error:
            raise ContractError(
                f"The trainer {self.trainer_type!r}, in the case {case}: {describe_fault(error)}"
            ) from error
        else:
            self.passed.append(case)

    def require_one_passed(self) -> None:
        reasons = " ".join(dict.fromkeys(self.refusals))  # Each of them once.
        require(self.passed, f"The trainer {self.trainer_type!r} refused every case: {reasons}")

    def _config(
        self, environment: Mapping[str, Any] | None, behavior_keys: Mapping[str, Any]
    ) -> RunConfig:
        source: dict[str, Any] = {
            "environment": environment,
            "behaviors": {BEHAVIOR: self.entry},
            "stats_writers": [],
        }
        overrides: list[dict[str, Any]] = []
        for keys in (behavior_keys, self.settings):
            if keys:
                overrides.append({f"behaviors.{BEHAVIOR}": keys})
        overrides.append({"env_settings.seed": SEED, "torch_settings.device": "cpu"})
        return load_config(source, self.registry, overrides)


def _run_online_cases(cases: _CaseRunner) -> None:
    for actions, toy in ACTION_TOYS.items():
        cases.run(actions, _toy("gymnasium", toy))
    if not cases.passed:
        _run_goal_cases(cases)
        if not cases.passed:
            _run_game_cases(cases)
        return
    accepted_actions = cases.passed[0]

    accepted_toy = _toy("gymnasium", ACTION_TOYS[accepted_actions])
    cases.run("memory", accepted_toy, network_settings=WITH_MEMORY)
    cases.run("teams", _toy("pettingzoo", "Teams"))
    _run_self_play_case(cases, _toy("pettingzoo", "Duel", actions=accepted_actions))


def _run_self_play_case(cases: _CaseRunner, environment: Mapping[str, Any]) -> None:
    self_play = {"save_steps": 64, "swap_steps": 64, "window": 2, "measure_games": 0}
    cases.run("self_play", environment, self_play=self_play)
    require(
        "self_play" in cases.passed,
        f"The trainer {cases.trainer_type!r} must work under GhostTrainer: {cases.refusals[-1:]}",
    )


def _run_goal_cases(cases: _CaseRunner) -> None:
    toys = {}
    for actions in ("discrete", "continuous"):
        case = f"{actions}_goals"
        toys[case] = _toy("gymnasium", "Target", dimensions=2, actions=actions, length=5)
        cases.run(case, toys[case])
    if cases.passed:
        cases.run("memory", toys[cases.passed[0]], network_settings=WITH_MEMORY)


def _run_game_cases(cases: _CaseRunner) -> None:
    cases.run("game", _toy("game", "Sticks", players=3))
    cases.require_one_passed()
    _run_self_play_case(cases, _toy("game", "Sticks"))


def _run_offline_cases(cases: _CaseRunner) -> None:
    with tempfile.TemporaryDirectory(prefix="sparring-check-") as folder:
        for actions, toy in ACTION_TOYS.items():
            environment = _toy("gymnasium", toy)
            path = Path(folder) / f"{actions}.safetensors"
            episodes = record_random_play(environment, cases.registry, RECORDED_EPISODES)
            save_demonstration(path, episodes)
            cases.run(actions, environment, hyperparameters={"dataset": path})
    cases.require_one_passed()


def _toy(env_type: str, name: str, **args: Any) -> dict[str, Any]:
    """A config's `environment` section for one of the toys."""
    return {"type": env_type, "id": f"sparring.testing:{name}", "copies": 8, "args": args}


def _check_case(config: RunConfig, registry: Registry, folder: Path) -> None:
    """Train for two stages. Then repeat the first from the seed, and the second from a save."""
    with _open_run(config, registry, folder / "first") as first:
        initial = first.weights()
        first.run_stage()
        halfway_save = first.save(folder)
        halfway = first.weights()

        first.run_stage()
        final = first.weights()
        final_steps = first.trainer.steps
        checkpoint, _ = first.save(folder)

        _check_learned(first.trainer, checkpoint, initial, final)
        if isinstance(first.trainer, OnlineTrainer):
            _check_rebuilt_policy(first, checkpoint, registry)
        elif type(first.trainer).evaluate is not Trainer.evaluate:
            check_metrics(first.trainer.evaluate(), "evaluate")
            _require_equal(final, first.weights(), "evaluate must not change the network.")

    with _open_run(config, registry, folder / "again") as again:
        again.run_stage()
        contract = (
            "The same seed must give the same weights. "
            "Draw only from self.rng or torch's own generator."
        )
        _require_equal(halfway, again.weights(), contract)

    with _open_run(config, registry, folder / "first", halfway_save) as resumed:
        resumed.run_stage()
        contract = (
            "A resumed run must go on exactly. "
            "Name all that an update depends on in `checkpointed`."
        )
        steps = resumed.trainer.steps
        require(steps == final_steps, f"{contract} It came to step {steps}, not {final_steps}.")
        _require_equal(final, resumed.weights(), contract)


@contextlib.contextmanager
def _open_run(
    config: RunConfig, registry: Registry, path: Path, saved: tuple[Checkpoint, State] | None = None
) -> Iterator[CheckedRun]:
    """Start a run, or resume one from what `CheckedRun.save` returned."""
    checkpoints = {}
    run_state = None
    if saved is not None:
        checkpoint, run_state = saved
        checkpoints[BEHAVIOR] = checkpoint

    with (
        borrowed_torch(SEED),
        contextlib.closing(Session(config, registry, path, checkpoints)) as session,
    ):
        try:
            session.open(run_state)
        except TrainerConfigError as error:
            if saved is None:
                raise _CaseRefusedError(str(error)) from error
            raise
        yield CheckedRun(session)


def _check_learned(
    trainer: Trainer,
    checkpoint: Checkpoint,
    initial: Mapping[str, Tensor],
    final: Mapping[str, Tensor],
) -> None:
    online = isinstance(trainer, OnlineTrainer)
    if online:
        require(
            checkpoint.policy_prefix is not None,
            "`policy` must be a part of `network`, to be saved.",
        )

    prefix = checkpoint.policy_prefix or ""
    keys = [key for key, _ in trainer.network.named_parameters() if key.startswith(prefix)]
    changed = any(not torch.equal(initial[key], final[key]) for key in keys)
    part = "policy" if online else "network"
    require(
        changed,
        f"The weights of `{part}` must change, and in {trainer.steps} steps none did. "
        "If it starts to learn later than that, pass settings that make it start sooner.",
    )


def _check_rebuilt_policy(run: CheckedRun, checkpoint: Checkpoint, registry: Registry) -> None:
    contract = "make_policy must rebuild the policy, as load_agent and export rely on it."
    try:
        rebuilt = restore_policy(checkpoint, registry)
    except Exception as error:
        raise ContractError(f"{contract} {type(error).__name__}: {error}") from error

    assert isinstance(run.trainer, OnlineTrainer)
    assert run.session.collector is not None
    agents = run.session.collector.step.deciding[BEHAVIOR]
    memory = np.zeros((len(agents), rebuilt.memory_size), np.float32)
    expected = _greedy_actions(run.trainer.policy, agents, memory)
    found = _greedy_actions(rebuilt, agents, memory)
    require(
        all(map(np.array_equal, expected, found)),
        f"{contract} With the same weights, it takes other actions.",
    )


def _greedy_actions(policy: Policy, agents: Agents, memory: np.ndarray) -> tuple[np.ndarray, ...]:
    """The continuous and the discrete actions that `policy` likes best."""
    rng = np.random.default_rng(0)
    actions = policy.greedy().act(agents.obs, agents.mask, memory, rng)[0]
    return actions.continuous, actions.discrete


def _require_equal(one: Mapping[str, Tensor], other: Mapping[str, Tensor], contract: str) -> None:
    for key, tensor in one.items():
        require(torch.equal(tensor, other[key]), f"{contract} The first to differ is {key}.")
