"""What SAC learns besides its policy: two critics, and the temperatures."""

import math
from collections.abc import Sequence

import attrs
import torch
from torch import Tensor, nn

from sparring.algorithms.critic_widths import critic_widths
from sparring.config import NetworkSettings
from sparring.envs import ActionSpec, BehaviorSpec
from sparring.nn import MLP, Body, HeadShape, MixedPrecision
from sparring.training import Batch

# The entropy that a branch is held to, as a share of the most that its allowed choices can have.
BRANCH_ENTROPY_SHARE = 0.2
NORM_EPSILON = 1e-5  # That of torch's LayerNorm.


class TwinNorm(nn.Module):
    """Layer normalisation, with a gain and a bias for each critic.

    Args:
        width: The width of each critic's layer.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2, 1, width))
        self.bias = nn.Parameter(torch.zeros(2, 1, width))

    def forward(self, inputs: Tensor) -> Tensor:
        """Normalise each row of `[2, rows, width]`."""
        # torch's own kernel takes only one gain, and without any its gradient cannot be replayed.
        centred = inputs - inputs.mean(-1, keepdim=True)
        variance = centred.square().mean(-1, keepdim=True)
        standardized = centred * (variance + NORM_EPSILON).rsqrt()
        return torch.addcmul(self.bias, standardized, self.weight)


class TwinLayer(nn.Module):
    """One dense layer of each critic. The two have their own weights, but run as one product.

    Args:
        input_size: The width of each critic's input.
        width: The width of each critic's output.
        settings: They give the layer's activation and initialization, and `layer_norm`.
    """

    def __init__(self, input_size: int, width: int, settings: NetworkSettings) -> None:
        super().__init__()
        # Two ordinary layers are built, and their first weights and activation are taken over.
        first = MLP(input_size, 1, width, settings.activation, settings.initialization)
        second = MLP(input_size, 1, width, settings.activation, settings.initialization)
        weights = [layer.get_parameter("0.weight").T for layer in (first, second)]
        self.weight = nn.Parameter(torch.stack(weights))
        self.bias = nn.Parameter(torch.zeros(2, 1, width))
        self.norm = TwinNorm(width) if settings.layer_norm else nn.Identity()
        self.activation = first[1]

    def forward(self, inputs: Tensor) -> Tensor:
        """Map `[2, rows, input_size]` to `[2, rows, width]`."""
        outputs = torch.baddbmm(self.bias, inputs, self.weight)
        return self.activation(self.norm(outputs))


class TwinCritics(nn.Module):
    """Two estimates of each reward signal's Q-value, over one body that never sees the action.

    Continuous actions are inputs to the critics' own layers. Discrete actions select outputs: a
    critic has one output for every choice, and the Q-value is the sum of one from each branch.

    Args:
        spec: What the behavior's agents see and do.
        settings: The behavior's `network_settings`.
        stream_names: The names of the reward signals.
        gain: What the first weights of a head are multiplied by.

    Attributes:
        body: The part that the critics share.
        layers: The dense layers that each has for itself.
        heads: One value head for each critic.
    """

    def __init__(
        self,
        spec: BehaviorSpec,
        settings: NetworkSettings,
        stream_names: Sequence[str],
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        # In a body, memory and goal conditioning come after the dense layers. With either, the
        # critics share those layers and get one more each. Otherwise they share only the encoders.
        has_goal = any(part.goal for part in spec.observations)
        is_goal_conditioned = has_goal and settings.goal_conditioning_type == "hyper"
        widths = critic_widths(settings)
        if settings.memory or is_goal_conditioned:
            shared_widths = widths
            own_widths = widths[-1:] or (settings.hidden_units,)
        else:
            shared_widths = ()
            own_widths = widths
        self.body = Body(spec.observations, attrs.evolve(settings, hidden_layers=shared_widths))

        self.precision = MixedPrecision()
        self.layers = nn.Sequential()
        size = self.body.output_size + spec.actions.continuous
        for width in own_widths:
            self.layers.append(TwinLayer(size, width, settings))
            size = width

        outputs = max(1, spec.actions.choices)
        head_shape = HeadShape(stream_names, size, outputs, self.body.goal_size, gain)
        self.heads = nn.ModuleList(settings.value_head.build(head_shape) for _ in range(2))

    def forward(
        self, batch: Batch, continuous: Tensor, probs: Sequence[Tensor]
    ) -> list[dict[str, Tensor]]:
        """Estimate the Q-values of some actions.

        Args:
            batch: The rows whose observations and memory are used.
            continuous: `[rows, continuous]`. The continuous actions.
            probs: One tensor `[rows, size]` for each branch, with the probability of each choice.
                The Q-values are expectations under these.

        Returns:
            For each of the two critics, its Q-values `[rows]` by the name of each reward signal.
        """
        features = self.body(batch.obs, batch.memory)
        inputs = torch.cat([features.hidden, continuous], dim=1)
        hidden = self.precision(self.layers, inputs.expand(2, -1, -1))
        outputs = []
        for head, own_hidden in zip(self.heads, hidden.unbind(), strict=True):
            outputs.append(head(own_hidden, features.goal))
        if not probs:
            return outputs

        all_probs = torch.cat(list(probs), dim=1)  # [rows, choices]
        return [_expectation(q_values, all_probs) for q_values in outputs]


def _expectation(q_values: dict[str, Tensor], probs: Tensor) -> dict[str, Tensor]:
    """Weigh each choice's Q-value by its probability `[rows, choices]`, and sum to `[rows]`."""
    return {name: (q.reshape(probs.shape) * probs).sum(1) for name, q in q_values.items()}


class Temperatures(nn.Module):
    """What a unit of entropy is worth, for each part of an action.

    The parts are the discrete branches, followed by the continuous actions as one.

    Args:
        actions: The behavior's action spec.
        initial: The first value of every temperature.
        continuous_target: The target of the continuous part. None is minus the number of actions.

    Attributes:
        targets: `[parts]`. The entropy that each part is held to, where all choices are allowed.
        logarithms: `[parts]`. What is learned, so that the temperatures stay positive.
    """

    targets: Tensor

    def __init__(
        self, actions: ActionSpec, initial: float, continuous_target: float | None = None
    ) -> None:
        super().__init__()
        self.actions = actions
        targets = [BRANCH_ENTROPY_SHARE * math.log(size) for size in actions.branches]
        if continuous_target is None:
            continuous_target = -float(actions.continuous)
        if actions.continuous:
            targets.append(continuous_target)
        self.register_buffer("targets", torch.tensor(targets), persistent=False)
        self.logarithms = nn.Parameter(torch.full((len(targets),), math.log(initial)))

    def forward(self, entropies: Tensor) -> Tensor:
        """Compute the entropy bonus. No gradient flows from it to the temperatures.

        Args:
            entropies: `[rows, parts]`. The policy's entropies.

        Returns:
            The sum of each part's entropy times its temperature, as `[rows]`.
        """
        return entropies @ self.logarithms.detach().exp()

    def loss(self, entropies: Tensor, mask: Tensor | None) -> Tensor:
        """Compute the loss that raises a temperature while its entropy is under the target.

        Args:
            entropies: `[rows, parts]`. The policy's entropies. No gradient flows back to them.
            mask: `[rows, choices]`, True where a choice is allowed. None allows all.

        Returns:
            Each row's loss, as `[rows]`.
        """
        targets = self.targets
        # Asking for entropy where there is no choice would raise a temperature without end, so a
        # branch's target counts only its allowed choices.
        if mask is not None:
            targets = targets.repeat(len(mask), 1)
            branch_masks = mask.split(list(self.actions.branches), dim=1)
            for index, allowed in enumerate(branch_masks):
                targets[:, index] = BRANCH_ENTROPY_SHARE * allowed.sum(1).log()
        return (entropies.detach() - targets) @ self.logarithms

    def metrics(self) -> dict[str, Tensor]:
        """The branches' mean temperature and that of the continuous part, where they exist."""
        temperatures = self.logarithms.detach().exp()
        branch_count = len(self.actions.branches)
        metrics = {}
        if branch_count:
            metrics["Policy/Discrete Entropy Coeff"] = temperatures[:branch_count].mean()
        if self.actions.continuous:
            metrics["Policy/Continuous Entropy Coeff"] = temperatures[branch_count:].mean()
        return metrics
