"""The one batched interface that every environment is adapted to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import attrs
import numpy as np

from sparring.config import RunConfig, Sampler
from sparring.specs import Actions, BehaviorSpec, Observations, Side

DECIDING = 0
"""The status of an agent that waits for an action."""

TERMINATED = 1
"""The status of an agent whose episode has truly ended."""

TRUNCATED = 2
"""The status of an agent whose episode was cut short, as by a time limit."""


@attrs.frozen(eq=False)
class Agents:
    """Agents of one behavior, as columns with one row for each agent.

    The env never writes to these arrays again, so a caller may keep them without a copy.

    Attributes:
        slot: `[agents]` int64. A small number, unique in the whole env, that an agent keeps
            through an episode.
        arena: `[agents]` int64. Which copy of the game the agent is in, counted from 0.
        team: `[agents]` int64. The team that it plays for.
        group: `[agents]` int64. Its group, whose number is unique in the whole env, or 0 for none.
        obs: One array `[agents, *shape]` for each `ObservationSpec`. For an agent that ended, this
            is what it saw last.
        mask: `[agents, choices]` bool, True where a choice is allowed. None allows everything.
        reward: `[agents]` float32. The sum of the agent's rewards since its previous decision.
        group_reward: `[agents]` float32. The same for the rewards of its group.
        status: `[agents]` int8. `DECIDING`, `TERMINATED` or `TRUNCATED`.
        own_reward: `[agents]` float32. What `reward` was before a wrapper changed it. Scores count
            this, and agents learn from `reward`. None means that both are the same.
        info: What came with each observation, by name: every single number as `[agents]`, and the
            arrays that `request_info` has named as `[agents, ...]`. All are float64, with NaN for
            an agent that was not given the field.
    """

    slot: np.ndarray
    arena: np.ndarray
    team: np.ndarray
    group: np.ndarray
    obs: Observations
    mask: np.ndarray | None
    reward: np.ndarray
    group_reward: np.ndarray
    status: np.ndarray
    own_reward: np.ndarray | None = None
    info: Mapping[str, np.ndarray] = attrs.field(factory=dict)

    def __len__(self) -> int:
        """Return the number of agents."""
        return len(self.slot)

    def __getitem__(self, rows: np.ndarray) -> "Agents":
        """Select some of the agents.

        Args:
            rows: Row numbers, or a bool array `[agents]`.

        Returns:
            Those rows of every column.
        """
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
            None if self.own_reward is None else self.own_reward[rows],
            {name: column[rows] for name, column in self.info.items()},
        )


@attrs.frozen
class Result:
    """A finished game.

    Attributes:
        arena: The copy of the game in which it was played.
        scores: The score of each team, in the env's own units. Of two teams, the one with the
            higher score won.
        unmoved: By slot, the side and the return of each agent that took part and never had to
            decide, as when its opponent folds at once. It has no row, but its return is scored.
    """

    arena: int
    scores: Mapping[int, float]
    unmoved: Mapping[int, tuple[Side, float]] = attrs.field(factory=dict)


@attrs.frozen(eq=False)
class Step:
    """What happened since the last actions.

    A finished game restarts at once, so one slot may be in `ended` for its old episode and in
    `deciding` for its new one. Both mappings leave out a behavior that has no such agents.

    Attributes:
        ended: The agents whose episodes have ended, by behavior.
        deciding: The agents that need an action, by behavior.
        results: The games that have finished.
        stats: The env's own statistics: the new values for each tag.
    """

    ended: Mapping[str, Agents]
    deciding: Mapping[str, Agents]
    results: Sequence[Result] = ()
    stats: Mapping[str, Sequence[float]] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class EnvContext:
    """What an environment type's target gets after its own settings.

    Attributes:
        config: The whole config of the run.
        folder: The run folder, for logs. None outside training.
        copies: A number of copies that replaces the configured one, as in evaluation.
        render_mode: The mode that the env should render in, or None for no rendering.
    """

    config: RunConfig
    folder: Path | None = None
    copies: int | None = None
    render_mode: str | None = None


class Env(Protocol):
    """Many copies of a game, stepped together. Each copy is called an arena.

    Beside the members below, an env may have any of these:

    - `state_dict() -> State` describes the running episodes for a checkpoint.
    - `load_state_dict(state) -> Step | None` brings those episodes back and returns the agents
      that were deciding. It returns None if it cannot, and the caller then resets the env.
    - `native_view(slot)` returns a deciding agent's observation as `Agent.predict` takes it.
    - `simulator() -> Simulator` returns the game's rules for a search, which starts from what
      `native_view` gives. Such an env has one behavior, whose spec has `players`. When the info
      field `returns` is requested, each agent that ends gets every player's result in it.
    - `request_info(names)` has these fields kept in `Agents.info` from now on, even if they are
      arrays.
    - `own_method(name)` returns that method of the user's own env object, or None if it has none.
    - `render(arena)` shows one copy of the game.
    - `has_lives` is true if an agent that ends without a `Result` has only lost a life. It learns
      from each life as from an episode, and its score and length count the whole game.
    - `export_format` names an exporter to run when training ends.
    - `aggregations` maps a tag in `Step.stats` to `mean`, `sum`, `latest` or `histogram`.
    """

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        """The spec of each behavior. It is valid after `reset`, and may grow with any step."""

    @property
    def sides(self) -> Sequence[Side]:
        """Each behavior paired with each team that it plays for. It may grow as `specs` does."""

    @property
    def reports_results(self) -> bool:
        """Whether `Step.results` lists the finished games.

        It is False if an arena holds many games that cannot be told apart, as a Unity process does.
        """

    def reset(self, seed: int) -> Step:
        """Drop all running episodes, without reporting them as ended, and start new ones.

        Args:
            seed: The seed from which all episodes until the next reset are drawn.

        Returns:
            The agents that decide first.
        """

    def step(self, actions: Mapping[str, Actions]) -> Step:
        """Take the actions of the deciding agents, and play on.

        Args:
            actions: By behavior, one row for each agent in the last `Step.deciding`, in its order.

        Returns:
            What happened, and who decides next.

        Raises:
            EnvError: The environment broke its contract, crashed or hung.
        """

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        """Draw these parameters for each episode that starts after this call.

        It may be called before `reset`.

        Args:
            values: A sampler for each parameter, by name.

        Raises:
            TrainerConfigError: The env does not take one of the parameters.
        """

    def close(self) -> None:
        """Release whatever the env holds, such as windows and processes."""
