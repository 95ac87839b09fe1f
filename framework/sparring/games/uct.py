"""Monte Carlo tree search with random rollouts, for a game that is a plain class.

It is the search of OpenSpiel's `MCTSBot`: UCT (Kocsis and Szepesvári, 2006) with one rollout for
each leaf, and a solver. Agents are measured against it, so it must not be made stronger or weaker.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparring.games.copying import copier_for
from sparring.games.faults import describe_crash
from sparring.games.plain import search_error
from sparring.games.simulator import MOST_MOVES

EXPLORATION = 2.0  # The constant c of UCT, for returns from -1 to 1.
LEAST_RESULTS = 16  # That are seen before the highest is taken for the best that can be had.


class _Node:
    """A move, and what is known of the position after it."""

    __slots__ = ("action", "by_chance", "children", "player", "solved", "total", "visits")

    def __init__(self, action: int, player: int) -> None:
        self.action = action
        self.player = player  # Who makes the move.
        self.visits = 0
        self.total = 0.0  # Of that player's returns.
        self.by_chance = False
        self.solved: Sequence[float] | None = None  # The returns under perfect play, once known.
        # The moves that can follow, by how chance fell. Without chance the only key is None.
        self.children: dict[Any, list[_Node]] = {}

    @property
    def value(self) -> float:
        """What the move gives the player who makes it."""
        return self.total / self.visits if self.solved is None else self.solved[self.player]


def uct_move(game: Any, simulations: int, rng: np.random.Generator) -> int:
    """Choose a move. The game is left unchanged.

    Raises:
        EnvError: The game's code failed.
    """
    search = _Search(rng, copier_for(type(game)))
    root = _Node(action=-1, player=game.player)
    try:
        for _ in range(simulations):
            search.simulate(root, game)
            if root.solved is not None:
                break
    except (Exception, SystemExit) as error:
        raise search_error(describe_crash(error), search.game) from error
    return int(_best(root.children[None]).action)


def _best(moves: list[_Node]) -> _Node:
    """The most visited move, unless one is known to give more than that has so far."""
    solved = [move for move in moves if move.solved is not None]
    others = [move for move in moves if move.solved is None and move.visits]
    candidates = []
    if solved:
        candidates.append(max(solved, key=lambda move: (move.value, move.visits)))
    if others:
        candidates.append(max(others, key=lambda move: (move.visits, move.total)))
    # Between equal values, a certain gain is better than a likely one, and a certain loss worse.
    is_gain = bool(solved) and candidates[0].value > min(candidates[0].solved or ())
    return max(candidates if is_gain else candidates[::-1], key=lambda move: move.value)


class _Search:
    def __init__(self, rng: np.random.Generator, copy: Callable[[Any], Any]) -> None:
        self._copy = copy
        self.game: Any = None  # The copy that is being played.
        self._rng = rng
        self._chooser = random.Random(int(rng.integers(2**63)))  # NumPy is slow for single draws.
        # A class does not say what its returns range over, so these are the extremes so far.
        self._low = math.inf
        self._high = -math.inf
        self._results = 0

    def simulate(self, root: _Node, start: Any) -> None:
        self.game = self._copy(start)
        path = self._descend(root)
        leaf = path[-1]
        result = self.game.returns()
        is_certain = result is not None
        returns = list(map(float, result if is_certain else self._roll_out()))
        if is_certain and not leaf.by_chance:
            leaf.solved = returns
        self._low = min(self._low, *returns)
        self._high = max(self._high, *returns)
        self._results += 1

        for node in reversed(path):
            node.visits += 1
            node.total += returns[node.player]
            if is_certain and node is not leaf and not node.by_chance:
                node.solved = self._solution(node.children[None])
            is_certain = node.solved is not None

    def _descend(self, root: _Node) -> list[_Node]:
        """Play the tree's best moves, down to one that has not been tried or to the game's end."""
        game = self.game
        generator = self._rng.bit_generator
        node = root
        path = [root]
        while node.visits and game.returns() is None:
            outcome = None
            if node.by_chance:
                outcome = _outcome_key(game)
            if outcome not in node.children:
                moves = [_Node(action, game.player) for action in game.legal_actions()]
                self._chooser.shuffle(moves)
                node.children[outcome] = moves
                if node.by_chance:  # This outcome is new, so it is the leaf.
                    break

            node = self._select(node.children[outcome])
            before = None if node.visits else generator.state
            game.play(node.action, self._rng)
            if before is not None:
                node.by_chance = generator.state != before
            path.append(node)
        return path

    def _select(self, moves: list[_Node]) -> _Node:
        visits = 1  # The position's own first one.
        for move in moves:
            if not move.visits:
                return move
            visits += move.visits
        reach = EXPLORATION * ((self._high - self._low) / 2 or 1) * math.sqrt(math.log(visits))

        def upper_bound(move: _Node) -> float:
            if move.solved is not None:
                return move.solved[move.player]
            return move.total / move.visits + reach / math.sqrt(move.visits)

        return max(moves, key=upper_bound)

    def _roll_out(self) -> Sequence[float]:
        game = self.game
        draw = self._chooser.random
        rng = self._rng
        for _ in range(MOST_MOVES):
            actions = game.legal_actions()
            if not isinstance(actions, list):
                actions = list(map(int, actions))
            game.play(actions[int(draw() * len(actions))], rng)
            returns = game.returns()
            if returns is not None:
                return returns
        return [0.0] * game.num_players

    def _solution(self, moves: list[_Node]) -> Sequence[float] | None:
        """The best known result, if all are known or none could be better."""
        player = moves[0].player
        known = [move.solved for move in moves if move.solved is not None]
        best = max(known, key=lambda returns: returns[player])
        others = [value for seat, value in enumerate(best) if seat != player]
        is_highest = best[player] >= self._high and self._results >= LEAST_RESULTS
        is_win = is_highest and best[player] > max(others, default=math.inf)
        return best if is_win or len(known) == len(moves) else None


def _outcome_key(game: Any) -> tuple[Any, ...]:
    view = np.asarray(game.observe(game.player)).tobytes()
    return game.player, view, *game.legal_actions()
