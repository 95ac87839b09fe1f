"""A network that learns the average of all the policies that a run has played with."""

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.plugin import AveragedMMDSettings
from sparring.algorithms.reservoir import Reservoir
from sparring.algorithms.soap import Soap
from sparring.envs import Actions
from sparring.nn import Policy
from sparring.specs import State
from sparring.training import Batch, TrainerContext

RECENCY = 1.5  # The policy of step t counts in the average as t to this power.


class AveragePolicy:
    """Teaches `policy` the probabilities that were played, from a reservoir of decisions.

    A policy leaves more decisions where it steers play more often. So it counts for more there,
    which is just how the strategies of a game of several moves must be mixed.

    Args:
        policy: The network to teach.
        context: Its trainer's.
    """

    def __init__(self, policy: Policy, context: TrainerContext) -> None:
        hyper: AveragedMMDSettings = context.settings.hyperparameters
        memory = context.settings.network_settings.memory
        self._policy = policy
        self._device = context.device
        self._length = memory.sequence_length if memory else 1  # The rows of an entry.
        self._batch_entries = max(1, hyper.average_batch_size // self._length)
        self._reservoir = Reservoir(max(1, hyper.reservoir_size // self._length), RECENCY)
        self._optimizer = Soap(policy.parameters(), momentum=0.9)

    def remember(self, batch: Batch, probabilities: Tensor, rng: np.random.Generator) -> None:
        """Offer the reservoir a batch, and the `probabilities` `[rows, choices]` of its play."""
        sequences = batch.table.reshape(len(batch.table), -1)  # [entries, rows of each]
        chosen = self._reservoir.admitted(len(sequences), rng)
        rollout = batch.rollout
        rows = sequences[chosen]

        # Padding has no probabilities, and so teaches nothing.
        targets = probabilities.detach().cpu().numpy() * batch.is_transition[:, None]
        targets = targets.reshape(*sequences.shape, -1)[chosen]
        columns = {f"obs {index}": part[rows] for index, part in enumerate(rollout.obs)}
        columns["targets"] = targets
        columns["forbidden"] = np.zeros(targets.shape, bool)
        if rollout.mask is not None:
            columns["forbidden"] = ~rollout.mask[rows]

        entries = {name: _padded(column, self._length) for name, column in columns.items()}
        entries["memory"] = rollout.memory[rows[:, 0], self._policy.memory_size :]
        self._reservoir.add(entries, rng)

    def learn(self, learning_rate: float, rng: np.random.Generator) -> Tensor:
        """Take one gradient step, and return its cross-entropy."""
        entries = self._reservoir.sample(self._batch_entries, rng)
        columns = {name: torch.from_numpy(part).to(self._device) for name, part in entries.items()}
        memory = columns.pop("memory")
        rows = {name: column.flatten(0, 1) for name, column in columns.items()}
        obs = [rows[f"obs {index}"] for index in range(len(self._policy.spec.observations))]

        actions, _ = self._policy(obs, ~rows["forbidden"], memory if memory.numel() else None)
        log_probs = torch.cat(actions.branches, dim=-1)
        loss = -(rows["targets"] * log_probs).sum() / rows["targets"].sum()
        self._optimizer.step(loss, learning_rate)
        return loss.detach()

    def state_dict(self) -> State:
        """The reservoir and the optimizer. The weights are the trainer's to save."""
        return {"reservoir": self._reservoir.state_dict(), "soap": self._optimizer.state_dict()}

    def load_state_dict(self, state: State) -> None:
        """Go on from what `state_dict` gave."""
        self._reservoir.load_state_dict(state["reservoir"])
        self._optimizer.load_state_dict(state["soap"])


class Shadowed:
    """An actor that plays as `player`, while `shadow` follows the game to keep its own memory.

    The two memories are recorded side by side, the player's first.
    """

    def __init__(self, player: Policy, shadow: Policy) -> None:
        self.memory_size = player.memory_size + shadow.memory_size
        self._player = player
        self._shadow = shadow

    def act(
        self,
        obs: tuple[np.ndarray, ...],
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """Return the player's actions and log-probabilities, and both next memories."""
        own, shadows = np.hsplit(memory, 2)
        actions, log_prob, own = self._player.act(obs, mask, own, rng)
        _, _, shadows = self._shadow.act(obs, mask, shadows, rng)
        return actions, log_prob, np.hstack([own, shadows])


def _padded(column: np.ndarray, length: int) -> np.ndarray:
    """`[entries, rows, ...]` as `[entries, length, ...]`, with zeros at the end."""
    padded = np.zeros((len(column), length, *column.shape[2:]), column.dtype)
    padded[:, : column.shape[1]] = column
    return padded
