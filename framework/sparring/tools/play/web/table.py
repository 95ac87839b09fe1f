"""One game between a person and the run."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sparring.envs import Agents, Step
from sparring.running.trained.levels.players import Tempered, as_actions
from sparring.seeds import derive_seed
from sparring.specs import Actions, State
from sparring.tools.move_names import move_names
from sparring.tools.play.seats import ask_actor, join_moves, single_agents
from sparring.tools.play.web.scene import Look, Scene
from sparring.tools.play.web.venue import Venue
from sparring.training.collection.evaluation import MAX_EPISODE_STEPS


class RefusalError(Exception):
    """A request that the game does not allow now. The game is unchanged."""


class Move(NamedTuple):
    """A move that was made."""

    seat: int
    action: int
    name: str


class _Turn(NamedTuple):
    """A position in which the person was to move."""

    env_state: State
    moves: int
    memories: dict[int, np.ndarray]


class Table:
    """It has an env of its own, until `close`.

    Where the others' moves are public, each waits for a call of `advance`, so that the page can
    show them one by one. Elsewhere they are made at once, since even their number may be a secret.

    Attributes:
        venue: What the tables share.
        seat: The person's.
        level: That of the other seats.
        seed: Picks the game.
        scene: What the person may see.
        moves: All that were made, also the secret ones.
        scores: By team, once the game is over.
        version: Counts the requests that have changed the game.
    """

    def __init__(self, venue: Venue, seat: int, level: int, seed: int) -> None:
        self.venue = venue
        self.seat = seat
        self.level = level
        self.seed = seed
        self.moves: list[Move] = []
        self.scores: Mapping[int, float] | None = None
        self.version = 0
        self._player = venue.player(level)
        self._rng = np.random.default_rng(derive_seed(seed, "acting"))
        self._memories: dict[int, np.ndarray] = {}  # By seat. The person's is for the hints.
        self._turns: list[_Turn] = []
        self._last_look: Look | None = None

        self._opened = contextlib.ExitStack()
        scene = self._opened.enter_context(venue.scene(seat))
        self._sit_down(scene, scene.env.reset(seed))
        self._make_secret_moves()

    @property
    def shows_moves(self) -> bool:
        """Whether the person may know the others' moves, and whose turn it is."""
        return self.scene.text_view.shows_moves

    @property
    def movers(self) -> dict[int, Agents]:
        """Those who are to move, by seat."""
        deciding = single_agents(self._step.deciding) if self.scores is None else []
        return {int(agent.slot[0]): agent for _, agent in deciding}

    @property
    def can_undo(self) -> bool:
        """Whether the person has a move to take back."""
        return bool(self._turns)

    def look(self) -> Look:
        """The present position, or the last one."""
        return self._last_look or self.scene.look()

    def legal_moves(self) -> dict[int, str]:
        """The person's, with their names. There are none at another's turn."""
        agent = self.movers.get(self.seat)
        if agent is None:
            return {}
        return self.scene.text_view.moves(self.venue.behaviors[self.seat], agent)

    def play(self, action: int) -> None:
        """Make the person's move."""
        agent = self._own_turn()
        if action not in self.legal_moves():
            raise RefusalError("That move is not legal here.")
        if self.venue.is_open:
            self._turns.append(
                _Turn(self.scene.env.state_dict(), len(self.moves), dict(self._memories))
            )
        policy = self.venue.game.policies[self.venue.behaviors[self.seat]]
        if policy.memory_size:
            ask_actor(Tempered(policy, 0.0), self.scene.env, agent, self._memories, self._rng)
        self._make_moves(as_actions(np.array([action])))
        self._make_secret_moves()
        self.version += 1

    def advance(self) -> None:
        """Let the run make its next move."""
        if self.scores is not None or self.seat in self.movers:
            raise RefusalError("It is not the agent's turn.")
        self._make_moves(None)
        self.version += 1

    def undo(self) -> None:
        """Go back to before the person's last move."""
        if not self.venue.is_open:
            raise RefusalError("This game hides something, so a move cannot be taken back.")
        if not self._turns:
            raise RefusalError("You have no move to take back.")

        # The replay is in a new env, so that the game is kept if it fails.
        with contextlib.ExitStack() as opened:
            scene = opened.enter_context(self.venue.scene(self.seat))
            step = scene.env.load_state_dict(self._turns[-1].env_state)
            if step is None:
                raise RefusalError("This game does not repeat from its seed, so it has no undo.")
            self._opened.close()
            self._opened = opened.pop_all()

        turn = self._turns.pop()
        del self.moves[turn.moves :]
        self._memories = turn.memories
        self.scores = self._last_look = None
        self._sit_down(scene, step)
        self.version += 1

    def advise(self) -> dict[str, Any]:
        """What the run at full strength makes of the person's turn."""
        behavior = self.venue.behaviors[self.seat]
        memory = self._memories.get(self.seat)
        return self.venue.adviser.advise(self.scene.env, behavior, self._own_turn(), memory)

    def close(self) -> None:
        """Release the env."""
        self._opened.close()

    def _own_turn(self) -> Agents:
        if self.seat not in self.movers:
            raise RefusalError("It is not your turn." if self.movers else "The game is over.")
        return self.movers[self.seat]

    def _sit_down(self, scene: Scene, step: Step) -> None:
        self.scene = scene
        self._step = step
        scene.note(step)
        # The env starts its next game within the step that ends one.
        scene.env.before_restart(lambda arena: self._keep_last_look())

    def _keep_last_look(self) -> None:
        self._last_look = self.scene.look()

    def _make_secret_moves(self) -> None:
        while not self.shows_moves and self.scores is None and self.seat not in self.movers:
            self._make_moves(None)

    def _make_moves(self, own_move: Actions | None) -> None:
        """One step of the env. In it the others move too, if they are to move at the same time."""
        env = self.scene.env
        deciding = single_agents(self._step.deciding)
        chosen, made = [], []
        for behavior, agent in deciding:
            seat = int(agent.slot[0])
            move = own_move if seat == self.seat else None
            move = move or ask_actor(self._player[behavior], env, agent, self._memories, self._rng)
            action = int(move.discrete[0, 0])
            (name,) = move_names(env, env.specs[behavior], seat, [action])
            chosen.append(move)
            made.append(Move(seat, action, name))

        self._step = env.step(join_moves(deciding, chosen))
        self.moves += made
        self.scene.note(self._step)
        for _, ended in single_agents(self._step.ended):
            self._memories.pop(int(ended.slot[0]), None)
        if self._last_look is not None:
            self._last_look = self.scene.at_the_end(self._last_look)
            self.scores = self._step.results[0].scores
        elif len(self.moves) >= MAX_EPISODE_STEPS:
            self.scores = dict.fromkeys(self.venue.game.teams, 0.0)
