"""One copy of a run's game, played move by move, so that a person can follow it or take a seat."""

import functools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.envs import Agents, Step
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.trained.levels.record import level_of
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.search.player import NO_SEARCH, Budget
from sparring.seeds import derive_seed
from sparring.selfplay import Player
from sparring.specs import Actions
from sparring.storage import run_of
from sparring.tools.entrants import build_player
from sparring.tools.play.human import HumanPlayer
from sparring.tools.play.seats import (
    ask_actor,
    behavior_of_each_seat,
    find_seat,
    join_moves,
    single_agents,
)
from sparring.tools.play.text_view import TextView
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
        level: The level at which the run plays, in place of `deterministic` and `budget`.
    """

    source: str
    seat: str | None
    opponent: str | None
    games: int
    seed: int
    deterministic: bool | None
    trust_checkpoint: bool = False
    budget: Budget = NO_SEARCH
    level: int | None = None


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

    def __init__(self, text_view: TextView, options: PlayOptions, registry: Registry) -> None:
        self.env = env = text_view.env
        self.options = options
        env.reset(options.seed)
        self.text_view = text_view
        self.seat_names = [role.name for role in env.roles]
        self.seat = find_seat(options.seat or "0", self.seat_names)
        self.team = env.roles[self.seat].team
        self.behaviors = behavior_of_each_seat(env)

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
        self.text_view.forget_final_state()
        memories: dict[int, np.ndarray] = {}  # By seat.
        for _ in range(MAX_EPISODE_STEPS):
            yield step
            if step.results:
                return
            for _, ended in single_agents(step.ended):
                memories.pop(int(ended.slot[0]), None)
            step = self.env.step(self._decide(step, memories, announce))
        logger.warning("The game had not ended after %d steps, and was cut.", MAX_EPISODE_STEPS)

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
        if options.level is None:
            own = build(options.source, paths=paths)
        else:
            game = StoredGame(options.source, registry, options.trust_checkpoint)
            own = game.player(level_of(game, options.level))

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
        if announce:
            for (behavior, agent), move in zip(deciding, moves, strict=True):
                self._announce(behavior, agent, move)
        return join_moves(deciding, moves)

    def _act(self, agent: Agents, memories: dict[int, np.ndarray]) -> Actions:
        actor = self.actors[int(agent.slot[0])]
        if isinstance(actor, HumanPlayer):
            return actor.decide(agent)
        return ask_actor(actor, self.env, agent, memories, self._rng)

    def _announce(self, behavior: str, agent: Agents, actions: Actions) -> None:
        seat = int(agent.slot[0])
        if isinstance(self.actors[seat], HumanPlayer):
            return
        move_names = self.text_view.moves(behavior, agent)
        print(f"{self.seat_names[seat]} plays {move_names[actions.discrete[0, 0]]}.")
