"""Builds a head in the shapes that trainers ask for, and holds it against its contract."""

import copy
import itertools
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from sparring.config import Choice, NetworkSettings, from_plain
from sparring.discovery import discover
from sparring.errors import TrainerConfigError
from sparring.nn import HeadShape
from sparring.registry import Registry
from sparring.testing.contracts import ContractError, require

ROWS = 7
INPUT_SIZE = 12
GOAL_SIZE = 5


def check_head(
    name: str, settings: Mapping[str, Any] | None = None, *, registry: Registry | None = None
) -> None:
    """Raise ContractError at the first contract that the head type `name` breaks.

    `settings` are its own keys, as in YAML. A head that needs a goal may refuse to go without, by TrainerConfigError.
    """
    section = {"value_head": {"type": name, **(settings or {})}}
    choice = from_plain(section, NetworkSettings, registry or discover(), "check_head").value_head
    for streams, output_size, goal_size in itertools.product(
        (["a"], ["a", "b", "c"]), (1, 4), (GOAL_SIZE, 0)
    ):
        shape = HeadShape(streams, INPUT_SIZE, output_size, goal_size)
        try:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                _check(choice, shape)
        except Exception as error:
            if goal_size or not isinstance(error, TrainerConfigError):
                fault = (
                    error
                    if isinstance(error, ContractError)
                    else f"It raised {type(error).__name__}: {error}"
                )
                raise ContractError(f"The head {name!r}, given {shape}: {fault}") from error


def _check(choice: Choice, shape: HeadShape) -> None:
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
    with torch.no_grad():
        for parameter in parameters:  # Weights that start at zero would hide every fault below.
            parameter += 0.1 * torch.randn_like(parameter)
    hidden = torch.randn(ROWS, INPUT_SIZE)
    goal = torch.randn(ROWS, shape.goal_size) if shape.goal_size else None

    def outputs(module: nn.Module, rows: slice = slice(None)) -> Tensor:
        return _outputs(module, shape, hidden[rows], None if goal is None else goal[rows])

    together = outputs(head)
    require(
        torch.equal(together, outputs(head)),
        "The same input must give the same output, so use no dropout.",
    )
    alone = torch.cat([outputs(head, slice(row, row + 1)) for row in range(ROWS)])
    require(
        torch.allclose(together, alone, rtol=1e-4, atol=1e-5),
        "Each row's output must depend on that row alone, and a batch gave other values than its rows one by one.",
    )
    for one, other in itertools.combinations(together.unbind(1), 2):
        require(
            not torch.equal(one, other),
            "Each stream needs outputs of its own, and two are the same.",
        )
    fresh = choice.build(shape)
    fresh.load_state_dict(head.state_dict())
    require(
        torch.equal(together, outputs(fresh)),
        "Its state_dict must hold all that its output depends on.",
    )
    require(
        torch.equal(together, outputs(copy.deepcopy(head))),
        "A deep copy, as in a snapshot, must act the same.",
    )

    hidden.requires_grad_()
    loss = outputs(head).square().sum()
    found = (
        torch.autograd.grad(loss, [hidden, *parameters], materialize_grads=True)
        if loss.requires_grad
        else None
    )
    require(
        found and found[0].any(), "Gradients must flow back to `hidden`, or the body cannot learn."
    )
    require(
        all(gradient.isfinite().all() for gradient in found or ()), "Its gradients must be finite."
    )


def _outputs(head: nn.Module, shape: HeadShape, hidden: Tensor, goal: Tensor | None) -> Tensor:
    """[rows, streams] or [rows, streams, output_size], after checking what a single call can show."""
    given = hidden.clone()
    found = head(given, goal)
    require(
        torch.equal(given, hidden), "It must not write to `hidden`, which other heads read too."
    )
    names = list(shape.stream_names)
    require(
        isinstance(found, Mapping) and set(found) == set(names),
        f"forward must return a dict of {names}.",
    )
    wanted = [len(hidden), shape.output_size] if shape.output_size > 1 else [len(hidden)]
    for output in found.values():
        require(
            list(output.shape) == wanted,
            f"A stream's output must be of shape {wanted}, not {list(output.shape)}.",
        )
        require(output.isfinite().all(), "Its outputs must be finite.")
    return torch.stack([found[name] for name in names], dim=1)
