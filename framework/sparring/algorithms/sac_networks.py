"""What SAC learns besides its policy."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.envs import ActionSpec, BehaviorSpec
from sparring.nn import MLP, Body, HeadShape
from sparring.training import Batch

# The entropy that a branch is held to, as a share of the most that its allowed choices can have.
BRANCH_ENTROPY_SHARE = 0.2


class QNetwork(nn.Module):
    """Each stream's value of an action. Continuous actions are inputs; each branch adds one of its choices' outputs."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, stream_names: Sequence[str]) -> None:
        super().__init__()
        continuous = spec.actions.continuous
        # With memory the action joins after the LSTM, so that trying another one does not rewrite the later rows' past.
        late = bool(continuous and settings.memory)
        self.body = Body(spec.observations, settings, 0 if late else continuous)
        size = self.body.output_size
        self.mixer = None
        if late:
            self.mixer = MLP(size + continuous, 1, settings.hidden_units, settings.activation, settings.initialization)
            size = self.mixer.output_size
        shape = HeadShape(stream_names, size, max(1, spec.actions.choices), self.body.goal_size)
        self.head = settings.value_head.build(shape)

    def forward(self, batch: Batch, continuous: Tensor, chances: Sequence[Tensor]) -> dict[str, Tensor]:
        """Values [rows], expected under `chances`: one [rows, size] for each branch."""
        if self.mixer is None:
            hidden, goal, _ = self.body(batch.obs, batch.memory, continuous)
        else:
            hidden, goal, _ = self.body(batch.obs, batch.memory)
            hidden = self.mixer(torch.cat([hidden, continuous], dim=1))
        values = self.head(hidden, goal)
        if not chances:
            return values
        weights = torch.cat(list(chances), dim=1)
        return {name: (value.reshape(weights.shape) * weights).sum(1) for name, value in values.items()}


class Temperatures(nn.Module):
    """What a unit of entropy is worth in each part of an action: every branch, and then the continuous part."""

    def __init__(self, actions: ActionSpec, initial: float) -> None:
        super().__init__()
        self.actions = actions
        self.targets = [BRANCH_ENTROPY_SHARE * math.log(size) for size in actions.branches]
        self.targets += [-float(actions.continuous)] if actions.continuous else []
        self.logarithms = nn.Parameter(torch.full((len(self.targets),), math.log(initial)))

    def forward(self, entropies: Tensor) -> Tensor:
        """The worth [rows] of `entropies` [rows, parts]. No gradient reaches the temperatures."""
        return entropies @ self.logarithms.detach().exp()

    def loss(self, entropies: Tensor, mask: Tensor | None) -> Tensor:
        """[rows]. Descending it warms each part whose entropy is under its target, and cools the others."""
        targets = entropies.new_tensor(self.targets)
        if mask is not None:  # Asking for entropy where there is no choice would raise a temperature without end.
            targets = targets.repeat(len(mask), 1)
            for index, allowed in enumerate(mask.split(list(self.actions.branches), dim=1)):
                targets[:, index] = BRANCH_ENTROPY_SHARE * allowed.sum(1).log()
        return (entropies.detach() - targets) @ self.logarithms

    def metrics(self) -> dict[str, Tensor]:
        values, branches = self.logarithms.detach().exp(), len(self.actions.branches)
        parts = {"Discrete": values[:branches], "Continuous": values[branches:]}
        return {f"Policy/{kind} Entropy Coeff": part.mean() for kind, part in parts.items() if len(part)}
