import itertools
from collections import Counter

import pytest
import torch

from sparring.config import SelfPlaySettings, from_plain
from sparring.errors import TrainerConfigError
from sparring.registry import Registry
from sparring.selfplay import Candidate

UNMEASURED = {"measure_games": 0, "exploitability": False}


def chances(plan):
    """The weight of each seating, which is the tuple of its actors' names."""
    return {tuple(matchup.seats.values()): matchup.weight for matchup in plan.matchups}


def opponents(plan):
    """The actors that a plan seats, other than its learners."""
    seated = {name for seating in chances(plan) for name in seating}
    return seated - set(plan.rows)


def without_repeats(items):
    return [item for item, _ in itertools.groupby(items)]


def turns(rounds):
    """The learners of each turn."""
    return without_repeats(tuple(plan.rows) for plan, _ in rounds)


def test_the_ratio_goes_to_a_mirror_match_and_the_rest_to_both_seats(league):
    plan = league(self_play=UNMEASURED | {"play_against_latest_model_ratio": 0.2}).plan()
    assert chances(plan) == pytest.approx(
        {("player", "player"): 0.2, ("player", "player@0"): 0.4, ("player@0", "player"): 0.4}
    )


def test_a_mirror_match_teaches_from_both_sides_and_moves_no_rating(league):
    run = league("matrix_rps", UNMEASURED | {"matchmaker": "latest", "initial_elo": 777})
    _, harvest = run.round()
    assert run.trainers["player"].steps == 2 * len(harvest.games)
    assert run.trainers["player"].readings() == {"Self-play/ELO": 777}


def test_the_window_holds_the_newest_snapshots_save_steps_apart(league):
    settings = {"save_steps": 256, "window": 3, "matchmaker": "latest"}
    run = league("matrix_rps", UNMEASURED | settings, max_steps=1280)
    run.run()
    assert run.trainers["player"].window == ["player@768", "player@1024", "player@1280"]


def test_a_snapshot_does_not_change_as_training_goes_on(league):
    run = league(network_settings={"hidden_units": 8, "normalize": True})
    snapshot = run.plan().actors["player@0"]
    before = {key: tensor.clone() for key, tensor in snapshot.state_dict().items()}
    run.run()
    for key, tensor in snapshot.state_dict().items():
        assert torch.equal(before[key], tensor)
    for key, tensor in run.trainers["player"].policy.named_parameters():
        assert not torch.equal(before[key], tensor)


@pytest.mark.parametrize(
    ("key", "expected"), [("swap_steps", True), ("team_change", True), ("window", False)]
)
def test_opponents_are_drawn_again_after_swap_steps_or_team_change(league, key, expected):
    never = {"save_steps": 100, "swap_steps": 10**6, "team_change": 10**6}
    rounds = league(self_play=UNMEASURED | never | {key: 200}).run()
    assert (len({name for plan, _ in rounds for name in opponents(plan)}) > 1) == expected


def test_no_more_than_max_opponents_are_drawn_at_once(league):
    settings = {"save_steps": 1, "swap_steps": 1, "max_opponents": 3}
    rounds = league(self_play=UNMEASURED | settings).run()
    assert max(len(opponents(plan)) for plan, _ in rounds) == 3


def test_a_league_does_not_grow_once_its_window_is_full(league):
    settings = {"save_steps": 1, "swap_steps": 1, "window": 2}
    run = league("matrix_rps", UNMEASURED | settings, max_steps=4000)
    sizes = [len(run.stored(run.state())) for _ in run.rounds()]
    assert len(sizes) > 20
    assert max(sizes[10:]) < 1.1 * max(sizes[:10])


def test_a_snapshot_outlives_the_window_only_until_its_games_end(league):
    settings = {"save_steps": 1, "swap_steps": 1, "window": 1}
    run = league("connect_four", UNMEASURED | settings, max_steps=2000)
    seated = frozenset()
    outlived = False
    for plan, harvest in run.rounds(steps=4):
        assert seated <= set(plan.actors)
        outlived |= bool(seated - {"player"} - opponents(plan))
        seated = harvest.seated
    assert outlived
    assert len(run.trainers["player"].state_dict()["snapshots"]["weights"]) <= 4
    assert len(run.controller.state_dict()["scoreboard"]["elo"]) <= 6


def test_two_behaviors_take_turns_each_of_its_own_length(league, two_behaviors):
    run = league(
        "matrix_rps",
        agents=two_behaviors,
        max_steps=512,
        behaviors={
            "first": {"self_play": {"team_change": 256}},
            "second": {"self_play": {"team_change": 128}},
        },
    )
    learners = [next(iter(plan.rows)) for plan, _ in run.run()]
    assert learners == ["first", "first", "second", "first", "first", "second", "second", "second"]


def test_a_behavior_sets_how_it_is_presented_as_an_opponent(league, two_behaviors):
    behaviors = {
        "first": {"self_play": {"play_against_latest_model_ratio": 1.0}},
        "second": {"self_play": {"play_against_latest_model_ratio": 0.25}},
    }
    plan = league(agents=two_behaviors, behaviors=behaviors).plan()
    assert chances(plan) == {("first", "second"): 0.25, ("first", "second@0"): 0.75}


def test_a_behavior_without_self_play_learns_all_the_time(league, two_behaviors):
    run = league(agents=two_behaviors, behaviors={"second": {"self_play": None}}, max_steps=500)
    assert turns(run.run())[0] == ("first", "second")
    assert run.trainers["first"].readings()["Self-play/ELO"] != 1200


def test_the_behaviors_of_one_team_learn_in_the_same_turn(league):
    agents = {
        "player_0": {"behavior": "lead", "team": 0},
        "player_1": {"behavior": "aide", "team": 0},
        "player_2": {"behavior": "lead", "team": 1},
        "player_3": {"behavior": "aide", "team": 1},
    }
    run = league("kuhn_poker(players=4)", agents=agents, max_steps=400)
    plan = run.plan()
    assert set(plan.rows) == {"lead", "aide"}
    assert sum(chances(plan).values()) == pytest.approx(1)
    assert chances(plan)["aide", "aide@0", "lead", "lead@0"] == 0.5 * 0.5 / 2
    run.run()


def test_among_three_players_the_learner_takes_each_seat(league):
    settings = {"play_against_latest_model_ratio": 0}
    plan = league("kuhn_poker(players=3)", UNMEASURED | settings).plan()
    by_seat = {seating.index("player"): weight for seating, weight in chances(plan).items()}
    assert by_seat == {0: 1 / 3, 1: 1 / 3, 2: 1 / 3}


def test_an_exploiter_plays_only_the_main_agent_and_joins_its_pool(league):
    settings = {"exploiters": 1, "save_steps": 200, "team_change": 500, "swap_steps": 1}
    run = league(self_play=UNMEASURED | settings)
    rounds = run.run()
    assert turns(rounds)[:3] == [("player",), ("player-exploiter-1",), ("player",)]

    met = {name: set() for name in run.trainers}
    for plan, _ in rounds:
        for learner in plan.rows:
            met[learner] |= opponents(plan)
    assert met["player-exploiter-1"] == {"player"}
    assert any(name.startswith("player-exploiter-1@") for name in met["player"])
    assert all(plan.seats == {"player": "player"} for plan, _ in rounds)


def test_fixed_opponents_share_the_pool_with_snapshots(league):
    settings = {
        "opponents": ["random", "mcts:2"],
        "swap_steps": 1,
        "play_against_latest_model_ratio": 0,
    }
    games = Counter()
    for _, harvest in league("tic_tac_toe", UNMEASURED | settings).rounds(8):
        for game in harvest.games:
            games.update(game.seats.values())

    all_games = games.pop("player")
    shares = {name: count / all_games for name, count in games.items()}
    expected = {"player@0": 1 / 3, "player/random": 1 / 3, "player/mcts:2": 1 / 3}
    assert shares == pytest.approx(expected, abs=0.15)


def test_opening_moves_are_not_learned_from(league):
    settings = {"opening_moves": 3, "matchmaker": "latest"}
    run = league("tic_tac_toe", UNMEASURED | settings, max_steps=5000)
    empty_boards = 0
    for _, harvest in run.rounds():
        rollout = harvest.rollouts["player"]
        empty_boards += int(rollout.mask[rollout.transitions].all(axis=1).sum())

    # A random game has 7.6 moves, of which the opening takes 1.5. One opening in four has none.
    games = run.trainers["player"].steps / (7.6 - 1.5)
    assert empty_boards / games == pytest.approx(1 / 4, abs=0.05)


def test_prioritized_matchmaking_weighs_by_the_squared_share_of_points_lost(registry):
    settings = from_plain({"matchmaker": "prioritized"}, SelfPlaySettings, registry, "test")
    pool = [
        Candidate("a", "latest", 0.5),
        Candidate("a@0", "snapshot", 0.9),
        Candidate("a@1", "snapshot", 0.7),
    ]
    assert settings.matchmaker.build(pool, 0.5) == pytest.approx([0.5, 0.05, 0.45])


def test_prioritized_matchmaking_seeks_out_the_opponent_that_wins(league):
    settings = {"matchmaker": "prioritized", "opponents": ["mcts:50"], "swap_steps": 1}
    rounds = league("tic_tac_toe", UNMEASURED | settings).run()
    weights = Counter()
    for plan, _ in rounds[3:]:
        for seating, weight in chances(plan).items():
            weights.update(dict.fromkeys(seating, weight))
    assert weights["player/mcts:50"] > 2 * weights["player@0"]


def test_a_plugins_matchmaker_is_asked_and_its_answer_checked(
    league, registry, tmp_path, monkeypatch
):
    (tmp_path / "picky.py").write_text(
        "def fixed(settings, candidates, ratio):\n"
        "    return [each.kind == 'fixed' for each in candidates]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    plugin = Registry()
    plugin.matchmaker("fixed", None, "picky:fixed")
    monkeypatch.setattr(registry, "_components", dict(registry._components))
    registry.include(plugin)
    plan = league(self_play=UNMEASURED | {"matchmaker": "fixed", "opponents": ["random"]}).plan()
    assert opponents(plan) == {"player/random"}
    with pytest.raises(TrainerConfigError, match=r"'fixed' must return 2 weights.*not all zero"):
        league(self_play=UNMEASURED | {"matchmaker": "fixed"}).plan()


def test_a_game_without_an_opposing_team_is_refused(league):
    with pytest.raises(TrainerConfigError, match="nobody to play against"):
        league({"type": "gymnasium", "id": "CartPole-v1"})


@pytest.mark.parametrize(
    "settings",
    [
        {"matchmaker": "latest", "exploiters": 1},
        {"play_against_latest_model_ratio": 1, "opponents": ["random"]},
        {"measure_games": 0, "anchors": ["random"]},
    ],
)
def test_players_that_would_never_be_played_are_refused(registry, settings):
    with pytest.raises(TrainerConfigError, match="never be played"):
        from_plain(settings, SelfPlaySettings, registry, "test")


class TestWithoutResults:
    """As in Unity, which names no winner and announces its teams one by one."""

    def start(self, league, self_play):
        run = league(self_play=self_play)
        run.env.reports_results = False
        run.controller.describe(run.env.sides, False)
        return run

    def test_one_team_so_far_plays_solo(self, league):
        run = self.start(league, {})
        run.controller.describe([("player", 0)], False)
        plan = run.plan()
        assert plan.matchups == []
        assert list(plan.rows) == ["player"]

    def test_teams_take_turns_against_a_frozen_latest(self, league):
        settings = {"team_change": 600, "swap_steps": 100, "play_against_latest_model_ratio": 1}
        run = self.start(league, settings)
        seats = [seats for plan, _ in run.rounds() for seats in chances(plan)]
        assert all(each.count("player") == 1 for each in seats)
        assert without_repeats(each.index("player") for each in seats) == [0, 1, 0, 1]
        assert len({name for each in seats for name in each}) > 5
        assert run.trainers["player"].readings().keys() == {"Self-play/ELO"}
        assert run.trainers["player"].readings()["Self-play/ELO"] != 1200

    @pytest.mark.parametrize(
        "setting", [{"anchors": ["random"]}, {"opening_moves": 2}, {"exploitability": True}]
    )
    def test_what_needs_whole_games_is_refused(self, league, setting):
        with pytest.raises(TrainerConfigError, match=f"self_play.{next(iter(setting))}"):
            self.start(league, setting).plan()
