"""The compiled code that walks the trees of `layout`: down to a leaf, and back up with its value.

It is one module, because Numba's cache does not notice when a function in another has changed.
"""

import math

import numpy as np
from numba import njit

from sparring.search.layout import NONE, Trees

# Gumbel search adds sigma(q) = (VISIT_OFFSET + the most visits) * VALUE_SCALE * q to the logits.
VISIT_OFFSET = 50
VALUE_SCALE = 0.1
MOST_CONSIDERED = 16  # Actions at the root.
# There q is rescaled to [0, 1] within each node. A spread below this share of the returns'
# range is not stretched further, since it is mostly noise.
LEAST_SPREAD = 0.1

# The weight of PUCT's exploration term, as a share of the range of values.
PUCT = 1.0
# A chance move is played anew until it has been played visits ** WIDENING times.
WIDENING = 0.75

compiled = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp"})


# Going down.


@compiled
def select_gumbel(trees: Trees, noise: np.ndarray, simulation: int, simulations: int) -> np.ndarray:
    """For each tree, the edge to expand, or NONE. `noise` has a number for each root's edge."""
    scores = np.empty(trees.nodes[: len(trees.bounds)]["edge_count"].max() + 64, np.float32)
    chosen = np.empty(len(trees.bounds), np.int64)
    for tree in range(len(chosen)):
        root = trees.nodes[tree]
        considered = min(MOST_CONSIDERED, root.edge_count, simulations)
        visits = _halving_visits(considered, simulation, simulations)
        edge = _best_at_root(trees, tree, noise, visits, scores)
        node = _follow(trees, edge)
        while node != NONE and not trees.nodes[node].proven:
            if trees.nodes[node].edge_count > len(scores):
                scores = np.empty(trees.nodes[node].edge_count, np.float32)
            edge = _most_wanted_edge(trees, tree, node, scores)
            node = _follow(trees, edge)
        chosen[tree] = _leaf_or_none(trees, tree, edge, node)
    return chosen


@compiled
def select_puct(trees: Trees) -> np.ndarray:
    """For each tree, the edge to expand, or NONE. This search can stop at any time."""
    chosen = np.full(len(trees.bounds), NONE, np.int64)
    for tree in range(len(chosen)):
        if trees.nodes[tree].proven:
            chosen[tree] = _possible_shortcut(trees, tree)
            continue
        node = tree
        edge = NONE
        while node != NONE and not trees.nodes[node].proven:
            edge = _highest_bound(trees, tree, node)
            node = _follow(trees, edge)
        chosen[tree] = _leaf_or_none(trees, tree, edge, node)
    return chosen


@compiled
def _possible_shortcut(trees: Trees, root: int) -> int:
    """An untried edge of a proven root or of its children, which might end the game sooner.

    A proof stops at the first win that it finds. Without this, a player might put off a win that
    is one move away, or think a position lost so slowly that it does not block a threat.
    """
    here = trees.nodes[root]
    edge = _untried_edge(trees, root)
    for index in range(here.first_edge, here.first_edge + here.edge_count):
        if edge == NONE and trees.edges[index].proven and here.moves_left > 1:
            edge = _untried_edge(trees, trees.edges[index].child)
    return edge


@compiled
def _untried_edge(trees: Trees, node: int) -> int:
    """One of a proven node's, unless that ends the game with its next move already."""
    here = trees.nodes[node]
    if here.moves_left > 1:
        for edge in range(here.first_edge, here.first_edge + here.edge_count):
            if not trees.edges[edge].visits:
                return edge
    return NONE


@compiled
def _leaf_or_none(trees: Trees, tree: int, edge: int, node: int) -> int:
    """A walk that ends at a proven node has nothing to expand, and only counts its visits."""
    if node == NONE:
        return edge
    _back_up(trees, tree, edge)
    return NONE


@compiled
def _halving_visits(considered: int, simulation: int, simulations: int) -> int:
    """How many visits the action that sequential halving takes next has had."""
    if considered == 1:
        return simulation
    phases = math.ceil(math.log2(considered))
    visits = 0
    while True:
        passes = max(1, simulations // (phases * considered))
        if simulation < passes * considered:
            return visits + simulation // considered
        simulation -= passes * considered
        visits += passes
        considered = max(2, considered // 2)


@compiled
def _best_at_root(
    trees: Trees, tree: int, noise: np.ndarray, visits: int, scores: np.ndarray
) -> int:
    """Of the root's edges with this many visits, the best by noise + logit + sigma(q)."""
    root = trees.nodes[tree]
    _improve_logits(trees, tree, tree, scores)
    best = root.first_edge
    best_score = -np.inf
    for index in range(root.edge_count):
        edge = root.first_edge + index
        score = scores[index] + noise[edge]
        if trees.edges[edge].visits == visits and score > best_score:
            best = edge
            best_score = score
    return best


@compiled
def _most_wanted_edge(trees: Trees, tree: int, node: int, scores: np.ndarray) -> int:
    """The edge whose share of the visits lags furthest behind the improved policy."""
    here = trees.nodes[node]
    _improve_logits(trees, tree, node, scores)
    _softmax(scores, here.edge_count)
    best = here.first_edge
    best_lag = -np.inf
    for index in range(here.edge_count):
        edge = here.first_edge + index
        lag = scores[index] - trees.edges[edge].visits / (1 + here.visits)
        if lag > best_lag:
            best = edge
            best_lag = lag
    return best


@compiled
def _improve_logits(trees: Trees, tree: int, node: int, scores: np.ndarray) -> None:
    """Write logit + sigma(completed q) for each of a node's edges."""
    here = trees.nodes[node]
    untried_q = _mixed_value(trees, node)
    low = np.inf
    high = -np.inf
    most_visits = 0
    has_chance = False
    for index in range(here.edge_count):
        edge = trees.edges[here.first_edge + index]
        q = edge.q if edge.visits else untried_q
        scores[index] = q
        low = min(low, q)
        high = max(high, q)
        most_visits = max(most_visits, edge.visits)
        has_chance |= edge.by_chance

    # Stretched, a few draws would vote for a gamble's usual outcome, whatever its mean.
    least_share = 1.0 if has_chance else LEAST_SPREAD
    spread = max(high - low, least_share * _value_range(trees, tree))
    weight = (VISIT_OFFSET + most_visits) * VALUE_SCALE / spread
    for index in range(here.edge_count):
        scores[index] = trees.edges[here.first_edge + index].logit + weight * (scores[index] - low)


@compiled
def _mixed_value(trees: Trees, node: int) -> float:
    """The mover's value of an untried move: the node's guess, mixed with those of tried moves."""
    here = trees.nodes[node]
    tried_prior = 1e-30
    weighted_q = 0.0
    for index in range(here.edge_count):
        edge = trees.edges[here.first_edge + index]
        if edge.visits:
            tried_prior += edge.prior
            weighted_q += edge.prior * edge.q
    guess = trees.guesses[node, here.player]
    return (guess + here.visits * weighted_q / tried_prior) / (1 + here.visits)


@compiled
def _highest_bound(trees: Trees, tree: int, node: int) -> int:
    """The edge with the highest q + c * prior * sqrt(N) / (1 + n)."""
    here = trees.nodes[node]
    untried_q = _mixed_value(trees, node)
    reach = PUCT * _value_range(trees, tree) * math.sqrt(1 + here.visits)
    best = here.first_edge
    best_bound = -np.inf
    for index in range(here.edge_count):
        edge = trees.edges[here.first_edge + index]
        bound = edge.q if edge.visits else untried_q
        if not edge.proven:
            bound += reach * edge.prior / (1 + edge.visits)
        if bound > best_bound:
            best = here.first_edge + index
            best_bound = bound
    return best


@compiled
def _follow(trees: Trees, edge: int) -> int:
    """The node to go on from, or NONE if the rules are to play this move."""
    move = trees.edges[edge]
    if not move.by_chance:
        return move.child
    if move.draws < (1 + move.visits) ** WIDENING:
        return NONE

    # Outcomes are visited as often as they were drawn. A proven one has nothing more to show.
    best = NONE
    best_lag = 0.0
    outcome = move.child
    while outcome != NONE:
        node = trees.nodes[outcome]
        lag = node.draws / (1 + node.visits)
        if not node.proven and lag > best_lag:
            best = outcome
            best_lag = lag
        outcome = node.sibling
    return best


@compiled
def _value_range(trees: Trees, tree: int) -> float:
    return trees.bounds[tree, 1] - trees.bounds[tree, 0]


@compiled
def _softmax(scores: np.ndarray, count: int) -> None:
    """In place, on the first `count`."""
    top = -np.inf
    for index in range(count):
        top = max(top, scores[index])
    total = 0.0
    for index in range(count):
        scores[index] = math.exp(scores[index] - top)
        total += scores[index]
    for index in range(count):
        scores[index] /= total


# Growing, and going up.


@compiled
def add_nodes(
    trees: Trees,
    first_node: int,
    first_edge: int,
    player: np.ndarray,
    mask: np.ndarray,
    returns: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write a node for each row. `logits` and `values` have rows only for the games that go on.

    `values` are ordered from the mover, as a network gives them.
    """
    players = returns.shape[1]
    live_row = 0
    for row in range(len(player)):
        index = first_node + row
        node = trees.nodes[index]
        node.first_edge = first_edge
        node.player = player[row]
        node.parent = node.sibling = NONE
        node.edge_count = node.visits = node.moves_left = node.key = 0
        node.draws = 1
        node.proven = player[row] < 0

        for seat in range(players):
            if node.proven:
                trees.guesses[index, seat] = returns[row, seat]
            else:
                trees.guesses[index, seat] = values[live_row, (seat - node.player) % players]
            trees.node_values[index, seat] = trees.guesses[index, seat]
        if node.proven:
            continue

        for action in range(mask.shape[1]):
            if mask[row, action]:
                _write_edge(trees, first_edge + node.edge_count, index, action, logits[live_row])
                node.edge_count += 1
        first_edge += node.edge_count
        live_row += 1


@compiled
def _write_edge(trees: Trees, index: int, node: int, action: int, logits: np.ndarray) -> None:
    edge = trees.edges[index]
    edge.action = action
    edge.parent = node
    edge.child = NONE
    edge.visits = edge.draws = 0
    edge.logit = logits[action]
    edge.prior = math.exp(logits[action])
    edge.q = 0
    edge.by_chance = edge.proven = False


@compiled
def attach_leaves(
    trees: Trees, chosen: np.ndarray, first_node: int, by_chance: np.ndarray, keys: np.ndarray
) -> None:
    """Hang the new nodes, in order, on the edges that were `chosen`, and back their values up."""
    row = 0
    for tree in range(len(chosen)):
        edge = chosen[tree]
        if edge == NONE:
            continue
        leaf = first_node + row
        trees.nodes[leaf].key = keys[row]
        trees.edges[edge].by_chance |= by_chance[row]
        if trees.nodes[leaf].proven:
            _widen_bounds(trees, tree, leaf)
        _add_outcome(trees, edge, leaf)
        _back_up(trees, tree, edge)
        row += 1


@compiled
def _widen_bounds(trees: Trees, tree: int, node: int) -> None:
    """Let a tree's bounds hold the returns of a game that has ended."""
    for seat in range(trees.guesses.shape[1]):
        trees.bounds[tree, 0] = min(trees.bounds[tree, 0], trees.guesses[node, seat])
        trees.bounds[tree, 1] = max(trees.bounds[tree, 1], trees.guesses[node, seat])


@compiled
def _add_outcome(trees: Trees, edge: int, leaf: int) -> None:
    """An outcome that the edge has had before only gains weight, and the new node is left out."""
    move = trees.edges[edge]
    move.draws += 1
    outcome = move.child
    while outcome != NONE:
        if trees.nodes[outcome].key == trees.nodes[leaf].key:
            trees.nodes[outcome].draws += 1
            return
        outcome = trees.nodes[outcome].sibling
    trees.nodes[leaf].parent = edge
    trees.nodes[leaf].sibling = move.child
    move.child = leaf


@compiled
def _back_up(trees: Trees, tree: int, edge: int) -> None:
    """Count a visit, and work the values out anew, from an edge up to its root."""
    while edge != NONE:
        node = trees.edges[edge].parent
        trees.edges[edge].visits += 1
        trees.nodes[node].visits += 1
        _revalue_edge(trees, edge)
        if not _prove(trees, tree, node):
            _revalue_node(trees, node)
        edge = trees.nodes[node].parent


@compiled
def _revalue_edge(trees: Trees, edge: int) -> None:
    """The mean over its outcomes, each weighted by how often it was drawn."""
    move = trees.edges[edge]
    for seat in range(trees.edge_values.shape[1]):
        total = 0.0
        outcome = move.child
        while outcome != NONE:
            total += trees.nodes[outcome].draws * trees.node_values[outcome, seat]
            outcome = trees.nodes[outcome].sibling
        trees.edge_values[edge, seat] = total / move.draws
    move.q = trees.edge_values[edge, trees.nodes[move.parent].player]
    move.proven = trees.nodes[move.child].proven and not move.by_chance


@compiled
def _revalue_node(trees: Trees, node: int) -> None:
    """The mean of its guess and its visits, less those to moves that are proven to be worse."""
    here = trees.nodes[node]
    best_q = -np.inf
    for edge in range(here.first_edge, here.first_edge + here.edge_count):
        if trees.edges[edge].visits:
            best_q = max(best_q, trees.edges[edge].q)

    for seat in range(trees.node_values.shape[1]):
        total = float(trees.guesses[node, seat])
        weight = 1
        for edge in range(here.first_edge, here.first_edge + here.edge_count):
            move = trees.edges[edge]
            if move.visits and not (move.proven and move.q < best_q):
                total += move.visits * trees.edge_values[edge, seat]
                weight += move.visits
        trees.node_values[node, seat] = total / weight


@compiled
def _prove(trees: Trees, tree: int, node: int) -> bool:
    """Settle a node if it has a proven win or only proven moves, and say whether it is settled."""
    here = trees.nodes[node]
    best = NONE
    all_are_proven = True
    for edge in range(here.first_edge, here.first_edge + here.edge_count):
        if not trees.edges[edge].proven:
            all_are_proven = False
        elif best == NONE or worth(trees, edge) > worth(trees, best):
            best = edge
    if best == NONE or not (all_are_proven or here.proven or _is_best_win(trees, tree, best)):
        return False

    here.proven = True
    here.moves_left = 1 + trees.nodes[trees.edges[best].child].moves_left
    for seat in range(trees.node_values.shape[1]):
        trees.node_values[node, seat] = trees.edge_values[best, seat]
    return True


@compiled
def worth(trees: Trees, edge: int) -> tuple[float, int]:
    """What proven edges are compared by. Win soon, and lose late, as the other may go wrong."""
    move = trees.edges[edge]
    moves_left = int(trees.nodes[move.child].moves_left)
    for seat in range(trees.edge_values.shape[1]):
        if move.q > trees.edge_values[edge, seat]:
            return move.q, -moves_left
    return move.q, moves_left


@compiled
def _is_best_win(trees: Trees, tree: int, edge: int) -> bool:
    """Whether an edge's mover beats all others, with the highest return that is known."""
    move = trees.edges[edge]
    players = trees.edge_values.shape[1]
    beaten = 0
    for seat in range(players):
        beaten += trees.edge_values[edge, seat] < move.q
    return 0 < beaten == players - 1 and move.q >= trees.bounds[tree, 1]


# What a Gumbel search has found.


@compiled
def conclude_gumbel(
    trees: Trees, noise: np.ndarray, actions: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each root: the move to play, the improved policy, and that policy's value."""
    count = len(trees.bounds)
    moves = np.empty(count, np.int64)
    policy = np.zeros((count, actions), np.float32)
    values = np.zeros((count, trees.node_values.shape[1]), np.float32)
    scores = np.empty(actions, np.float32)
    for tree in range(count):
        root = trees.nodes[tree]
        edges = trees.edges[root.first_edge : root.first_edge + root.edge_count]
        best = _best_at_root(trees, tree, noise, edges["visits"].max(), scores)
        moves[tree] = trees.edges[best].action

        _softmax(scores, root.edge_count)
        tried_share = 0.0
        for index in range(root.edge_count):
            policy[tree, edges[index].action] = scores[index]
            if edges[index].visits:
                share = scores[index] + 1e-9
                values[tree] += share * trees.edge_values[root.first_edge + index]
                tried_share += share
        values[tree] /= tried_share
        if root.proven:
            values[tree] = trees.node_values[tree]
    return moves, policy, values
