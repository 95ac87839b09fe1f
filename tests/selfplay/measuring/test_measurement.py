import itertools

import pytest
import torch

from sparring.envs import codec_for
from sparring.errors import InputError, TrainerConfigError
from sparring.selfplay import GameTree, Measurement, Standings, Tally, play_match
from sparring.selfplay.measuring.standings import KEPT_MEASUREMENTS
from sparring.training import RandomActor


def uniform(run):
    for trainer in run.trainers.values():
        for parameter in trainer.policy.head.parameters():
            torch.nn.init.zeros_(parameter)
    return {name: trainer.policy for name, trainer in run.trainers.items()}


def test_a_match_is_played_from_both_seats(league):
    env = league("tic_tac_toe").make_env(250)
    anyone = {"player": RandomActor(env.specs["player"])}
    tallies = play_match(env, anyone, anyone, games=1999, seed=0)
    assert [tally.games for tally in tallies.values()] == [1000, 1000]
    win_rates = [tally.wins / 1000 for tally in tallies.values()]
    assert win_rates == pytest.approx([0.5849, 0.2881], abs=0.05)
    assert play_match(env, anyone, anyone, games=1999, seed=0) == tallies


@pytest.mark.parametrize(
    ("game", "expected"),
    [("kuhn_poker", 0.458333), ("leduc_poker", 2.373611), ("matrix_rps", 0), ("matrix_pd", 1.5)],
)
def test_exploitability_of_uniform_play(league, game, expected):
    run = league(game)
    tree = GameTree(run.make_env(1))
    assert tree.exploitability(uniform(run)) == pytest.approx(expected, abs=1e-5)


def test_exploitability_is_what_openspiel_finds_state_by_state(league, two_behaviors):
    from open_spiel.python import policy
    from open_spiel.python.algorithms.exploitability import exploitability

    run = league(agents=two_behaviors)
    policies = {name: trainer.policy for name, trainer in run.trainers.items()}
    for each in policies.values():
        for parameter in each.parameters():
            torch.nn.init.normal_(parameter)

    table = policy.TabularPolicy(run.env.game)
    for row, state in enumerate(table.states):
        mover = policies[("first", "second")[state.current_player()]]
        obs, mask = codec_for(mover.spec).encode(state)
        table.action_probability_array[row] = mover.probabilities(obs, mask)[0]
    expected = exploitability(run.env.game, table)
    assert GameTree(run.make_env(1)).exploitability(policies) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("game", "limit"), [("chess", 10**6), ("kuhn_poker", 57)])
def test_a_game_that_is_too_large_is_refused(league, game, limit):
    with pytest.raises(InputError, match=f"too large.*over {limit:,} histories"):
        GameTree(league(game).make_env(1), limit)


@pytest.mark.parametrize(
    ("game", "network", "reason"),
    [("connect_four", {}, "too large"), ("kuhn_poker", {"memory": {}}, "with memory")],
)
def test_exploitability_is_an_error_only_when_it_was_asked_for(league, game, network, reason):
    run = league(game, {}, network_settings=network)
    run.plan()
    assert run.standings.history[0].exploitability is None
    message = f"behaviors.player.self_play.exploitability: .*{reason}"
    with pytest.raises(TrainerConfigError, match=message):
        league(game, {"exploitability": True}, network_settings=network).plan()


def test_by_default_a_run_is_measured_at_both_ends_against_random(league):
    run = league(self_play={})
    training_games = sum(len(harvest.games) for _, harvest in run.run())
    first, *_, last = run.standings.history
    assert (first.steps, last.steps) == (0, run.trainers["player"].steps)
    assert run.standings.players[0] == run.standings.anchor == "random"
    rating = run.standings.ratings()[last.name]
    tally = run.standings.table[last.name, "random"]
    readings = run.trainers["player"].readings()
    assert readings == {
        "Self-play/ELO": readings["Self-play/ELO"],
        "Self-play/Rating": rating.elo,
        "Self-play/Rating Low": rating.low,
        "Self-play/Rating High": rating.high,
        "Self-play/Exploitability": last.exploitability,
        "Self-play/Score vs random": tally.score,
        "Self-play/Margin vs random": tally.margin,
    }
    ends = (first.name, last.name)
    between = [tally.games for name, _, tally in run.standings.table if name not in ends]
    assert 0 < sum(between) <= 0.11 * training_games


def test_measuring_does_not_change_training(league):
    def train(measuring):
        settings = {"save_steps": 200, "swap_steps": 50, "exploitability": False}
        run = league("tic_tac_toe", settings | measuring)
        run.run()
        return run

    def weights(run):
        return run.stored(run.trainers["player"].network.state_dict())

    unmeasured = train({"measure_games": 0})
    measured = train({"measure_steps": 300, "measure_games": 8, "anchors": ["mcts:2"]})
    assert weights(unmeasured) == weights(measured)
    assert [entry.steps // 300 for entry in measured.standings.history[:-1]] == list(range(7))
    assert {tally.games for _, _, tally in measured.standings.table} == {8}


def test_without_anchors_the_untrained_policy_is_rated_zero(league):
    run = league(self_play={"anchors": []}, max_steps=200)
    run.run()
    assert run.standings.players == ["player@0", f"player@{run.trainers['player'].steps}"]
    assert run.standings.ratings()["player@0"].elo == 0


def test_each_side_of_an_asymmetric_game_gets_its_own_score(league):
    pytest.importorskip("mpe2")
    tag = {"type": "pettingzoo", "id": "mpe/simple_tag-v4", "copies": 2, "args": {"max_cycles": 4}}
    run = league(tag, {"measure_games": 4, "measure_steps": 10**6}, max_steps=100)
    run.run()
    last = run.standings.history[-1]
    snapshots = [f"{name}@{trainer.steps}" for name, trainer in run.trainers.items()]
    assert last.name == " + ".join(snapshots)
    for behavior, team in run.env.sides:
        readings = run.trainers[behavior].readings()
        assert readings["Self-play/Margin vs random"] == last.anchors["random"][team].margin


def test_the_table_stays_bounded_and_evenly_spread():
    standings = Standings()
    for steps in range(1000):
        entry = Measurement(snapshots={"a": f"a@{steps}"}, steps=steps, anchors={})
        standings.table.add(entry.name, "random", Tally(wins=1))
        standings.add(entry, keep=["a@7"])
    kept = [entry.steps for entry in standings.history]
    assert len(kept) == len(standings.table.rows()) == KEPT_MEASUREMENTS
    assert {0, 7, 999} <= set(kept)
    gaps = [later - earlier for earlier, later in itertools.pairwise(kept)]
    assert max(gaps) <= 2 * 1000 / KEPT_MEASUREMENTS


def test_latest_only_self_play_goes_in_circles_on_rock_paper_scissors(league, caplog):
    run = league(
        {"type": "openspiel", "id": "matrix_rps", "copies": 256},
        {"matchmaker": "latest"},
        hyperparameters={"batch_size": 256, "buffer_size": 1024, "learning_rate": 1e-3},
        network_settings={"hidden_units": 64},
        max_steps=150_000,
    )
    assert any("cycle" in run.standings.history[-1].warnings for _ in run.rounds())
    assert "Self-play is going in circles" in caplog.text
