"""Letting a stored network search at play time."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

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


class StoredCritic(NamedTuple):
    """A critic that was trained beside a policy."""

    policy: Policy
    critic: Critic
    scale: float  # From its units to the game's.
    has_rivals: bool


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


def has_values(policy: Policy, origin: Origin) -> bool:
    """Whether the run has learned what a position is worth, from the position alone."""
    return isinstance(policy, ValuedPolicy) or stored_critic(policy, origin) is not None


def stored_critic(policy: Policy, origin: Origin) -> StoredCritic | None:
    """The run's critic of the env's own rewards, if it has one without memory."""
    if policy.memory_size:
        return None
    trainer: Any = rebuild_trainer(origin.source, origin.saved, origin.registry, "cpu", False)
    settings = trainer.settings
    trainer = getattr(trainer, "trainer", trainer)  # The one inside a `GhostTrainer`.

    critic = getattr(trainer, "critic", None)
    if not isinstance(critic, Critic) or "extrinsic" not in settings.reward_signals:
        return None
    strength = settings.reward_signals["extrinsic"].settings.strength
    scale = trainer.signals.return_scale / (strength or 1)
    scale *= getattr(settings.hyperparameters, "payoff_scale", 1)
    # The critic's own policy is taken, since the two may share a body.
    return StoredCritic(trainer.policy.eval(), critic.eval(), scale, settings.self_play is not None)


def no_values_error(needed_by: str, policy: Policy, saved: Checkpoint) -> InputError:
    """The error for a run for which `has_values` is false."""
    if policy.memory_size:
        return InputError(
            f"{needed_by} needs the value of a position. {saved.name} has memory, so it cannot "
            "judge a position by itself."
        )
    return InputError(
        f"{needed_by} needs the value of a position, which this {saved.settings['trainer_type']} "
        "run has not learned. It works with alphazero, and with ppo, mmd, averaged_mmd and a2c."
    )


def _critic_evaluator(policy: Policy, origin: Origin) -> Evaluator:
    found = stored_critic(policy, origin)
    if found is None:
        raise no_values_error("A search", policy, origin.saved)
    players = policy.spec.players or (game_of(policy.spec) or {})["players"]
    return CriticEvaluator(found.policy, found.critic, found.scale, players, found.has_rivals)
