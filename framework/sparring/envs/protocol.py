"""The one batched interface that every environment is adapted to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import attrs
import numpy as np

from sparring.specs import Actions, BehaviorSpec, Observations, Side

if TYPE_CHECKING:
    from sparring.config import RunConfig, Sampler

# The values of `Agents.status`.
DECIDING = 0
TERMINATED = 1
TRUNCATED = 2


@attrs.frozen(eq=False)
class Agents:
    """Agents of one behavior, as columns of equal length. The env never writes to these arrays again."""

    slot: (
        np.ndarray
    )  # int64. A small number, unique in the whole env, that an agent keeps through an episode.
    arena: np.ndarray  # int64. Which copy of the game, counted from 0.
    team: np.ndarray  # int64
    group: np.ndarray  # int64. Unique in the whole env; 0 for an agent without a group.
    obs: Observations  # For an agent that ended, what it saw last.
    mask: np.ndarray | None  # bool [agents, choices], True where allowed. None allows everything.
    reward: np.ndarray  # float32. The sum since this agent's previous decision.
    group_reward: np.ndarray  # float32. Likewise.
    status: np.ndarray  # int8

    def __len__(self) -> int:
        return len(self.slot)

    def __getitem__(self, rows: np.ndarray) -> "Agents":
        return Agents(
            self.slot[rows],
            self.arena[rows],
            self.team[rows],
            self.group[rows],
            tuple(part[rows] for part in self.obs),
            None if self.mask is None else self.mask[rows],
            self.reward[rows],
            self.group_reward[rows],
            self.status[rows],
        )


@attrs.frozen
class Result:
    """A finished game. Of two teams, the one with the higher score won."""

    arena: int
    scores: Mapping[int, float]  # By team.


@attrs.frozen(eq=False)
class Step:
    """What happened since the last actions, by behavior; behaviors without agents are left out.

    Finished games restart at once, so a slot may be in `ended` for its old episode and in `deciding` for its new one.
    """

    ended: Mapping[str, Agents]
    deciding: Mapping[str, Agents]
    results: Sequence[Result] = ()
    stats: Mapping[str, Sequence[float]] = attrs.field(
        factory=dict
    )  # The env's own statistics, by tag.


@attrs.frozen(kw_only=True)
class EnvContext:
    """What an environment's target gets after its own settings."""

    config: "RunConfig"
    folder: Path | None = None  # The run folder, for logs. None outside training.
    copies: int | None = None  # Replaces the configured number of copies, as evaluation does.
    render_mode: str | None = None


class Env(Protocol):
    """Many copies of a game, stepped together.

    Optional methods: `state_dict() -> State` and `load_state_dict(state) -> Step | None`, which brings the running
    episodes back and returns the agents that were deciding, or None if it cannot; `native_view(slot)`, the
    observation of a deciding agent as `Agent.predict` takes it; `render(arena)`. Optional attributes: `export_format`,
    an exporter to run when training ends; `aggregations`, by tag in `Step.stats`: mean, sum, latest or histogram.
    """

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        """By behavior. Valid after `reset`, and may grow with any step."""

    @property
    def sides(self) -> Sequence[Side]:
        """Each behavior with each team that it plays for. May grow like `specs`."""

    @property
    def reports_results(self) -> bool:
        """False if an arena holds many games that cannot be told apart, as a Unity process does."""

    def reset(self, seed: int) -> Step:
        """Drop all running episodes, without reporting them as ended, and start new ones."""

    def step(self, actions: Mapping[str, Actions]) -> Step:
        """Take one action for each deciding agent, in the order of the last Step."""

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        """Draw these parameters for each episode that starts from now on. May be called before `reset`."""

    def close(self) -> None: ...
