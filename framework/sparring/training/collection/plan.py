"""What trainers ask of a round of play, and what they get back."""

from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np

from sparring.experience import Rollout
from sparring.specs import Actor, NativeActor, Side


@attrs.frozen
class Matchup:
    """One way to seat a game, drawn in proportion to `weight`."""

    seats: Mapping[
        Side, str
    ]  # Actor names. A side that is left out goes to the plan's own `seats`.
    weight: float = 1.0
    opening_moves: int = 0  # Up to this many random moves, which nobody learns from, open the game.


@attrs.frozen(kw_only=True)
class Plan:
    """Who plays in the next round. A learner's name as an actor is its trainer's name."""

    actors: Mapping[
        str, Actor | NativeActor
    ]  # Must include all that the last Harvest listed as `seated`.
    seats: Mapping[str, str] = attrs.field(
        factory=dict
    )  # For each behavior, the actor that plays it by default.
    matchups: Sequence[Matchup] = ()
    rows: Mapping[str, int] = attrs.field(
        factory=dict
    )  # For each learner, the transitions it wants in a rollout.

    @classmethod
    def merge(cls, plans: Iterable["Plan"]) -> "Plan":
        plans = list(plans)
        return cls(
            actors={name: actor for plan in plans for name, actor in plan.actors.items()},
            seats={behavior: name for plan in plans for behavior, name in plan.seats.items()},
            matchups=[matchup for plan in plans for matchup in plan.matchups],
            rows={name: rows for plan in plans for name, rows in plan.rows.items()},
        )


@attrs.frozen
class Game:
    """A finished game that was seated by a matchup. Of two teams, the one with the higher score won."""

    arena: int
    seats: Mapping[Side, str]  # Every side, with the actor that played it.
    scores: Mapping[int, float]  # By team.


@attrs.frozen(eq=False)
class Episodes:
    """Finished episodes of single agents, oldest first, as columns."""

    slot: np.ndarray
    arena: np.ndarray
    grouped: np.ndarray  # bool
    reward: np.ndarray  # The agent's own return.
    group_reward: np.ndarray
    length: np.ndarray  # Decisions.

    def __len__(self) -> int:
        return len(self.slot)

    def __getitem__(self, rows: np.ndarray) -> "Episodes":
        return Episodes(*(column[rows] for column in attrs.astuple(self, recurse=False)))

    @classmethod
    def join(cls, parts: Sequence["Episodes"]) -> "Episodes":
        return cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts])
                for field in attrs.fields(cls)
            )
        )


@attrs.frozen(kw_only=True, eq=False)
class Harvest:
    """The outcome of one round. The mappings are by actor name, except `stats`."""

    rollouts: Mapping[str, Rollout] = attrs.field(
        factory=dict
    )  # Only for learners whose rows are complete.
    episodes: Mapping[str, Episodes] = attrs.field(factory=dict)
    decisions: Mapping[str, int] = attrs.field(factory=dict)
    games: Sequence[Game] = ()
    seated: frozenset[str] = frozenset()  # The actors in games that are still running.
    stats: Mapping[str, Sequence[float]] = attrs.field(
        factory=dict
    )  # The env's own statistics, by tag.
    env_seconds: float = 0.0  # The part of the round that was spent waiting for the env.
