"""What the controller needs from each trainer of its league."""

from typing import Protocol

from sparring.selfplay.measuring.referee import MeasuredTrainer


class LeagueMember(MeasuredTrainer, Protocol):
    """A trainer as the controller sees it. `GhostTrainer` implements and documents each part."""

    exploits: bool

    @property
    def window(self) -> list[str]: ...

    @property
    def opponents(self) -> list[str]: ...

    def tidy(self) -> None: ...
