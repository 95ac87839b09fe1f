import json
import sys
from pathlib import Path

import numpy as np
import pyspiel
import pytest

import sparring
from sparring.cli import main
from sparring.discovery import discover
from sparring.envs import EnvContext
from sparring.running.environment import open_env
from sparring.running.trained.loading import stored_config
from sparring.tools.entrants import build_player

BOTS = """
def rock(view): print("rock on"); return 0
def paper(view): return 1
def scissors(view): return 2
def lowest(state): return state.legal_actions()[0]
def lowest_too(state): return state.legal_actions()[0]

import random, signal, sys, numpy, torch
def by_python(view): return random.randrange(3)
def by_numpy(view): return numpy.random.randint(3)
def by_torch(view): return int(torch.randint(3, ()))

def failing(stop):
    # It plays paper for its trial move and six games.
    moves = iter(range(7))
    return lambda view: 1 if next(moves, None) is not None else stop()
then_raises = failing(lambda: 1 / 0)
then_exits = failing(lambda: sys.exit(0))
then_interrupts = failing(lambda: signal.raise_signal(signal.SIGINT))
then_terminates = failing(lambda: signal.raise_signal(signal.SIGTERM))
"""
RPS = ("--environment", "openspiel:matrix_rps")


@pytest.fixture
def tournament(command, monkeypatch):
    Path("contest_bots.py").write_text(BOTS)
    monkeypatch.syspath_prepend(Path.cwd())
    sys.modules.pop("contest_bots", None)  # Some bots count their moves.
    return lambda *words: json.loads(command("tournament", *words, "--json"))


def test_every_pair_meets_and_a_perfect_cycle_rates_all_alike(tournament):
    bots = [f"contest_bots:{name}" for name in ("rock", "paper", "scissors")]
    results = tournament(*bots, "--environment", "openspiel:matrix_rps", "--games", 10)
    found = [
        (match["player"], match["opponent"], match["wins"], match["losses"])
        for match in results["matches"]
    ]
    assert found == [
        (bots[0], bots[1], 0, 10),
        (bots[0], bots[2], 10, 0),
        (bots[1], bots[2], 0, 10),
    ]
    assert [row["rating"] for row in results["players"]] == pytest.approx([0, 0, 0], abs=1e-6)


def test_seats_are_balanced_where_the_first_mover_always_wins(tournament):
    bots = ["contest_bots:lowest", "contest_bots:lowest_too"]
    words = [*bots, "--environment", "openspiel:tic_tac_toe", "--games", 9]
    (match,) = tournament(*words)["matches"]
    by_seat = [(seat["team"], seat["wins"], seat["losses"]) for seat in match["seats"]]
    assert by_seat == [(0, 5, 0), (1, 0, 5)]
    assert match["score"] == 0.5
    (opened,) = tournament(*words, "--opening-moves", 6)["matches"]
    assert opened["seats"] != match["seats"]


def test_search_is_rated_clearly_above_random_and_results_repeat(tournament, trained):
    words = ["random", trained("noughts"), "mcts:50", "--games", 30]
    results = tournament(*words)
    best = results["players"][0]
    assert (best["name"], results["anchor"]) == ("mcts:50", "random")
    assert 0 < best["rating_low"] < best["rating"] < best["rating_high"]
    assert tournament(*words) == results
    assert tournament(*words, "--seed", 1) != results


def test_the_table_ranks_the_winner_first(tournament, command):
    bots = ["contest_bots:scissors", "contest_bots:rock"]
    printed = command("tournament", *bots, "--environment", "openspiel:matrix_rps", "--games", 4)
    lines = [line.split() for line in printed.splitlines()]
    assert lines[3][:2] == ["1", "contest_bots:rock"]
    assert lines[3][-5:] == ["100.0%", "+2.00", "4", "0", "0"]
    assert lines[4][:4] == ["2", "contest_bots:scissors", "0", "anchor"]
    assert lines[-1] == ["2", "contest_bots:scissors", "0%", "-"]


def test_deterministic_policies_repeat_one_game_from_each_seat(tournament, trained):
    run = trained("noughts")
    checkpoint = next(run.glob("learner/*.safetensors"))

    def most_alike(*flags):
        (match,) = tournament(run, checkpoint, "--games", 40, *flags)["matches"]
        return [max(seat["wins"], seat["draws"], seat["losses"]) for seat in match["seats"]]

    assert most_alike("--deterministic") == [20, 20]
    assert most_alike() != [20, 20]


def test_an_asymmetric_game_takes_a_run_or_a_checkpoint_for_each_side(tournament, command, trained):
    first = next(trained("kuhn").glob("first/*.safetensors"))
    second = next(trained("kuhn").glob("second/*.safetensors"))
    (match,) = tournament(trained("kuhn"), f"{first}+{second}", "--games", 6)["matches"]
    assert [seat["games"] for seat in match["seats"]] == [3, 3]
    assert f"{first} cannot play 'second'" in command("tournament", "random", first, status=2)


def test_continuous_actions_and_pettingzoo_games_are_played(tournament, trained):
    assert tournament(trained("duel"), "random", "--games", 4)["matches"][0]["games"] == 4


def test_a_policy_keeps_the_view_of_the_board_that_it_learned(trained):
    registry = discover()
    env = open_env(EnvContext(config=stored_config(trained("four"), registry), copies=1), registry)
    env.reset(0)
    actor = build_player(str(trained("mover")), env, registry, deterministic=True)["learner"]
    agent = sparring.load_agent(trained("mover"))
    own = pyspiel.load_game("connect_four(egocentric_obs_tensor=True)").new_initial_state()
    state = env.game.new_initial_state()
    for move in (3, 3, 2, 4, 0, 6, 6, 1, 5):
        state.apply_action(move)
        own.apply_action(move)
        chosen = actor.choose([state], np.ones((1, 7), bool), np.random.default_rng(0))
        assert chosen.discrete[0, 0] == agent.predict(own.observation_tensor())


def test_the_game_can_come_from_a_config(tournament):
    config = "environment: {type: openspiel, id: kuhn_poker, args: {players: 3}}"
    Path("game.yaml").write_text(config)
    words = ["random", "contest_bots:lowest", "--environment", "game.yaml", "--games", 6]
    (match,) = tournament(*words)["matches"]
    assert [seat["games"] for seat in match["seats"]] == [2, 2, 2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("random", "at least two"),
        ("random mcts:5", "--environment"),
        ("random mcts:5 --environment tic_tac_toe", "expected TYPE:ID"),
        ("random mcts:5 --games 0", "--games must be"),
        ("@noughts typo", "no opponent 'typo'"),
        ("@noughts @four", "four was trained on openspiel:connect_four"),
        ("random @four --environment openspiel:tic_tac_toe", "four cannot play"),
        ("random @kuhn mcts:5", "mcts:5 cannot play kuhn_poker"),
        ("random @pole", "two or more teams"),
    ],
)
def test_what_cannot_be_played_is_refused_before_any_match(command, trained, words, message):
    # A word such as @four stands for the folder of that trained run.
    arguments = [trained(word[1:]) if word.startswith("@") else word for word in words.split()]
    error = command("tournament", *arguments, status=2)
    assert message in error
    assert "Match 1" not in error


def test_no_game_depends_on_the_order_of_the_entrants(tournament):
    def counts(*entrants):
        results = tournament(*entrants, "--environment", "openspiel:tic_tac_toe", "--games", 20)
        return [(row["name"], row["wins"], row["draws"]) for row in results["players"]]

    entrants = ["random", "mcts:3", "contest_bots:lowest"]
    assert counts(*entrants) == counts(*reversed(entrants))


def test_a_match_is_listed_as_its_first_entrant_saw_it(tournament):
    (match,) = tournament("contest_bots:rock", "contest_bots:paper", *RPS, "--games", 4)["matches"]
    assert (match["player"], match["losses"]) == ("contest_bots:rock", 4)
    assert [(seat["losses"], seat["margin"]) for seat in match["seats"]] == [(2, -2), (2, -2)]


def test_entrants_that_learned_other_rules_are_pointed_out(trained, capsys):
    assert main(["tournament", str(trained("four")), str(trained("mover")), "--games", "2"]) == 0
    assert "mover was trained with another environment.args" in capsys.readouterr().err


@pytest.mark.parametrize("bot", ["by_python", "by_numpy", "by_torch"])
def test_the_seed_reaches_a_bot_that_draws_from_a_global_generator(tournament, bot):
    words = [f"contest_bots:{bot}", "contest_bots:paper", *RPS, "--games", 200]
    results = tournament(*words)
    assert tournament(*words) == results
    assert tournament(*words, "--seed", 1) != results
    assert results["matches"][0]["draws"] == pytest.approx(200 / 3, abs=25)


@pytest.mark.parametrize(
    ("bot", "status"),
    [("then_raises", 1), ("then_exits", 1), ("then_interrupts", 130), ("then_terminates", 143)],
)
def test_a_stopped_tournament_keeps_its_games_and_rates_the_whole_matches(
    tournament, capsys, bot, status
):
    bots = [f"contest_bots:{name}" for name in ("rock", "scissors", bot)]
    assert main(["tournament", *bots, *RPS, "--games", "4", "--json"]) == status
    results = json.loads(capsys.readouterr().out)
    found = [(each["wins"], each["losses"], each["finished"]) for each in results["matches"]]
    assert found == [(4, 0, True), (0, 4, True), (2, 0, False)]
    assert not results["finished"]
    assert [row["games"] for row in results["players"]] == [4, 8, 4]


def test_a_tournament_that_is_stopped_in_its_first_match_says_how_that_stood(tournament, capsys):
    bots = ["contest_bots:then_raises", "contest_bots:rock"]
    assert main(["tournament", *bots, *RPS, "--games", "12"]) == 1
    printed = capsys.readouterr()
    assert "stopped after 0 of 1 matches" in printed.out
    assert "then_raises had won 6, drawn 0 and lost 0 against contest_bots:rock" in printed.out
    assert "ZeroDivisionError" in printed.err
