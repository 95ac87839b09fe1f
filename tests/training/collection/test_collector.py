import gymnasium
import numpy as np
import pytest
import torch

from sparring.config import NetworkSettings, from_plain, load_config
from sparring.discovery import discover
from sparring.envs import Actions, EnvContext
from sparring.training import Collector, Matchup, Plan, RandomActor, minibatches, play

REGISTRY = discover()
FIRST = ("player", 0)
SECOND = ("player", 1)


def make_env(**environment):
    config = load_config({"environment": environment}, REGISTRY)
    return config.environment.build(EnvContext(config=config))


def tic_tac_toe(copies=1):
    return make_env(type="openspiel", id="tic_tac_toe", copies=copies)


class Scripted:
    """Takes its moves from a list, or once that is used up the first one allowed."""

    memory_size = 0

    def __init__(self, moves=()):
        self.moves = list(moves)

    def act(self, obs, mask, memory, rng):
        first_allowed = mask.argmax(1)[:, None]
        discrete = np.array([[self.moves.pop(0)]]) if self.moves else first_allowed
        continuous = np.zeros((len(memory), 0), np.float32)
        log_prob = np.zeros(len(memory), np.float32)
        return Actions(continuous, discrete), log_prob, memory


class Countdown(gymnasium.Env):
    """Pays 1 a step, and ends after the length that it was made with. None never ends."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, length):
        self.length = length

    def reset(self, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, 1.0, self.steps == self.length, False, {}


@pytest.fixture
def countdowns(monkeypatch):
    """Make an env with one Countdown of each length, and a plan that plays it at random."""

    def make(*lengths):
        left = list(lengths)
        spec = gymnasium.envs.registration.EnvSpec("Countdown-v0", lambda: Countdown(left.pop(0)))
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        env = make_env(type="gymnasium", id=spec.id, copies=len(lengths))
        actor = RandomActor(env.specs["agent"])
        return env, Plan(actors={"agent": actor}, seats={"agent": "agent"})

    return make


def test_the_losers_reward_reaches_its_last_move():
    script = Scripted([0, 3, 1, 4, 2])
    plan = Plan(actors={"both": script}, seats={"player": "both"}, rows={"both": 5})
    rollout = Collector(tic_tac_toe(), seed=0).collect(plan).rollouts["both"]
    rows = rollout.transitions
    assert rollout.discrete[rows, 0].tolist() == [0, 1, 2, 3, 4]
    assert rollout.reward[rows].tolist() == [0, 0, 1, 0, -1]
    assert rollout.terminated[rows].tolist() == [False, False, True, False, True]


def test_only_learners_are_recorded_and_the_game_is_reported_once():
    actors = {"learner": Scripted([3, 4]), "frozen": Scripted([0, 1, 2])}
    plan = Plan(
        actors=actors,
        seats={"player": "learner"},
        matchups=[Matchup({FIRST: "frozen"})],
        rows={"learner": 2},
    )
    harvest = Collector(tic_tac_toe(), seed=0).collect(plan)
    assert list(harvest.rollouts) == ["learner"]
    assert harvest.decisions == {"learner": 2, "frozen": 3}
    (game,) = harvest.games
    assert game.seats == {FIRST: "frozen", SECOND: "learner"}
    assert game.scores == {0: 1, 1: -1}
    assert harvest.episodes["learner"].length.tolist() == [2]


def test_an_opponent_stays_until_its_game_ends():
    actors = {name: Scripted() for name in ("learner", "old", "new")}
    collector = Collector(tic_tac_toe(), seed=0)

    def against(name, steps):
        plan = Plan(actors=actors, seats={"player": "learner"}, matchups=[Matchup({SECOND: name})])
        return collector.collect(plan, steps)

    assert against("old", 1).seated == {"learner", "old"}  # Before the opponent has even moved.
    games = against("new", 13).games  # Each game takes 7 moves.
    assert [game.seats[SECOND] for game in games] == ["old", "new"]


def test_a_plan_may_not_drop_a_seated_actor():
    collector = Collector(tic_tac_toe(), seed=0)
    collector.collect(Plan(actors={"old": Scripted()}, seats={"player": "old"}), steps=1)
    with pytest.raises(ValueError, match="drops old"):
        collector.collect(Plan(actors={"new": Scripted()}, seats={"player": "new"}))


def test_matchups_are_drawn_by_weight():
    matchups = [Matchup({SECOND: "often"}, weight=3), Matchup({SECOND: "seldom"}, weight=1)]
    plan = Plan(
        actors={name: Scripted() for name in ("a", "often", "seldom")},
        seats={"player": "a"},
        matchups=matchups,
    )
    games = Collector(tic_tac_toe(copies=64), seed=0).collect(plan).games
    share = np.mean([game.seats[SECOND] == "often" for game in games])
    assert share == pytest.approx(0.75, abs=0.04)


def test_opening_moves_are_random_and_not_learned_from():
    matchups = [Matchup({}, opening_moves=3)]
    plan = Plan(actors={"a": Scripted()}, seats={"player": "a"}, matchups=matchups, rows={"a": 300})
    rollout = Collector(tic_tac_toe(copies=8), seed=0).collect(plan).rollouts["a"]
    rows = rollout.transitions
    assert (rollout.discrete[rows, 0] == rollout.mask[rows].argmax(1)).all()
    positions = np.unique(rollout.mask[rows], axis=0)
    assert len(positions) > 7  # Without openings, the script sees 7 positions.


def test_no_filler_step_is_stored_at_a_reset(countdowns):
    env, plan = countdowns(2)
    plan = Plan(actors=plan.actors, seats=plan.seats, rows={"agent": 4})
    harvest = Collector(env, seed=0).collect(plan)
    rollout = harvest.rollouts["agent"]
    assert rollout.reward[rollout.transitions].tolist() == [1, 1, 1, 1]
    assert harvest.episodes["agent"].length.tolist() == [2, 2]


def test_minibatches_use_every_transition_and_none_is_tiny(countdowns):
    env, plan = countdowns(None)
    plan = Plan(actors=plan.actors, seats=plan.seats, rows={"agent": 65})
    rollout = Collector(env, seed=0).collect(plan).rollouts["agent"]
    network = from_plain({}, NetworkSettings, REGISTRY, "test")
    rng = np.random.default_rng(0)
    batches = list(minibatches(rollout, 32, network, rng, torch.device("cpu")))
    assert [len(batch) for batch in batches] == [33, 32]
    assert sorted(np.concatenate([batch.rows for batch in batches])) == list(range(65))

    equal = list(minibatches(rollout, 32, network, rng, torch.device("cpu"), equal_sizes=True))
    assert [len(batch) for batch in equal] == [33, 33]
    assert set(np.concatenate([batch.rows for batch in equal])) == set(range(65))


def test_play_does_not_favour_short_episodes(countdowns):
    env, plan = countdowns(1, 9)
    lengths = play(env, plan, episodes=10, seed=0).episodes["agent"].length
    assert len(lengths) == 10
    assert lengths.mean() == 5


def test_play_cuts_an_endless_episode_and_says_so(countdowns, caplog):
    env, plan = countdowns(3, None)
    harvest = play(env, plan, episodes=2, seed=0, max_steps=20)
    assert sorted(harvest.episodes["agent"].length) == [3, 20]
    assert len(harvest.games) == 1
    assert "had not ended after 20 steps" in caplog.text


def test_random_tic_tac_toe_has_its_known_odds():
    env = tic_tac_toe(copies=200)
    plan = Plan(actors={"random": RandomActor(env.specs["player"])}, seats={"player": "random"})
    games = play(env, plan, episodes=4000, seed=0).games
    first_scores = np.array([game.scores[0] for game in games])
    odds = [(first_scores == score).mean() for score in (1, 0, -1)]
    assert odds == pytest.approx([0.5849, 0.1270, 0.2881], abs=0.025)
