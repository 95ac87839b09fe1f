"""What SAC learns besides its policy."""

import math
from collections.abc import Sequence

import attrs
import torch
from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.envs import ActionSpec, BehaviorSpec
from sparring.nn import MLP, Body, HeadShape
from sparring.training import Batch

# The entropy that a branch is held to, as a share of the most that its allowed choices can have.
BRANCH_ENTROPY_SHARE = 0.2


class TwinLayer(nn.Module):
    """Two dense layers with weights of their own, computed as one batched product."""

    def __init__(self, input_size: int, settings: NetworkSettings) -> None:
        super().__init__()
        twins = [
            MLP(input_size, 1, settings.hidden_units, settings.activation, settings.initialization)
            for _ in range(2)
        ]
        self.weight = nn.Parameter(
            torch.stack([twin.get_parameter("0.weight").T for twin in twins])
        )
        self.bias = nn.Parameter(torch.zeros(2, 1, settings.hidden_units))
        self.activation = twins[0][1]

    def forward(self, inputs: Tensor) -> Tensor:
        """[2, rows, input_size] gives [2, rows, hidden_units]."""
        return self.activation(torch.baddbmm(self.bias, inputs, self.weight))


class TwinCritics(nn.Module):
    """Two estimates of each stream's Q-value, over one body that never sees the action.

    Continuous actions are inputs to the twins' own layers. Each branch adds one of its choices' outputs.
    """

    def __init__(
        self, spec: BehaviorSpec, settings: NetworkSettings, stream_names: Sequence[str]
    ) -> None:
        super().__init__()
        # Memory and goal conditioning come after the dense layers, so with them those are shared, and the twins get
        # one more. Otherwise only the encoders are shared.
        has_goal = settings.goal_conditioning_type == "hyper" and any(
            part.goal for part in spec.observations
        )
        shares_layers = bool(settings.memory) or has_goal
        self.body = Body(
            spec.observations, settings if shares_layers else attrs.evolve(settings, num_layers=0)
        )
        sizes = [self.body.output_size + spec.actions.continuous]
        sizes += [settings.hidden_units] * (1 if shares_layers else settings.num_layers)
        self.layers = nn.Sequential(*(TwinLayer(size, settings) for size in sizes[:-1]))
        shape = HeadShape(
            stream_names, sizes[-1], max(1, spec.actions.choices), self.body.goal_size
        )
        self.heads = nn.ModuleList(settings.value_head.build(shape) for _ in range(2))

    def forward(
        self, batch: Batch, continuous: Tensor, chances: Sequence[Tensor]
    ) -> list[dict[str, Tensor]]:
        """Each twin's values [rows], expected under `chances`: one [rows, size] for each branch."""
        shared, goal, _ = self.body(batch.obs, batch.memory)
        hidden = self.layers(torch.cat([shared, continuous], dim=1).expand(2, -1, -1))
        twins = [head(own, goal) for head, own in zip(self.heads, hidden.unbind(), strict=True)]
        if not chances:
            return twins
        weights = torch.cat(list(chances), dim=1)
        return [
            {name: (q.reshape(weights.shape) * weights).sum(1) for name, q in twin.items()}
            for twin in twins
        ]


class Temperatures(nn.Module):
    """What a unit of entropy is worth in each part of an action: every branch, and then the continuous part."""

    targets: Tensor

    def __init__(self, actions: ActionSpec, initial: float) -> None:
        super().__init__()
        self.actions = actions
        targets = [BRANCH_ENTROPY_SHARE * math.log(size) for size in actions.branches]
        targets += [-float(actions.continuous)] if actions.continuous else []
        self.register_buffer("targets", torch.tensor(targets), persistent=False)
        self.logarithms = nn.Parameter(torch.full((len(targets),), math.log(initial)))

    def forward(self, entropies: Tensor) -> Tensor:
        """The worth [rows] of `entropies` [rows, parts]. No gradient reaches the temperatures."""
        return entropies @ self.logarithms.detach().exp()

    def loss(self, entropies: Tensor, mask: Tensor | None) -> Tensor:
        """[rows]. Descending it warms each part whose entropy is under its target, and cools the others."""
        targets = self.targets
        if (
            mask is not None
        ):  # Asking for entropy where there is no choice would raise a temperature without end.
            targets = targets.repeat(len(mask), 1)
            for index, allowed in enumerate(mask.split(list(self.actions.branches), dim=1)):
                targets[:, index] = BRANCH_ENTROPY_SHARE * allowed.sum(1).log()
        return (entropies.detach() - targets) @ self.logarithms

    def metrics(self) -> dict[str, Tensor]:
        values = self.logarithms.detach().exp()
        branches = len(self.actions.branches)
        parts = {"Discrete": values[:branches], "Continuous": values[branches:]}
        return {
            f"Policy/{kind} Entropy Coeff": part.mean() for kind, part in parts.items() if len(part)
        }
