"""Builds a head in the shapes that trainers ask for, and holds it against its contract."""

import copy
import itertools
from collections.abc import Mapping
from typing import Any

import attrs
import torch
from torch import Tensor, nn

from sparring.config import Choice, NetworkSettings, from_plain
from sparring.discovery import discover
from sparring.errors import TrainerConfigError
from sparring.nn import HeadShape
from sparring.registry import Registry
from sparring.testing.contracts import ContractError, describe_fault, require

ROWS = 7
INPUT_SIZE = 12
# A head is checked in every combination of these.
STREAM_NAMES = (("a",), ("a", "b", "c"))
OUTPUT_SIZES = (1, 4)
GOAL_SIZES = (5, 0)


def check_head(
    name: str, settings: Mapping[str, Any] | None = None, *, registry: Registry | None = None
) -> None:
    """Check that a head type keeps the contract that trainers rely on.

    The head is built with one stream and with three, with one output for each stream and with
    four, and with a goal and without. A head that needs a goal may refuse to go without, by raising
    `TrainerConfigError`.

    Args:
        name: The name under which the head type is registered.
        settings: The head's own keys, as in YAML.
        registry: Where to find the type. By default, among the installed components.

    Raises:
        ContractError: The head breaks a contract or raises an error. The message names the first.
        TrainerConfigError: There is no such head type, or `settings` are not valid for it.
    """
    section = {"value_head": {"type": name, **(settings or {})}}
    network = from_plain(section, NetworkSettings, registry or discover(), "check_head")

    for names, output_size, goal_size in itertools.product(STREAM_NAMES, OUTPUT_SIZES, GOAL_SIZES):
        shape = HeadShape(list(names), INPUT_SIZE, output_size, goal_size)
        try:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                _check_shape(network.value_head, shape)
        except Exception as error:
            needs_goal = goal_size == 0 and isinstance(error, TrainerConfigError)
            if not needs_goal:
                fault = describe_fault(error)
                raise ContractError(f"The head {name!r}, given {shape}: {fault}") from error


@attrs.frozen(eq=False)
class _HeadInputs:
    """A batch to call heads of one shape with."""

    shape: HeadShape
    hidden: Tensor  # [rows, input_size]
    goal: Tensor | None  # [rows, goal_size]

    def outputs(self, head: nn.Module, rows: slice = slice(None)) -> Tensor:
        """Call a head on some rows, and check what a single call can show.

        Returns:
            The outputs, as `[rows, streams]` or `[rows, streams, output_size]`.
        """
        hidden = self.hidden[rows]
        goal = None if self.goal is None else self.goal[rows]
        given = hidden.clone()
        by_stream = head(given, goal)
        require(
            torch.equal(given, hidden),
            "It must not write to `hidden`, which other heads read too.",
        )

        names = list(self.shape.stream_names)
        require(
            isinstance(by_stream, Mapping) and set(by_stream) == set(names),
            f"forward must return a dict of {names}.",
        )

        wanted = [len(hidden)]
        if self.shape.output_size > 1:
            wanted.append(self.shape.output_size)
        for output in by_stream.values():
            found = list(output.shape)
            require(found == wanted, f"A stream's output must be of shape {wanted}, not {found}.")
            require(output.isfinite().all(), "Its outputs must be finite.")
        return torch.stack([by_stream[name] for name in names], dim=1)


def _check_shape(choice: Choice, shape: HeadShape) -> None:
    head = choice.build(shape)
    require(
        isinstance(head, nn.Module),
        f"Its target must return a torch module, not a {type(head).__name__}.",
    )
    parameters = [parameter for parameter in head.parameters() if parameter.requires_grad]
    require(
        parameters,
        "It needs parameters to learn. Keep layers in attributes, a ModuleList or a ModuleDict.",
    )

    # Weights that start at zero would hide every fault that is checked for.
    with torch.no_grad():
        for parameter in parameters:
            parameter += 0.1 * torch.randn_like(parameter)

    hidden = torch.randn(ROWS, INPUT_SIZE)
    goal = torch.randn(ROWS, shape.goal_size) if shape.goal_size else None
    inputs = _HeadInputs(shape, hidden, goal)
    outputs = inputs.outputs(head)

    _check_outputs(head, inputs, outputs)
    _check_copies(head, choice, inputs, outputs)
    _check_gradients(head, parameters, inputs)


def _check_outputs(head: nn.Module, inputs: _HeadInputs, outputs: Tensor) -> None:
    require(
        torch.equal(outputs, inputs.outputs(head)),
        "The same input must give the same output, so use no dropout.",
    )

    row_by_row = torch.cat([inputs.outputs(head, slice(row, row + 1)) for row in range(ROWS)])
    require(
        torch.allclose(outputs, row_by_row, rtol=1e-4, atol=1e-5),
        "Each row's output must depend on that row alone, "
        "and a batch gave other values than its rows one by one.",
    )

    for one, other in itertools.combinations(outputs.unbind(1), 2):
        require(
            not torch.equal(one, other),
            "Each stream needs outputs of its own, and two are the same.",
        )


def _check_copies(head: nn.Module, choice: Choice, inputs: _HeadInputs, outputs: Tensor) -> None:
    restored = choice.build(inputs.shape)
    restored.load_state_dict(head.state_dict())
    require(
        torch.equal(outputs, inputs.outputs(restored)),
        "Its state_dict must hold all that its output depends on.",
    )
    require(
        torch.equal(outputs, inputs.outputs(copy.deepcopy(head))),
        "A deep copy, as in a snapshot, must act the same.",
    )


def _check_gradients(head: nn.Module, parameters: list[nn.Parameter], inputs: _HeadInputs) -> None:
    must_flow = "Gradients must flow back to `hidden`, or the body cannot learn."
    inputs.hidden.requires_grad_()
    loss = inputs.outputs(head).square().sum()
    require(loss.requires_grad, must_flow)

    gradients = torch.autograd.grad(loss, [inputs.hidden, *parameters], materialize_grads=True)
    require(gradients[0].any(), must_flow)
    for gradient in gradients:
        require(gradient.isfinite().all(), "Its gradients must be finite.")
