"""Search at play time, where nothing is to be explored and the budget may be a time."""

import math
import numbers
import time
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from sparring.errors import InputError
from sparring.games.simulator import Simulator
from sparring.search.evaluators import CriticEvaluator, Evaluator
from sparring.search.forest import MOST_NODES, Forest, load_kernels, warm_up_kernels
from sparring.search.gumbel import without_garbage_collection
from sparring.search.layout import NONE
from sparring.specs import Actions, Observations

MOST_SIMULATIONS = 100_000
# The priors are flattened by this, and then this share of them is spread evenly. A network that is
# sure of the wrong move would otherwise keep the search from ever trying the right one.
PRIOR_TEMPERATURE = 1.5
EVEN_SHARE = 0.05
# A move is nearly as good as the best if it has this share of its visits, and a value that is
# lower by at most this share of the range.
NEAR_VISITS = 0.25
NEAR_VALUE = 0.01


@attrs.frozen(kw_only=True)
class Budget:
    """How long to search each position. With both limits, the first that is reached counts.

    Raises:
        InputError: A limit is not a positive number, or is too large.
    """

    simulations: int | None = None
    seconds: float | None = None

    def __attrs_post_init__(self) -> None:
        count = self.simulations
        is_count = isinstance(count, numbers.Integral) and not isinstance(count, bool)
        if count is not None and not (is_count and 0 <= count <= MOST_SIMULATIONS):
            raise InputError(
                f"simulations must be a whole number from 0 to {MOST_SIMULATIONS:,}, not {count!r}."
            )
        limit = self.seconds
        is_number = isinstance(limit, numbers.Real) and not isinstance(limit, bool)
        if limit is not None and not (is_number and 0 < limit < math.inf):
            raise InputError(f"seconds must be a number above 0, not {limit!r}.")

    @property
    def searches(self) -> bool:
        """False for playing straight from the network."""
        return bool(self.seconds if self.simulations is None else self.simulations)


NO_SEARCH = Budget()


@attrs.frozen(kw_only=True)
class RankedMove:
    """One legal move, as an agent sees it.

    Attributes:
        action: Its number.
        value: The return that the mover expects after it. None if the search never tried it.
        visits: How many simulations began with it.
        prior: The probability that the search began with, which follows the network's.
        proven: Whether the search has seen that best play ends the game with `value`.
    """

    action: int
    value: float | None
    visits: int
    prior: float
    proven: bool


@attrs.frozen(kw_only=True)
class Analysis:
    """What an agent makes of a position.

    Attributes:
        player: Whose move it is.
        value: The return that the mover expects, in the game's own units.
        values: The same for every player, by their numbers.
        moves: The legal moves, the best first.
    """

    player: int
    value: float
    values: list[float]
    moves: list[RankedMove]


class SearchPlayer:
    """A `NativeActor` that plays the best move that it can find.

    Attributes:
        deterministic: If false, it draws among the moves that are nearly as good as the best.
        simulator: The game's rules.
    """

    def __init__(self, evaluator: Evaluator, simulator: Simulator, budget: Budget) -> None:
        self.deterministic = True
        load_kernels()
        self._evaluator = evaluator
        self.simulator = simulator
        self._budget = budget

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first move takes no longer than others."""
        warm_up_kernels()

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        """Search each position. With a time limit they are searched one by one."""
        moves = []
        for forest in self._forests(views, rng):
            moves += [self._pick(forest, tree, rng) for tree in range(len(forest.trees.bounds))]
        return Actions(np.empty((len(views), 0), np.float32), np.array(moves, np.int64)[:, None])

    def analyze(self, state: Any, rng: np.random.Generator) -> Analysis:
        """Search one position, and rank its moves."""
        return self.analyze_all([state], rng)[0]

    def analyze_all(self, states: Sequence[Any], rng: np.random.Generator) -> list[Analysis]:
        """Do the same for several, side by side."""
        analyses = []
        for forest in self._forests(states, rng):
            trees = forest.trees
            analyses += [self._analysis(trees, tree) for tree in range(len(trees.bounds))]
        return analyses

    def judge(self, obs: Observations, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the evaluator says, with flatter priors."""
        logits, values = self._evaluator.judge(obs, mask)
        if not self._budget.searches:
            return logits, values
        priors = np.exp(logits / PRIOR_TEMPERATURE)
        priors *= (1 - EVEN_SHARE) / priors.sum(1, keepdims=True)
        priors += EVEN_SHARE / mask.sum(1, keepdims=True, dtype=np.float32)
        return np.log(priors), values

    def return_bounds(self) -> tuple[float, float]:
        """Those of the evaluator."""
        return self._evaluator.return_bounds()

    def _forests(self, states: Sequence[Any], rng: np.random.Generator) -> Iterator[Forest]:
        simulations = self._budget.simulations
        size = 1 if self._budget.seconds or not simulations else max(1, MOST_NODES // simulations)
        for start in range(0, len(states), size):
            with without_garbage_collection():
                forest = self._search(states[start : start + size], rng)
            yield forest

    def _analysis(self, trees: Any, tree: int) -> Analysis:
        ranked = self._ranked_edges(trees, tree)
        moves = [_describe(trees.edges[edge]) for edge in ranked]
        values = trees.edge_values[ranked[0]] if moves[0].visits else trees.node_values[tree]
        player = int(trees.nodes[tree]["player"])
        return Analysis(
            player=player, value=float(values[player]), values=values.tolist(), moves=moves
        )

    def _search(self, states: Sequence[Any], rng: np.random.Generator) -> Forest:
        budget = self._budget
        simulations = budget.simulations or (MOST_SIMULATIONS if budget.searches else 0)
        own_rng = np.random.default_rng(rng.integers(2**63))
        if isinstance(self._evaluator, CriticEvaluator):
            self._evaluator.sample_returns(self.simulator, states, own_rng)
        deadline = time.monotonic() + (budget.seconds or math.inf)
        forest = Forest(states, self.simulator, self, own_rng, budget.simulations or 0)
        kernels = load_kernels()
        for _ in range(simulations):
            are_proven = forest.trees.nodes["proven"][: len(states)].all()
            chosen = kernels.select_puct(forest.trees)
            forest.grow(chosen)
            is_settled = are_proven and (chosen == NONE).all()
            if is_settled or time.monotonic() > deadline:
                break
        return forest

    def _pick(self, forest: Forest, tree: int, rng: np.random.Generator) -> int:
        edges = forest.trees.edges[self._ranked_edges(forest.trees, tree)]
        best = edges[0]
        if self.deterministic or best["proven"] or not best["visits"]:
            return int(best["action"])
        low, high = forest.trees.bounds[tree]
        is_near = edges["visits"] >= NEAR_VISITS * best["visits"]
        is_near &= edges["q"] >= best["q"] - NEAR_VALUE * (high - low)
        return int(rng.choice(edges["action"][is_near]))

    def _ranked_edges(self, trees: Any, tree: int) -> list[int]:
        """A root's edges by their visits, except that a proven one goes by its value."""
        root = trees.nodes[tree]
        indices = range(root["first_edge"], root["first_edge"] + root["edge_count"])
        edges = {index: trees.edges[index] for index in indices}

        def trust(index: int) -> tuple[float, ...]:
            edge = edges[index]
            return edge["visits"], edge["q"], edge["prior"]

        def worth(index: int) -> tuple[float, ...]:
            return *load_kernels().worth(trees, index), *trust(index)

        proven = sorted((each for each in edges if edges[each]["proven"]), key=worth, reverse=True)
        others = sorted(edges.keys() - proven, key=trust, reverse=True)
        if root["proven"] or not others:
            return proven + others
        leader = edges[others[0]]
        bar = leader["q"] if leader["visits"] else trees.guesses[tree, root["player"]]
        better = [each for each in proven if edges[each]["q"] >= bar]
        return better + others + proven[len(better) :]


def _describe(edge: np.void) -> RankedMove:
    return RankedMove(
        action=int(edge["action"]),
        value=float(edge["q"]) if edge["visits"] else None,
        visits=int(edge["visits"]),
        prior=float(edge["prior"]),
        proven=bool(edge["proven"]),
    )
