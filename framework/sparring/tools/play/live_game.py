"""One copy of a run's game, played move by move, so that a person can follow it or take a seat."""

import logging
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.envs import Agents, Step
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.seeds import derive_seed
from sparring.specs import Actions, NativeActor
from sparring.storage import run_of
from sparring.tools.entrants import build_player
from sparring.tools.play.text_view import TextView, text_view_for
from sparring.training.collection.episodes import MAX_EPISODE_STEPS

logger = logging.getLogger("sparring")


@attrs.frozen(kw_only=True)
class Showing:
    """What the command line asked for."""

    source: str
    seat: str | None  # The person's, or while watching the agent's against `opponent`.
    opponent: str | None
    games: int
    seed: int
    deterministic: (
        bool | None
    )  # None draws actions only where a predictable player can be exploited.


class Person:
    """Types a move's number or its name. Raises EOFError to leave."""

    def __init__(self, narrator: TextView, behavior: str) -> None:
        self.narrator = narrator
        self.behavior = behavior

    def decide(self, agent: Agents) -> Actions:
        moves = self.narrator.moves(self.behavior, agent)
        accepted = {name.strip().casefold(): choice for choice, name in moves.items()}
        labels = list(moves.values())
        distinct = len(accepted) == len(moves)
        if not (
            distinct and any(name.lstrip("-").isdecimal() for name in accepted)
        ):  # Or a number would mean two.
            accepted = (accepted if distinct else {}) | {str(choice): choice for choice in moves}
            labels = [f"{choice}:{name}" for choice, name in moves.items()]
        listing = textwrap.fill("  ".join(labels), 100, break_on_hyphens=False)
        print(f"\n{self.narrator.view(self.behavior, agent)}\n\nMoves: {listing}")
        while (typed := _ask("Your move: ")) not in accepted:
            if typed in ("q", "quit"):
                raise EOFError
            print(f"{typed!r} is not a legal move. Type one of those listed, or q to leave.")
        return Actions(np.zeros((1, 0), np.float32), np.array([[accepted[typed]]]))


def _ask(prompt: str) -> str:
    try:
        return input(prompt).strip().casefold()
    except UnicodeDecodeError:
        return "\N{REPLACEMENT CHARACTER}"


class Match:
    """An env of one copy, so that a slot is a seat, with an actor in each."""

    def __init__(self, env: Any, showing: Showing, registry: Registry) -> None:
        self.env = env
        self.showing = showing
        env.reset(showing.seed)
        self.narrator: TextView = text_view_for(env)
        self.names = [role.name for role in env.roles]
        numbers = {str(number): number for number in range(len(self.names))}
        seats = numbers | {name: number for number, name in enumerate(self.names)}
        if (seat := showing.seat or "0") not in seats:
            listed = ", ".join(f"{number} ({name})" for number, name in enumerate(self.names))
            raise InputError(f"--seat {seat}: this game has the seats {listed}.")
        self.seat = seats[seat]
        self.team = env.roles[seats[seat]].team

        greedy = (
            not self.narrator.needs_chance
            if showing.deterministic is None
            else showing.deterministic
        )
        run = (
            run_of(showing.source) if len(env.specs) > 1 else None
        )  # It fills the sides that a checkpoint lacks.
        parts = [*([run] if run else []), Path(showing.source)]
        own = other = build_player(showing.source, env, registry, deterministic=greedy, parts=parts)
        if showing.opponent is not None:
            if len({role.team for role in env.roles}) < 2:
                raise InputError(
                    "--opponent: this game has only one team, so there is no seat for an opponent."
                )
            other = build_player(showing.opponent, env, registry, deterministic=greedy)
        # A role keeps the env's own name for its behavior, even where the config has renamed an only one.
        self.behaviors = [
            role.behavior if len(env.specs) > 1 else next(iter(env.specs)) for role in env.roles
        ]
        players = [own if role.team == self.team else other for role in env.roles]
        self.actors: list[Any] = [
            player[name] for player, name in zip(players, self.behaviors, strict=True)
        ]
        self._rng = np.random.default_rng(derive_seed(showing.seed, "acting"))

    def game(self, number: int, announce: bool = False) -> Iterator[Step]:
        """The steps of one game, from the first to the one with the result."""
        step = self.env.reset(derive_seed(self.showing.seed, "game", number))
        memories: dict[int, np.ndarray] = {}
        for _ in range(MAX_EPISODE_STEPS):
            yield step
            if step.results:
                return
            for _, ended in one_by_one(step.ended):
                memories.pop(int(ended.slot[0]), None)
            moves = [
                (name, agent, self._act(agent, memories))
                for name, agent in one_by_one(step.deciding)
            ]
            if (
                announce
            ):  # Only now, so that nobody learns of a simultaneous move before making their own.
                for move in moves:
                    self._announce(*move)
            step = self.env.step(
                {name: _joined([m[2] for m in moves if m[0] == name]) for name in step.deciding}
            )
        logger.warning("The game had not ended after %d steps, and was cut.", MAX_EPISODE_STEPS)

    def result(self, step: Step) -> str:
        scores = step.results[0].scores
        if len(scores) == 1:
            return f"return {next(iter(scores.values())):.4g}"
        members = {
            team: [role.name for role in self.env.roles if role.team == team] for team in scores
        }
        return ", ".join(
            f"{' + '.join(members[team])} {score + 0.0:.4g}" for team, score in scores.items()
        )

    def _announce(self, behavior: str, agent: Agents, actions: Actions) -> None:
        slot = int(agent.slot[0])
        if not isinstance(self.actors[slot], Person):
            print(
                f"{self.names[slot]} plays {self.narrator.moves(behavior, agent)[actions.discrete[0, 0]]}."
            )

    def _act(self, agent: Agents, memories: dict[int, np.ndarray]) -> Actions:
        actor = self.actors[slot := int(agent.slot[0])]
        if isinstance(actor, Person):
            return actor.decide(agent)
        if isinstance(actor, NativeActor):
            return actor.choose([self.env.native_view(slot)], agent.mask, self._rng)
        memory = memories.get(slot, np.zeros((1, actor.memory_size), np.float32))
        actions, _, memories[slot] = actor.act(agent.obs, agent.mask, memory, self._rng)
        return actions


def one_by_one(by_behavior: Mapping[str, Agents]) -> list[tuple[str, Agents]]:
    return [
        (name, agents[np.array([row])])
        for name, agents in by_behavior.items()
        for row in range(len(agents))
    ]


def _joined(parts: list[Actions]) -> Actions:
    continuous = np.concatenate([part.continuous for part in parts])
    return Actions(continuous.clip(-1, 1), np.concatenate([part.discrete for part in parts]))
