"""The games that a batched env has finished in one step, as columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from sparring.envs.protocol import Result
from sparring.specs import Side


@attrs.frozen(eq=False)
class ResultColumns(Sequence[Result]):
    """Makes a `Result` only when one is asked for, which training without opponents never does.

    Attributes:
        arenas: `[games]`.
        teams: The team of each column of `scores`.
        scores: `[games, teams]`.
        unmoved: `Result.unmoved` by arena, for the games that have any.
    """

    arenas: np.ndarray
    teams: Sequence[int]
    scores: np.ndarray
    unmoved: Mapping[int, Mapping[int, tuple[Side, float]]] = attrs.field(factory=dict)

    def __len__(self) -> int:
        return len(self.arenas)

    def __iter__(self) -> Iterator[Result]:
        return map(self._result, self.arenas.tolist(), self.scores.tolist())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        return self._result(int(self.arenas[index]), self.scores[index].tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def _result(self, arena: int, scores: list[float]) -> Result:
        by_team = dict(zip(self.teams, scores, strict=True))
        return Result(arena, by_team, self.unmoved.get(arena, {}))
