"""Frozen copies of networks, which follow their sources slowly."""

import copy
from typing import NamedTuple, TypeVar

from torch import Tensor, nn

from sparring.training.losses import move_toward

Module = TypeVar("Module", bound=nn.Module)


class _Follower(NamedTuple):
    """The weights are kept in lists, since listing them takes longer than moving them."""

    weights: list[Tensor]
    source_weights: list[Tensor]
    every: int


class TargetNetworks:
    """All the target networks of one trainer.

    Attributes:
        copies: The targets, in the order in which they were added.
    """

    def __init__(self) -> None:
        self.copies = nn.ModuleList()
        self._sources = nn.ModuleList()
        self._followers: list[_Follower] = []

    def add(self, source: Module, every: int) -> Module:
        """Return a new target, which moves at one of `every` gradient steps."""
        if every < 1:
            raise ValueError(f"A target network needs an `every` of at least 1, not {every}.")
        target = copy.deepcopy(source).requires_grad_(False)
        self.copies.append(target)
        self._sources.append(source)
        self._followers.append(_Follower([*target.parameters()], [*source.parameters()], every))
        return target

    def follow(self, rate: float, gradient_step: int) -> None:
        """Move the targets whose turn it is, after the gradient step of that number."""
        for follower in self._followers:
            if gradient_step % follower.every == 0:
                move_toward(follower.weights, follower.source_weights, rate)

    def copy_sources(self) -> None:
        """Make every target equal to its source."""
        self.copies.load_state_dict(self._sources.state_dict())
