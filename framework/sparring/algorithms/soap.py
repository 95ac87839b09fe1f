"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradients.

Under Adam, what is learned in common situations drowns out the rare ones that share their weights.
In this basis they interfere less. A best response steers play into just those rare situations.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from sparring.specs import State

DECAY = 0.99  # Of the gradients' squares and covariances.
REFRESH_STEPS = 10  # Between two computations of the eigenvectors.
WARM_UP_STEPS = 10  # The first steps are shorter, since their basis rests on few gradients.
WIDEST_SIDE = 512  # A wider side of a matrix keeps its own basis, as finding another is slow.
EPSILON = 1e-8


class Soap:
    """An optimizer with the methods of `sparring.training.Optimizer`.

    Args:
        parameters: The weights to train. Those that need no gradient are left out.
        momentum: Adam's first beta.
    """

    def __init__(self, parameters: Iterable[Tensor], momentum: float) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.momentum = momentum
        self._steps = 0
        self._states = [_first_state(parameter) for parameter in self.parameters]

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`."""
        gradients = torch.autograd.grad(
            loss, self.parameters, allow_unused=True, materialize_grads=True
        )
        self._steps += 1
        length = learning_rate * min(1, self._steps / WARM_UP_STEPS)
        with torch.no_grad():
            for index, parameter in enumerate(self.parameters):
                state = self._states[index]
                direction = self._direction(gradients[index].reshape(state["mean"].shape), state)
                parameter.sub_(direction.reshape(parameter.shape), alpha=length)

    def state_dict(self) -> State:
        """The moving averages, the bases and the step count."""
        return {"steps": self._steps, "states": self._states}

    def load_state_dict(self, state: State) -> None:
        """Go on from what `state_dict` gave, for parameters of the same shapes."""
        self._steps = state["steps"]
        for own, saved in zip(self._states, state["states"], strict=True):
            for name, tensor in own.items():
                tensor.copy_(saved[name])

    def _direction(self, gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
        for side, vectors in (("left", gradient), ("right", gradient.T)):
            if side in state:
                state[f"{side} covariance"].lerp_(vectors @ vectors.T, 1 - DECAY)
                if (self._steps - 1) % REFRESH_STEPS == 0:
                    state[side].copy_(_eigenvectors(state[f"{side} covariance"]))

        state["mean"].lerp_(gradient, 1 - self.momentum)
        state["square"].lerp_(_rotated(gradient, state).square(), 1 - DECAY)
        # The moving averages start at zero, and these divisions undo that bias.
        mean = _rotated(state["mean"], state) / (1 - self.momentum**self._steps)
        deviation = (state["square"] / (1 - DECAY**self._steps)).sqrt()
        return _rotated(mean / (deviation + EPSILON), state, back=True)


def _first_state(parameter: Tensor) -> dict[str, Tensor]:
    """A parameter counts as a matrix `[outputs, inputs]`, and a bias as one row without bases."""
    rows = len(parameter) if parameter.dim() > 1 else 1
    shape = (rows, parameter.numel() // rows)
    state = {"mean": parameter.new_zeros(shape), "square": parameter.new_zeros(shape)}
    for side, width in zip(("left", "right"), shape, strict=True):
        if parameter.dim() > 1 and 1 < width <= WIDEST_SIDE:
            state[side] = parameter.new_zeros((width, width))
            state[f"{side} covariance"] = parameter.new_zeros((width, width))
    return state


def _eigenvectors(covariance: Tensor) -> Tensor:
    # In single precision the solver can fail to converge. So it does on a NaN, which is left for
    # the run to find in the weights.
    return torch.linalg.eigh(covariance.cpu().double().nan_to_num(0, 0, 0)).eigenvectors.float()


def _rotated(matrix: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    if "left" in state:
        matrix = (state["left"] if back else state["left"].T) @ matrix
    if "right" in state:
        matrix = matrix @ (state["right"].T if back else state["right"])
    return matrix
