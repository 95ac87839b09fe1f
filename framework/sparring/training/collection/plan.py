"""What trainers ask of a round of play, and what they get back."""

from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np

from sparring.experience import Rollout
from sparring.specs import Actor, NativeActor, Side


@attrs.frozen
class Matchup:
    """One way to fill the seats of a game. Each game draws one of its plan's matchups.

    Attributes:
        seats: The name of the actor that plays each side, which is a behavior and a team. A side
            that is left out is played by the actor that the plan's own `seats` name.
        weight: How often this matchup is drawn, relative to the others.
        opening_moves: The game opens with random moves, which nobody learns from. Their number is
            drawn uniformly from 0 to this.
    """

    seats: Mapping[Side, str]
    weight: float = 1.0
    opening_moves: int = 0


@attrs.frozen(kw_only=True)
class Plan:
    """Who plays in the next round, and how much experience is wanted.

    A *learner* is an actor whose name is in `rows`, so that its decisions are recorded. It has the
    name of its trainer.

    Attributes:
        actors: Everyone who may play, by name. It must include all that the last `Harvest` listed
            as `seated`, since their games are still running.
        seats: For each behavior, the name of the actor that plays it unless a matchup says
            otherwise.
        matchups: The ways to seat a game. If there are none, `seats` holds for every game, and no
            `Game` is reported.
        rows: For each learner, how many transitions it wants in a rollout.
        info_fields: For each learner, the fields of the env's `info` to record with its rows.
    """

    actors: Mapping[str, Actor | NativeActor]
    seats: Mapping[str, str] = attrs.field(factory=dict)
    matchups: Sequence[Matchup] = ()
    rows: Mapping[str, int] = attrs.field(factory=dict)
    info_fields: Mapping[str, Sequence[str]] = attrs.field(factory=dict)

    @classmethod
    def merge(cls, plans: Iterable["Plan"]) -> "Plan":
        """Combine the plans of several trainers that share an env.

        Args:
            plans: The plans. Where two have the same key, the later one wins.

        Returns:
            One plan with all their actors, seats, matchups, rows and fields.
        """
        actors: dict[str, Actor | NativeActor] = {}
        seats: dict[str, str] = {}
        matchups: list[Matchup] = []
        rows: dict[str, int] = {}
        info_fields: dict[str, Sequence[str]] = {}
        for plan in plans:
            actors.update(plan.actors)
            seats.update(plan.seats)
            matchups.extend(plan.matchups)
            rows.update(plan.rows)
            info_fields.update(plan.info_fields)
        return cls(
            actors=actors, seats=seats, matchups=matchups, rows=rows, info_fields=info_fields
        )


@attrs.frozen
class Game:
    """A finished game that was seated by a matchup.

    Attributes:
        arena: The copy of the env in which it was played.
        seats: The name of the actor that played each side.
        scores: Each team's score. Of two teams, the one with the higher score won.
    """

    arena: int
    seats: Mapping[Side, str]
    scores: Mapping[int, float]


@attrs.frozen(eq=False)
class Episodes:
    """Finished episodes of single agents, oldest first, as columns of the shape `[episodes]`.

    Attributes:
        slot: The number that identified the agent during its episode.
        arena: The copy of the env in which it played.
        grouped: bool. Whether it belonged to a group.
        reward: The sum of its own rewards, as the env paid them before any wrapper.
        group_reward: The sum of the rewards that its group was paid.
        length: How many decisions it made. That is 0 if its game ended before its turn.
        success: 1 or 0, as its last info's `is_success` says. It is NaN if that has none.
    """

    slot: np.ndarray
    arena: np.ndarray
    grouped: np.ndarray
    reward: np.ndarray
    group_reward: np.ndarray
    length: np.ndarray
    success: np.ndarray = attrs.field()

    @success.default
    def _unknown_success(self) -> np.ndarray:
        return np.full(len(self.slot), np.nan)

    def __len__(self) -> int:
        """The number of episodes."""
        return len(self.slot)

    def __getitem__(self, rows: np.ndarray) -> "Episodes":
        """The episodes that an array of indices or booleans selects."""
        columns = attrs.astuple(self, recurse=False)
        return Episodes(*(column[rows] for column in columns))

    @classmethod
    def join(cls, parts: Sequence["Episodes"]) -> "Episodes":
        """Put several sets of episodes one after another.

        Args:
            parts: At least one set.

        Returns:
            All their episodes, in the same order.
        """
        columns = []
        for field in attrs.fields(cls):
            columns.append(np.concatenate([getattr(part, field.name) for part in parts]))
        return cls(*columns)


@attrs.frozen(kw_only=True, eq=False)
class Harvest:
    """What one round of play produced.

    Attributes:
        rollouts: The experience of each learner whose rows are complete, by its name. The other
            learners' rows stay in the collector until a later round.
        episodes: The episodes that ended, by the name of the actor that played them.
        decisions: How many decisions each actor made, by its name.
        games: The games that ended, if they were seated by a matchup.
        seated: The names of the actors in games that are still running.
        stats: The values that the env itself reported, by tag.
        info_stats: The finite numbers in the infos that each actor's agents got, by the actor's
            name and then by tag.
        env_seconds: How much of the round was spent waiting for the env.
    """

    rollouts: Mapping[str, Rollout] = attrs.field(factory=dict)
    episodes: Mapping[str, Episodes] = attrs.field(factory=dict)
    decisions: Mapping[str, int] = attrs.field(factory=dict)
    games: Sequence[Game] = ()
    seated: frozenset[str] = frozenset()
    stats: Mapping[str, Sequence[float]] = attrs.field(factory=dict)
    info_stats: Mapping[str, Mapping[str, Sequence[float]]] = attrs.field(factory=dict)
    env_seconds: float = 0.0
