"""One copy of a run's game, played move by move, so that a person can follow it or take a seat."""

import functools
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.envs import Agents, Step
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.search.player import NO_SEARCH, Budget
from sparring.seeds import derive_seed
from sparring.selfplay import Player
from sparring.specs import Actions, NativeActor
from sparring.storage import run_of
from sparring.tools.entrants import build_player
from sparring.tools.play.human import HumanPlayer
from sparring.tools.play.text_view import text_view_for
from sparring.training.collection.evaluation import MAX_EPISODE_STEPS

logger = logging.getLogger("sparring")


@attrs.frozen(kw_only=True)
class PlayOptions:
    """What the command line asked for.

    Attributes:
        source: A run's folder, or a checkpoint.
        seat: A seat's number or name. It is the person's, or the run's own against `opponent`.
        opponent: Who plays the other teams. By default the run does.
        games: How many to play.
        seed: Picks the games and the players' random numbers.
        deterministic: Whether policies take their likeliest actions. With None they do, except in
            a game in which a predictable player can be exploited, or with `stochastic: true`.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.
        budget: How long trained policies search before each move.
    """

    source: str
    seat: str | None
    opponent: str | None
    games: int
    seed: int
    deterministic: bool | None
    trust_checkpoint: bool = False
    budget: Budget = NO_SEARCH


class LiveGame:
    """An env of one copy with an actor in each seat. With one copy, an agent's slot is its seat.

    Attributes:
        text_view: Puts positions and moves into words.
        seat_names: The name of each seat.
        seat: The seat that the options chose.
        team: That seat's team.
        behaviors: The behavior of each seat.
        actors: Who plays each seat. One may be replaced by a `HumanPlayer`.

    Raises:
        InputError: The game has no such seat, or a player cannot play it.
    """

    def __init__(self, env: Any, options: PlayOptions, registry: Registry) -> None:
        self.env = env
        self.options = options
        env.reset(options.seed)
        self.text_view = text_view_for(env)
        self.seat_names = [role.name for role in env.roles]
        self.seat = _find_seat(options.seat or "0", self.seat_names)
        self.team = env.roles[self.seat].team
        self.behaviors = _behavior_of_each_seat(env)

        own, opponent = self._build_players(registry)
        self.actors: list[Any] = []
        for role, behavior in zip(env.roles, self.behaviors, strict=True):
            player = own if role.team == self.team else opponent
            self.actors.append(player[behavior])
        self._rng = np.random.default_rng(derive_seed(options.seed, "acting"))

    def play(self, number: int, announce: bool = False) -> Iterator[Step]:
        """Play one game, and yield its steps from the first to the one with the result.

        Args:
            number: Which game of the series this is. It picks the seed.
            announce: Whether to print each move that is not a person's.
        """
        step = self.env.reset(derive_seed(self.options.seed, "game", number))
        memories: dict[int, np.ndarray] = {}  # By seat.
        for _ in range(MAX_EPISODE_STEPS):
            yield step
            if step.results:
                return
            for _, ended in single_agents(step.ended):
                memories.pop(int(ended.slot[0]), None)
            step = self.env.step(self._decide(step, memories, announce))
        logger.warning("The game had not ended after %d steps, and was cut.", MAX_EPISODE_STEPS)

    def describe_result(self, step: Step) -> str:
        """The scores of the game that ended at `step`, in words."""
        scores = step.results[0].scores
        if len(scores) == 1:
            (score,) = scores.values()
            return f"return {score:.4g}"

        parts = []
        for team, score in scores.items():
            members = [role.name for role in self.env.roles if role.team == team]
            parts.append(f"{' + '.join(members)} {score:z.4g}")
        return ", ".join(parts)

    def _build_players(self, registry: Registry) -> tuple[Player, Player]:
        """Who plays the chosen seat's team, and who plays the others."""
        env = self.env
        options = self.options
        deterministic = options.deterministic
        if deterministic is None and self.text_view.needs_chance:
            deterministic = False

        # In a game of several behaviors, the run fills the sides that a checkpoint lacks.
        paths = [Path(options.source)]
        run = run_of(options.source) if len(env.specs) > 1 else None
        if run is not None:
            paths.insert(0, run)
        build = functools.partial(
            build_player,
            env=env,
            registry=registry,
            deterministic=deterministic,
            budget=options.budget,
            trust_checkpoint=options.trust_checkpoint,
        )
        own = build(options.source, paths=paths)

        if options.opponent is None:
            return own, own
        if len({role.team for role in env.roles}) < 2:
            raise InputError(
                "--opponent: this game has only one team, so there is no seat for an opponent."
            )
        return own, build(options.opponent)

    def _decide(
        self, step: Step, memories: dict[int, np.ndarray], announce: bool
    ) -> dict[str, Actions]:
        """The actions of all agents that must decide, by behavior."""
        deciding = single_agents(step.deciding)
        moves = [self._act(agent, memories) for _, agent in deciding]

        # All have moved by here, so nobody learns of a simultaneous move before making their own.
        by_behavior: dict[str, list[Actions]] = {behavior: [] for behavior in step.deciding}
        for (behavior, agent), move in zip(deciding, moves, strict=True):
            if announce:
                self._announce(behavior, agent, move)
            by_behavior[behavior].append(move)
        return {behavior: _join_actions(rows) for behavior, rows in by_behavior.items()}

    def _act(self, agent: Agents, memories: dict[int, np.ndarray]) -> Actions:
        seat = int(agent.slot[0])
        actor = self.actors[seat]
        if isinstance(actor, HumanPlayer):
            return actor.decide(agent)
        if isinstance(actor, NativeActor):
            return actor.choose([self.env.native_view(seat)], agent.mask, self._rng)

        memory = memories.get(seat, np.zeros((1, actor.memory_size), np.float32))
        actions, _, next_memory = actor.act(agent.obs, agent.mask, memory, self._rng)
        memories[seat] = next_memory
        return actions

    def _announce(self, behavior: str, agent: Agents, actions: Actions) -> None:
        seat = int(agent.slot[0])
        if isinstance(self.actors[seat], HumanPlayer):
            return
        move_names = self.text_view.moves(behavior, agent)
        print(f"{self.seat_names[seat]} plays {move_names[actions.discrete[0, 0]]}.")


def single_agents(by_behavior: Mapping[str, Agents]) -> list[tuple[str, Agents]]:
    """Split batches of agents into batches of one, each with its behavior."""
    singles = []
    for behavior, agents in by_behavior.items():
        for row in range(len(agents)):
            singles.append((behavior, agents[np.array([row])]))
    return singles


def _find_seat(text: str, seat_names: list[str]) -> int:
    by_number = {str(seat): seat for seat in range(len(seat_names))}
    by_name = {name: seat for seat, name in enumerate(seat_names)}
    seats = by_number | by_name
    if text not in seats:
        listed = ", ".join(f"{seat} ({name})" for seat, name in enumerate(seat_names))
        raise InputError(f"--seat {text}: this game has the seats {listed}.")
    return seats[text]


def _behavior_of_each_seat(env: Any) -> list[str]:
    if len(env.specs) > 1:
        return [role.behavior for role in env.roles]
    # The config may have renamed an only behavior, while the roles keep the env's own name for it.
    return list(env.specs) * len(env.roles)


def _join_actions(rows: list[Actions]) -> Actions:
    continuous = np.concatenate([row.continuous for row in rows])
    discrete = np.concatenate([row.discrete for row in rows])
    return Actions(continuous.clip(-1, 1), discrete)
