"""Infos and an actor's own columns, from the env to the logs, the rollouts and the replay."""

import attrs
import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo import ParallelEnv

import sparring
from sparring.algorithms.sac import SACTrainer
from sparring.envs import Actions
from sparring.errors import EnvError, SparringError
from sparring.training import Batch, RandomActor

BOX = gymnasium.spaces.Box(0, 9, (1,), np.float32)


def teller(describe):
    """An env of four steps that shows its step count, and gives `describe(count)` as its info."""

    class Teller(gymnasium.Env):
        observation_space = BOX
        action_space = gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.count = 0
            self.info = {}
            return self.answer()

        def step(self, action):
            self.count += 1
            observation, info = self.answer()
            return observation, 0.0, self.count == 4, False, info

        def answer(self):
            self.info.clear()  # One dict is used again and again, as some envs do.
            self.info.update(describe(self.count))
            return np.array([self.count], np.float32), self.info

    return Teller


def usual_info(count):
    info = {"count": count, "parts": {"half": np.float32(count / 2)}, "place": np.full(2, count)}
    return info | {"text": "no number", "broken": np.nan} | ({"cost": 7} if count == 2 else {})


def forms(make):
    def vector(mode):
        return lambda: SyncVectorEnv([make] * 2, autoreset_mode=mode)

    plain = {"env": make, "overrides": {"environment.copies": 2}}
    workers = {"env": make, "overrides": {"environment": {"copies": 2, "workers": 2}}}
    return {"plain": plain, "workers": workers} | {
        mode.name: {"env": vector(mode)} for mode in AutoresetMode
    }


each_form = pytest.mark.parametrize("form", forms(None))


class Marking:
    """Plays as the policy does, and records twice what it saw."""

    def __init__(self, policy):
        self.policy = policy
        self.memory_size = policy.memory_size

    def act(self, obs, mask, memory, rng):
        actions, log_prob, memory = self.policy.act(obs, mask, memory, rng)
        return attrs.evolve(actions, columns={"double": 2 * obs[0]}), log_prob, memory


class Curious(SACTrainer):
    info_fields = ("place", "cost")

    def training_actor(self):
        return Marking(self.policy)


def train(trainer="sac", **arguments):
    behavior = {
        "trainer_type": trainer,
        "hyperparameters": {"batch_size": 8, "steps_per_update": 20, "save_replay_buffer": True},
        "network_settings": {"hidden_units": 8},
        "time_horizon": 4,
        "max_steps": 48,
        "summary_freq": 24,
    }
    config = {"behaviors": {"agent": behavior}, "stats_writers": ["jsonl"]}
    return sparring.train(config, seed=1, **arguments)


@each_form
def test_numbers_are_logged_for_all_steps_and_for_the_last(form):
    metrics = train(**forms(teller(usual_info))[form]).metrics["agent"]
    assert {tag: value for tag, value in metrics.items() if "Info/" in tag} == {
        "Info/count": (0 + 1 + 2 + 3 + 4) / 5,
        "Info/parts/half": 1,
        "Info/cost": 7,
        "Final Info/count": 4,
        "Final Info/parts/half": 2,
    }


@each_form
def test_columns_and_fields_lie_beside_their_observations_across_a_resume(form):
    arguments = forms(teller(usual_info))[form]
    stopped = train(Curious, max_steps=4, **arguments)
    trainer = train(Curious, resume=True, **arguments).trainers["agent"]
    assert stopped.trainers["agent"].steps == 4  # In the middle of an episode.

    rows = np.arange(len(trainer.replay))
    batch = Batch(trainer.replay.rollout, rows, "cpu")
    count = batch.obs[0][:, 0]
    assert trainer.replay.transitions == trainer.steps >= 48
    assert batch.column("info/place").tolist() == [[each, each] for each in count]
    assert batch.column("info/cost").tolist() == (7 * (count == 2)).tolist()
    assert batch.column("double")[:, 0].tolist() == (2 * count * (count < 4)).tolist()
    with pytest.raises(SparringError, match=r"no column 'typo', only: .*double"):
        batch.column("typo")


def test_an_array_that_comes_only_at_the_end_may_miss_whole_rollouts():
    env = teller(lambda count: {"place": np.full(2, 7)} if count == 4 else {})
    overrides = {"behaviors.agent.time_horizon": 1, "environment.copies": 1}
    replay = train(Curious, env=env, overrides=overrides).trainers["agent"].replay
    batch = Batch(replay.rollout, np.arange(len(replay)), "cpu")
    expected = [[7, 7] if count == 4 else [0, 0] for count in batch.obs[0][:, 0]]
    assert batch.column("info/place").tolist() == expected


def test_the_success_rate_is_that_of_the_last_step_and_silence_is_failure():
    episodes = iter(range(10**6))

    def every_third_succeeds(count):
        if count < 4:
            return {"is_success": True}
        return {} if next(episodes) % 3 else {"is_success": np.bool_(True)}

    run = train(env=teller(every_third_succeeds), overrides={"environment.copies": 1})
    assert run.metrics["agent"]["Environment/Success Rate"] == pytest.approx(1 / 3)


def test_each_behavior_logs_the_infos_of_its_own_agents():
    class Pair(ParallelEnv):
        possible_agents = ("cat_0", "dog_0")

        def observation_space(self, agent):
            return BOX

        def action_space(self, agent):
            return gymnasium.spaces.Discrete(2 if agent == "cat_0" else 3)

        def reset(self, seed=None, options=None):
            self.agents = list(self.possible_agents)
            return dict.fromkeys(self.agents, np.zeros(1)), {}

        def step(self, actions):
            self.agents = []
            infos = {"cat_0": {"is_success": True}, "dog_0": {"is_success": False}}
            ends = dict.fromkeys(actions, True)
            return dict.fromkeys(actions, np.ones(1)), dict.fromkeys(actions, 0.0), ends, {}, infos

    run = sparring.train({"stats_writers": []}, env=Pair, max_steps=32)
    rates = {name: metrics["Environment/Success Rate"] for name, metrics in run.metrics.items()}
    assert rates == {"cat": 1, "dog": 0}


def test_a_field_that_never_comes_is_warned_of_once(caplog):
    train(Curious, env=teller(lambda count: {"place": 1, "costs": 2}))
    (message,) = [text for text in caplog.messages if "info field" in text]
    assert "'cost'" in message
    assert "costs, place" in message


def test_ever_new_keys_do_not_fill_the_logs(caplog):
    numbers = iter(range(10**6))
    run = train(env=teller(lambda count: {next(numbers): 1 for _ in range(9)}))
    assert sum(tag.startswith("Info/") for tag in run.metrics["agent"]) <= 200
    assert caplog.text.count("more than 100 numbers") == 1


@pytest.mark.parametrize(
    ("describe", "error", "message"),
    [
        (lambda count: {"place": "here"}, EnvError, "'place' must hold real numbers"),
        (lambda count: {"place": np.zeros(count + 2)}, SparringError, "same shape in every step"),
    ],
)
def test_a_requested_field_that_cannot_be_a_column_is_an_error(describe, error, message):
    with pytest.raises(error, match=message):
        train(Curious, env=teller(describe))


def test_an_actors_column_must_have_a_row_for_each_agent():
    class Wrong(SACTrainer):
        def training_actor(self):
            return self

        memory_size = 0

        def act(self, *arguments):
            actions, log_prob, memory = RandomActor(self.spec).act(*arguments)
            return attrs.evolve(actions, columns={"one": np.zeros(1)}), log_prob, memory

    with pytest.raises(SparringError, match=r"each of its 16 agents, and is float64 of the shape"):
        train(Wrong, env=teller(usual_info))


def test_a_search_that_sees_the_game_itself_is_recorded_under_self_play():
    class FirstMove:
        def choose(self, views, mask, rng):
            moves = np.array([len(state.history()) for state in views])
            return Actions(np.zeros((len(mask), 0)), mask.argmax(1)[:, None], {"moves": moves})

    class Searching(SACTrainer):
        def training_actor(self):
            return FirstMove()

    overrides = {"behaviors.agent.self_play": {"measure_games": 0}}
    ghost = train(Searching, env="openspiel:tic_tac_toe", overrides=overrides).trainers["agent"]
    held = ghost.trainer.replay.rollout
    rows = held.transitions
    assert held.columns["moves"][rows].tolist() == (9 - held.mask[rows].sum(1)).tolist()
