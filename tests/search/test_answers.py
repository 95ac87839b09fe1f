"""Each search finds answers that can be worked out by hand: Gumbel's, PUCT and `mcts:N`."""

import copy

import numpy as np
import pyspiel
import pytest

from sparring.config import load_config
from sparring.envs import EnvContext
from sparring.errors import EnvError
from sparring.games.uct import uct_move
from sparring.search.gumbel import gumbel_search
from sparring.search.player import Budget, SearchPlayer
from sparring.testing import Sticks


@pytest.fixture(params=["gumbel", "puct", "uct"])
def moves(request, rules_of, searcher):
    """Give the moves that one of the searches makes in some positions of one class."""

    def moves(games, simulations=400, **args):
        game_class = type(games[0])
        rng = np.random.default_rng(0)
        if request.param == "uct":
            return [uct_move(game, simulations, rng) for game in games]
        if request.param == "puct":
            player = searcher(game_class, simulations, **args)
            return player.choose(games, None, rng).discrete[:, 0].tolist()
        simulator, evaluator = rules_of(game_class, **args)
        return gumbel_search(games, simulator, evaluator, simulations, seed=0).action.tolist()

    return moves


def sticks(count, players=2):
    game = Sticks(np.random.default_rng(0), players=players)
    game.sticks = count
    return game


def tree_game(tree, players=2):
    """A game from nested `(mover, [subtrees])`. A list is a result, and a function is chance."""

    class Tree:
        num_players, num_actions, perfect_information = players, 2, True

        def __init__(self, rng):
            self.node = tree
            self.path = 1

        player = property(lambda self: self.node[0])

        def legal_actions(self):
            return range(len(self.node[1]))

        def play(self, action, rng):
            self.node = self.node[1][action]
            self.path = 2 * self.path + action
            if callable(self.node):
                side, self.node = self.node(rng)
                self.path = 2 * self.path + side

        def returns(self):
            return self.node if isinstance(self.node, list) else None

        def observe(self, player):
            return [self.path]

    return Tree(None)


def coin(chance, heads, tails):
    return lambda rng: (0, heads) if rng.random() < chance else (1, tails)


WIN, LOSS, DRAW = [1, -1], [-1, 1], [0, 0]


def test_it_leaves_a_multiple_of_three_sticks_and_changes_no_game(moves):
    counts = [1, 2, 4, 5, 7, 8]
    games = [sticks(count) for count in counts]
    assert moves(games) == [count % 3 - 1 for count in counts]
    assert [game.sticks for game in games] == counts


def test_an_extra_turn_is_the_movers_own(moves):
    # After the first move the same player moves again, and after the second the other does.
    assert moves([tree_game((0, [(0, [LOSS, WIN]), (1, [LOSS, WIN])]))]) == [0]
    assert moves([tree_game((1, [(0, [LOSS, WIN]), (1, [LOSS, WIN])]))]) == [1]


def test_a_narrow_win_beats_a_narrow_loss_that_takes_longer_to_see(moves):
    slow_loss = (1, [(0, [[-5, 5], [-1, 1]]), (0, [[5, -5], [-1, 1]])])
    assert moves([tree_game((0, [slow_loss, [0.5, -0.5]]))]) == [1]


def test_returns_may_be_numpy_flags(moves):
    assert moves([tree_game((0, [[np.False_, np.True_], [np.True_, np.False_]]))]) == [1]


def test_each_of_three_players_plays_for_itself(moves):
    # Player 1 would rather take 2 than spoil player 0's 3, so trusting it beats the safe 1.
    tree = (0, [(2, [[1, 0, 0], [1, 0, 1]]), (1, [[0, 1, 3], [3, 2, 0]])])
    assert moves([tree_game(tree, players=3)]) == [1]


@pytest.mark.parametrize(("chance", "best"), [(5 / 6, 1), (1 / 6, 0)])
def test_it_takes_the_better_gamble(moves, chance, best):
    assert moves([tree_game((0, [DRAW, coin(chance, WIN, LOSS)]))] * 8) == [best] * 8


def test_it_goes_by_the_mean_of_a_gamble_and_not_by_its_usual_outcome(moves):
    rare_prize = coin(0.3, [10, -10], [-1, 1])  # 2.3 on average.
    assert moves([tree_game((0, [DRAW, rare_prize]))] * 8, simulations=1000).count(1) >= 7


def test_it_answers_each_roll_in_its_own_way(moves):
    # Whoever sees the coin can then win. A search that mixed the two sides would expect a draw.
    seen = coin(0.5, (0, [WIN, LOSS]), (0, [LOSS, WIN]))
    assert moves([tree_game((0, [[0.4, -0.4], seen]))] * 8) == [1] * 8


def test_a_fault_in_an_imagined_position_shows_the_line_and_the_position(moves):
    class Brittle(Sticks):
        def play(self, action, rng):
            super().play(action, rng)
            assert self.sticks != 77, "seventy-seven"

    game = Brittle(np.random.default_rng(0))
    game.sticks, game.most = 80, 10
    with pytest.raises(EnvError, match=r"(?s)seventy-seven.*test_answers.py, line.*'sticks': 7"):
        moves([game])


def test_the_improved_policy_and_its_value_follow_the_formula(rules_of):
    game = tree_game((1, [[0.6, -0.6], [-0.6, 0.6]]))
    found = gumbel_search([game], *rules_of(type(game)), simulations=2, seed=0)
    # Each move has one visit, and their values are rescaled to 0 and 1.
    odds = np.exp((50 + 1) * 0.1)
    assert found.policy[0] == pytest.approx([1 / (1 + odds), odds / (1 + odds)], rel=1e-3)
    assert found.value[0] == pytest.approx([-0.6, 0.6])
    assert found.player.tolist() == [1]


def test_without_a_difference_in_value_moves_are_drawn_from_the_prior(rules_of, ignorant):
    class Biased(ignorant):
        def judge(self, obs, mask):
            logits = np.log(np.tile(np.float32([0.2, 0.8]), (len(mask), 1)))
            return logits, np.zeros((len(mask), 2), np.float32)

    game = tree_game((0, [DRAW, DRAW]))
    simulator, _ = rules_of(type(game))
    found = gumbel_search([game] * 2000, simulator, Biased(2), simulations=4, seed=0)
    assert found.action.mean() == pytest.approx(0.8, abs=0.03)


def test_an_analysis_proves_a_win_and_prefers_the_quickest(searcher):
    game = tree_game((1, [(0, [LOSS]), LOSS]))
    analysis = searcher(type(game), 50).analyze(game, np.random.default_rng(0))
    assert (analysis.player, analysis.value, analysis.values) == (1, 1, [-1, 1])
    assert (analysis.moves[0].action, analysis.moves[0].proven) == (1, True)


def test_a_lost_position_is_drawn_out(searcher):
    game = tree_game((0, [LOSS, (1, [(0, [LOSS])])]))
    analysis = searcher(type(game), 50).analyze(game, np.random.default_rng(0))
    assert [(move.action, move.value) for move in analysis.moves] == [(1, -1), (0, -1)]


def test_it_takes_a_win_at_once_and_blocks_one_even_when_it_has_proven_a_slow_one(rules_of):
    class Stubborn:
        def return_bounds(self):
            return -1, 1

        def judge(self, obs, mask):
            logits = np.tile(np.float32([0, -30]), (len(mask), 1))
            return logits, np.zeros((len(mask), 2), np.float32)

    def best_move(tree):
        game = tree_game(tree)
        player = SearchPlayer(Stubborn(), rules_of(type(game))[0], Budget(simulations=200))
        return player.analyze(game, np.random.default_rng(0)).moves[0].action

    assert best_move((0, [(0, [WIN]), WIN])) == 1
    slowly = (1, [(1, [(1, [LOSS])])])
    assert best_move((0, [(1, [slowly, LOSS]), (1, [(1, [LOSS])])])) == 1


def test_no_line_of_tic_tac_toe_beats_it(ignorant):
    config = load_config({"environment": {"type": "openspiel", "id": "tic_tac_toe"}})
    simulator = config.environment.build(EnvContext(config=config)).simulator()
    player = SearchPlayer(ignorant(2), simulator, Budget(simulations=10_000))

    for seat in (0, 1):
        states = [pyspiel.load_game("tic_tac_toe").new_initial_state()]
        while states:
            if states[0].current_player() == seat:
                chosen = player.choose(states, None, np.random.default_rng(0)).discrete[:, 0]
                states = [state.child(move) for state, move in zip(states, chosen, strict=True)]
            else:
                states = [state.child(move) for state in states for move in state.legal_actions()]
            assert all(state.returns()[seat] >= 0 for state in states)
            states = list({str(each): each for each in states if not each.is_terminal()}.values())


def test_a_search_draws_nothing_that_the_real_game_will(searcher):
    game = tree_game((0, [coin(0.5, WIN, LOSS), coin(0.5, LOSS, WIN)]))  # Call the coin.
    player = searcher(type(game), 1)
    results = []
    for seed in range(400):
        # Even a caller who seeds the agent and the game alike gives nothing away.
        call = player.choose([game], None, np.random.default_rng(seed)).discrete[0, 0]
        real = copy.copy(game)
        real.play(call, np.random.default_rng(seed))
        results.append(real.returns()[0])
    assert abs(np.mean(results)) < 3 / np.sqrt(400)
