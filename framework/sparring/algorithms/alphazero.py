"""AlphaZero (Silver et al., 2018), with the search of Danihelka et al. (2022).

A search that the network guides plays better than the network does alone. So the agent plays
itself with search, and the network learns to predict what the search chose and how the games went.
"""

import contextlib
import functools
import logging
from typing import Any

import attrs
import numpy as np
import torch

from sparring.algorithms.alphazero_targets import lambda_returns, turned_at_random
from sparring.algorithms.plugin import FINAL_LEARNING_RATE, AlphaZeroSettings
from sparring.config import TrainerSettings
from sparring.envs import TERMINATED, BehaviorSpec
from sparring.errors import TrainerConfigError
from sparring.experience import Replay
from sparring.games import Simulator
from sparring.nn import update_normalizers
from sparring.search import GumbelSearch, ValuedPolicy
from sparring.training import (
    Harvest,
    Metrics,
    OnlineTrainer,
    Optimizer,
    Plan,
    TrainerContext,
    averaged,
    scheduled,
)

BATCHES_PER_ROUND = 4  # A round of play brings this many times `batch_size` new positions.
MAX_GRAD_NORM = 5.0
PATIENCE = 50_000  # Moves without a result to learn from, after which the user is told.


class AlphaZeroTrainer(OnlineTrainer):
    """Plays with search, keeps the newest positions, and fits the network to what was found.

    Args:
        context: The behavior's spec and settings. Its env must offer a simulator.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        replay: The newest positions, with the search's findings as columns.
        optimizer: Adam, for the one network.

    Raises:
        TrainerConfigError: The game cannot be searched, or a setting has no meaning here.
    """

    checkpointed = ("optimizer", "replay")
    info_fields = ("returns",)
    policy: ValuedPolicy

    def __init__(self, context: TrainerContext) -> None:
        if context.spec is not None and context.spec.players is None:
            _open_simulator(context)  # This says why there is none.
        _refuse_unused_settings(context)
        super().__init__(context)
        self.hyper: AlphaZeroSettings = self.settings.hyperparameters
        self.replay = Replay(self.hyper.buffer_size)
        self.optimizer = Optimizer(self.network.parameters(), MAX_GRAD_NORM)
        self._search: GumbelSearch | None = None
        self._new_positions = 0

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> ValuedPolicy:
        return ValuedPolicy(spec, settings.network_settings)

    @functools.cached_property
    def simulator(self) -> Simulator:
        """The game's rules. They are not loaded until the trainer plays."""
        return _open_simulator(self.context)

    def training_actor(self) -> GumbelSearch:
        if self._search is None:
            hyper = self.hyper
            self._search = GumbelSearch(
                self.policy, self.simulator, hyper.simulations, hyper.workers
            )
        return self._search

    def plan(self) -> Plan:
        rows = BATCHES_PER_ROUND * self.hyper.batch_size
        return self.solo_plan(min(rows, max(1, self.settings.max_steps - self.steps)))

    def observe(self, harvest: Harvest) -> None:
        rollout = harvest.rollouts.get(self.name)
        self._new_positions = 0 if rollout is None else len(rollout.transitions)
        if rollout is None:
            return
        self.steps += self._new_positions
        self.replay.add(rollout)
        update_normalizers(self.network, [part[rollout.transitions] for part in rollout.obs])
        has_ended = rollout.status == TERMINATED
        if has_ended.any():
            self.policy.see_returns(rollout.columns["info/returns"][has_ended])

        is_overdue = self.steps - self._new_positions < PATIENCE <= self.steps
        if is_overdue and not self.policy.has_seen_returns:
            logging.getLogger("sparring").warning(
                "%s has learned nothing in %s moves, since no game has ended or all ended alike. "
                "Try fewer copies or a smaller game, or let the returns tell draws apart.",
                self.name,
                f"{self.steps:,}",
            )

    def update(self) -> Metrics:
        """Learn from the replay, for as many gradient steps as the new positions pay for.

        Returns:
            Statistics by TensorBoard tag. There are none until games have ended with a winner,
                since a search has nothing to go by before that.
        """
        if not (self._new_positions and self.replay.transitions and self.policy.has_seen_returns):
            return {}
        hyper = self.hyper
        progress = (self.steps - self._new_positions) / self.settings.max_steps
        learning_rate = scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, FINAL_LEARNING_RATE, progress
        )
        count = max(1, round(hyper.reuse * self._new_positions / hyper.batch_size))
        losses = averaged([self._gradient_step(learning_rate) for _ in range(count)])
        return {**losses, "Policy/Learning Rate": learning_rate}

    def run_ended(self) -> None:
        if self._search is not None:
            self._search.close()

    def _gradient_step(self, learning_rate: float) -> dict[str, torch.Tensor]:
        hyper = self.hyper
        rows = self.replay.sample(hyper.batch_size, self.rng)
        symmetries = self.simulator.symmetries if hyper.symmetries else ()
        obs, mask, search_policy = turned_at_random(self.replay.rollout, rows, symmetries, self.rng)
        returns = lambda_returns(self.replay.rollout, rows, hyper.lambd)  # [rows, players]

        inputs = [self._tensor(part) for part in obs]
        distribution, values = self.policy.with_values(inputs, self._tensor(mask))
        policy_loss = -(self._tensor(search_policy) * distribution.branches[0]).sum(1).mean()
        low, high = self.policy.return_range
        value_loss = (2 * (values - self._tensor(returns)) / (high - low)).square().mean()

        gradient_norm = self.optimizer.step(
            policy_loss + hyper.value_coef * value_loss, learning_rate
        )
        with torch.no_grad():
            for weights in self.network.parameters():
                weights.mul_(1 - hyper.weight_decay * learning_rate)
            return {
                "Losses/Policy Loss": policy_loss,
                "Losses/Value Loss": value_loss,
                "Losses/Gradient Norm": gradient_norm,
                "Policy/Entropy": distribution.entropy().mean(),
            }

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


def _open_simulator(context: TrainerContext) -> Simulator:
    where = f"behaviors.{context.behavior}.trainer_type: alphazero"
    env: Any = context.make_env(1)
    with contextlib.closing(env):
        if not hasattr(env, "simulator"):
            raise TrainerConfigError(
                f"{where} must copy positions, which this environment cannot do safely. Write the "
                "rules as a plain class: `sparring new-game NAME` starts one. Or use ppo."
            )
        try:
            return env.simulator()
        except TrainerConfigError as error:
            raise TrainerConfigError(f"{where}: {error} Use ppo or mmd.") from error


def _refuse_unused_settings(context: TrainerContext) -> None:
    settings = context.settings
    where = f"behaviors.{context.behavior}"
    signal = settings.reward_signals.get("extrinsic")
    if signal is None or len(settings.reward_signals) > 1:
        raise TrainerConfigError(
            f"{where}.reward_signals: alphazero learns only from the game's result. Remove the key."
        )
    fields = attrs.fields(type(signal.settings))
    changed = {
        "reward_signals.extrinsic.gamma": signal.settings.gamma not in (1, fields.gamma.default),
        "reward_signals.extrinsic.strength": signal.settings.strength != 1,
        "time_horizon": settings.time_horizon != attrs.fields(TrainerSettings).time_horizon.default,
        "network_settings.critic_layers": settings.network_settings.critic_layers is not None,
    }
    for key, is_changed in changed.items():
        if is_changed:
            raise TrainerConfigError(
                f"{where}.{key}: has no effect with alphazero, whose one network learns the game's "
                "result as it is. Remove the key."
            )
