"""The networks that judge a search's leaves."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from sparring.config import NetworkSettings
from sparring.errors import TrainerConfigError
from sparring.games.simulator import Simulator, play_out
from sparring.nn import ActionDistribution, Critic, HeadShape, Policy
from sparring.nn.policy import to_array
from sparring.specs import BehaviorSpec, Observations

_VALUE_GAIN = 0.1  # Small, so that a new network has no opinion for a search to follow.
# Random play that shows what returns a critic's game has: at a time, and in all.
SAMPLED_GAMES = 16
SAMPLED_MOVES = 1000


class Evaluator(Protocol):
    """Whatever tells a search which moves are promising, and who is ahead."""

    def judge(self, obs: Observations, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return log-probabilities `[rows, actions]`, and values as `ValuedPolicy` orders them."""

    def return_bounds(self) -> tuple[float, float]:
        """The lowest and the highest return that are known. They must differ."""


class ValuedPolicy(Policy):
    """A policy that also estimates each player's return, from the same features.

    Values are ordered from the mover: the first is the mover's own, the second is that of the
    player with the next number, and so on around the table.

    Args:
        spec: What the players see and do. It must have `players`.
        settings: The behavior's `network_settings`. Its `value_head` chooses the further head.

    Attributes:
        value_head: The module from features to values, before they are squashed.
        return_range: `[2]`. The lowest and the highest return, between which all values lie. It is
            `[-1, 1]` until `see_returns` is called.

    Raises:
        TrainerConfigError: The game cannot be searched, or the network has memory.
    """

    return_range: Tensor
    has_seen_returns: Tensor

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings) -> None:
        super().__init__(spec, settings)
        if spec.players is None:
            raise TrainerConfigError("A network for search needs a game that has a simulator.")
        if self.memory_size:
            raise TrainerConfigError(
                "network_settings.memory: a search judges each position by itself. Remove the key, "
                "and show in the observation whatever matters of the past."
            )
        body = self.body
        shape = HeadShape(["value"], body.output_size, spec.players, body.goal_size, _VALUE_GAIN)
        self.value_head = settings.value_head.build(shape)
        self.register_buffer("return_range", torch.tensor([-1.0, 1.0]))
        self.register_buffer("has_seen_returns", torch.tensor(False))

    def with_values(
        self, obs: Sequence[Tensor], mask: Tensor | None
    ) -> tuple[ActionDistribution, Tensor]:
        """Compute both outputs for some rows, with gradients.

        Args:
            obs: One tensor `[rows, *shape]` for each observation.
            mask: bool `[rows, actions]`, True where a move is legal.

        Returns:
            The distribution over moves, and the values `[rows, players]` in the game's own units.
        """
        distribution, features = self(obs, mask)
        outputs = self.value_head(features.hidden, features.goal)["value"]
        shares = (2 * outputs.reshape(outputs.shape[0], -1)).sigmoid()  # tanh, moved to [0, 1].
        return distribution, torch.lerp(self.return_range[0], self.return_range[1], shares)

    def judge(self, obs: Observations, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Do the same for a search, from arrays and without gradients.

        Args:
            obs: One array `[rows, *shape]` for each observation.
            mask: bool `[rows, actions]`, True where a move is legal.

        Returns:
            The log-probabilities `[rows, actions]`, and the values `[rows, players]`.
        """
        device = self.return_range.device
        with torch.inference_mode():
            distribution, values = self.with_values(*_as_tensors(obs, mask, device))
        return to_array(distribution.branches[0]), to_array(values)

    def return_bounds(self) -> tuple[float, float]:
        """Read `return_range`.

        Returns:
            The lowest and the highest return.
        """
        low, high = self.return_range.tolist()
        return low, high

    def see_returns(self, returns: np.ndarray) -> None:
        """Widen `return_range` to hold the results of some games.

        Args:
            returns: An array of any shape. Nothing changes until two different ones are seen.
        """
        known = self.return_range.tolist() if self.has_seen_returns else []
        values = np.append(returns, known)
        if len(values) and values.min() < values.max():
            self.return_range.copy_(torch.tensor([values.min(), values.max()]))
            self.has_seen_returns.fill_(True)


class CriticEvaluator:
    """Lets a policy and a critic that were trained without search guide one.

    Such a critic knows only the mover's return. Rivals are taken to share equally what is left of
    the usual sum, and partners to get the same. Call `sample_returns` first.
    """

    def __init__(
        self, policy: Policy, critic: Critic, scale: float, players: int, are_rivals: bool
    ) -> None:
        self._policy = policy
        self._critic = critic
        self._scale = scale  # From the critic's units to the game's.
        self._players = players
        self._are_rivals = are_rivals and players > 1
        self._total = 0.0
        self._results: set[float] = set()
        self._sampled_moves = 0

    def sample_returns(
        self, simulator: Simulator, states: Sequence[Any], rng: np.random.Generator
    ) -> None:
        """Learn what returns the game has from random play, unless enough of that was seen."""
        if self._sampled_moves >= SAMPLED_MOVES:
            return
        played = play_out(simulator, list(states) * math.ceil(SAMPLED_GAMES / len(states)), rng)
        self._sampled_moves += played.moves
        if len(played.returns):
            self._total = float(played.returns.sum(1).mean())
            self._results.update(played.returns.ravel().tolist())

    def return_bounds(self) -> tuple[float, float]:
        if len(self._results) < 2:
            middle = self._total / self._players
            return middle - 1, middle + 1
        low = min(self._results)
        high = max(self._results)
        # Where returns are scores, good play gets higher ones than random play has shown.
        return low, high if self._is_won_or_lost else high + (high - low)

    @property
    def _is_won_or_lost(self) -> bool:
        return self._are_rivals and 2 <= len(self._results) <= 3

    def judge(self, obs: Observations, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tensors, allowed = _as_tensors(obs, mask, torch.device("cpu"))
        with torch.inference_mode():
            distribution, features = self._policy(tensors, allowed)
            own = self._scale * self._critic(tensors, None, features)["extrinsic"].numpy()
        values = np.repeat(own[:, None], self._players, axis=1)
        if self._are_rivals:
            values[:, 1:] = (self._total - values[:, 1:]) / (self._players - 1)
        if self._is_won_or_lost:  # No guess may look better than a certain win.
            values = values.clip(*self.return_bounds())
        return distribution.branches[0].numpy(), values


def _as_tensors(
    obs: Observations, mask: np.ndarray, device: torch.device
) -> tuple[list[Tensor], Tensor]:
    return [torch.from_numpy(part).to(device) for part in obs], torch.from_numpy(mask).to(device)
