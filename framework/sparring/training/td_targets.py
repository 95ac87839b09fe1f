"""Temporal-difference targets over one step or several, for batches of a replay."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.fastpath import fed
from sparring.training.batch import Batch
from sparring.training.rewards.signals import RewardSignals, normalizes_returns

# Takes a batch, and gives its values `[rows]` by the name of each signal.
ValueFunction = Callable[[Batch], Mapping[str, Tensor]]


def td_targets(
    batch: Batch, values: ValueFunction, signals: RewardSignals, n_step: int
) -> dict[str, Tensor]:
    """Each signal's discounted rewards of up to `n_step` steps, plus the value that follows."""
    if batch.table.ndim == 2:
        return _sequence_targets(batch, values, signals, n_step)

    # Walk forward. A row stays where it is once its episode, or the replay, has no further step.
    steps = [batch]
    for _ in range(n_step - 1):
        rows = fed(functools.partial(_next_transitions, steps[-1]))
        steps.append(Batch(batch.rollout, rows, batch.device))
    last = steps.pop()
    next_values = values(last.next)
    targets = _one_step_targets(last, _scaled_rewards(last, signals), next_values, signals)

    # Walk back, and put each earlier step's reward in front.
    for step in reversed(steps):
        moved_on = torch.from_numpy(fed(functools.partial(_has_next_transition, step)))
        rewards = _scaled_rewards(step, signals)
        for name, signal in signals.items():
            longer = rewards[name] + signal.gamma * targets[name]
            targets[name] = torch.where(moved_on.to(batch.device), longer, targets[name])
    return targets


def _sequence_targets(
    batch: Batch, values: ValueFunction, signals: RewardSignals, n_step: int
) -> dict[str, Tensor]:
    """With memory, values exist only along the sequences, so a sum stops at its sequence's end."""
    # A target network must see the same history as its source. So each sequence is extended by one
    # row, and the value of its first row is then dropped.
    table = np.column_stack([batch.table[:, 0], batch.next.table])
    extended = values(Batch(batch.rollout, table, batch.device))
    next_values = {
        name: value.reshape(table.shape)[:, 1:].flatten() for name, value in extended.items()
    }
    rewards = _scaled_rewards(batch, signals)
    targets = _one_step_targets(batch, rewards, next_values, signals)
    if n_step == 1:
        return targets

    continues = np.zeros(batch.table.shape, bool)
    continues[:, :-1] = batch.table[:, 1:] >= 0
    has_next = torch.from_numpy(continues.flatten()).to(batch.device)
    for name, signal in signals.items():
        for _ in range(n_step - 1):
            longer = rewards[name] + signal.gamma * targets[name].roll(-1)
            targets[name] = torch.where(has_next, longer, targets[name])
    return targets


def _one_step_targets(
    batch: Batch,
    rewards: Mapping[str, Tensor],
    next_values: Mapping[str, Tensor],
    signals: RewardSignals,
) -> dict[str, Tensor]:
    terminated = batch.take(batch.rollout.terminated)
    targets = {}
    for name, signal in signals.items():
        next_value = next_values[name]
        if signal.episodic:
            next_value = next_value.masked_fill(terminated, 0)
        targets[name] = rewards[name] + signal.gamma * next_value
    return targets


def _scaled_rewards(batch: Batch, signals: RewardSignals) -> dict[str, Tensor]:
    rewards = signals.rewards(batch)
    if not normalizes_returns(signals):
        return rewards
    scale = batch.feed(lambda: signals.return_scale)  # It changes in every round.
    return {name: reward / scale for name, reward in rewards.items()}


def _has_next_transition(batch: Batch) -> np.ndarray:
    successor = batch.rollout.next
    return successor[successor[batch.rows]] >= 0


def _next_transitions(batch: Batch) -> np.ndarray:
    return np.where(_has_next_transition(batch), batch.rollout.next[batch.rows], batch.rows)
