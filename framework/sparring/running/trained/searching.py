"""Letting a stored network search at play time."""

import contextlib
from pathlib import Path
from typing import Any

import attrs

from sparring.envs import EnvContext
from sparring.envs.simulators import simulator_for
from sparring.envs.spaces.native import game_of
from sparring.errors import InputError
from sparring.games.simulator import SEVERAL_BEHAVIORS, unsearchable_error
from sparring.nn import Critic, Policy
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.running.trained.loading import rebuild_trainer, stored_config
from sparring.search.evaluators import CriticEvaluator, Evaluator, ValuedPolicy
from sparring.search.player import Budget, SearchPlayer
from sparring.storage import Checkpoint


@attrs.frozen
class Origin:
    """Where a policy came from, for the parts of its run that only a search needs.

    Attributes:
        source: The run's folder, or the checkpoint file.
        saved: The checkpoint in it.
        registry: The installed components.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.
    """

    source: str | Path
    saved: Checkpoint
    registry: Registry
    trust_checkpoint: bool = False


def search_player(policy: Policy, origin: Origin, budget: Budget) -> SearchPlayer:
    """A player that searches with the policy of `origin`.

    Raises:
        InputError: The game cannot be searched, or the run has learned no values.
    """

    def open_run_env() -> contextlib.closing[Any]:
        config = stored_config(origin.source, origin.registry, origin.trust_checkpoint)
        return contextlib.closing(open_env(EnvContext(config=config, copies=1), origin.registry))

    simulator = simulator_for(policy.spec, open_run_env)
    # An older spec never has `players`, so the config must say whether there are several behaviors.
    environment = origin.saved.environment
    corrections = environment.get("agents", {}) if isinstance(environment, dict) else {}
    if policy.spec.players is None and any(each["behavior"] for each in corrections.values()):
        raise unsearchable_error("This game", SEVERAL_BEHAVIORS)
    evaluator = policy if isinstance(policy, ValuedPolicy) else _critic_evaluator(policy, origin)
    player = SearchPlayer(evaluator, simulator, budget)
    player.deterministic = policy.deterministic
    return player


def _critic_evaluator(policy: Policy, origin: Origin) -> Evaluator:
    saved = origin.saved
    if policy.memory_size:
        raise InputError(f"{saved.name} has memory, so it cannot judge the positions of a search.")
    trainer: Any = rebuild_trainer(origin.source, saved, origin.registry, "cpu", False)
    settings = trainer.settings
    trainer = getattr(trainer, "trainer", trainer)  # The one inside a `GhostTrainer`.

    critic = getattr(trainer, "critic", None)
    if not isinstance(critic, Critic) or "extrinsic" not in settings.reward_signals:
        raise InputError(
            f"A search needs the value of a position, which this {settings.trainer_type} run has "
            "not learned. It works with alphazero, and with ppo, mmd and a2c."
        )
    # The critic's own policy is taken, since the two may share a body.
    strength = settings.reward_signals["extrinsic"].settings.strength
    scale = trainer.signals.return_scale / (strength or 1)
    players = policy.spec.players or (game_of(policy.spec) or {})["players"]
    are_rivals = settings.self_play is not None
    return CriticEvaluator(trainer.policy.eval(), critic.eval(), scale, players, are_rivals)
