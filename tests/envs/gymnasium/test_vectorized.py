import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import sparring
from sparring import testing
from sparring.cli import main
from sparring.config import Sampler
from sparring.envs import TERMINATED, TRUNCATED
from sparring.envs.base import action_record
from sparring.errors import EnvError, TrainerConfigError


class Clock(gymnasium.Env):
    """Shows the time, pays it, and allows only its parity.

    It ends at `length`, with the flags `ending`.
    """

    observation_space = spaces.Box(0, 9, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length, ending):
        self.length = length
        self.ending = ending

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {"action_mask": np.array([1, 0])}

    def step(self, action):
        assert action == self.time % 2
        self.time += 1
        flags = self.ending if self.time == self.length else (False, False)
        info = {"action_mask": np.eye(2)[self.time % 2]}
        return np.float32([self.time]), self.time, *flags, info


def vector_of(singles, mode=AutoresetMode.NEXT_STEP):
    """A factory for a VectorEnv whose copies come from `singles` in turn."""
    return lambda num_envs: SyncVectorEnv((singles * num_envs)[:num_envs], autoreset_mode=mode)


def history(steps, slot):
    """The observation, reward and status of each row that the slot had."""
    rows = []
    for step in steps:
        for agents in (*step.ended.values(), *step.deciding.values()):
            row = agents[agents.slot == slot]
            if len(row):
                rows.append((row.obs[0].item(), row.reward.item(), row.status.item()))
    return rows


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_whole_episodes_with_their_last_observations(
    make, play, mode, copies
):
    clocks = [
        functools.partial(Clock, length=2, ending=(False, True)),
        functools.partial(Clock, length=3, ending=(True, False)),
        functools.partial(Clock, length=1, ending=(True, True)),
    ]
    env = make("gymnasium", vector_of(clocks, mode), copies, vectorized=True)
    steps = play(env, 12)
    episodes = [
        [(0, 0, 0), (1, 1, 0), (2, 2, TRUNCATED)],
        [(0, 0, 0), (1, 1, 0), (2, 2, 0), (3, 3, TERMINATED)],
        [(0, 0, 0), (1, 1, TERMINATED)],
    ]
    for slot, episode in enumerate(episodes[:copies]):
        assert history(steps, slot)[: 3 * len(episode)] == 3 * episode
    scores = {(result.arena, result.scores[0]) for step in steps for result in step.results}
    assert scores == set([(0, 1 + 2), (1, 1 + 2 + 3), (2, 1)][:copies])


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("toy", [testing.Hybrid, testing.Branches, testing.Goals, testing.Vision])
def test_nested_spaces_and_masks_keep_the_contract_and_resume(make, toy, mode):
    factory = vector_of([functools.partial(toy, length=2), functools.partial(toy, length=3)], mode)
    build = functools.partial(make, "gymnasium", factory, 3, vectorized=True)
    testing.check_env(build, steps=10)
    env = build()
    single = make("gymnasium", toy)
    assert env.specs == single.specs
    mask = env.reset(0).deciding["agent"].mask
    single_mask = single.reset(0).deciding["agent"].mask
    assert (mask is None) == (single_mask is None)
    assert build().load_state_dict(env.state_dict()) is not None


def test_cartpole_keeps_its_time_limit_and_takes_vector_wrappers(make, play):
    wrappers = [{"id": "ClipReward", "args": {"max_reward": 0.5}}]
    env = make(
        "gymnasium",
        "CartPole-v1",
        2,
        vectorized=True,
        args={"max_episode_steps": 3},
        wrappers=wrappers,
    )
    assert type(env.envs[0].unwrapped).__name__ == "CartPoleVectorEnv"
    last = play(env, 3)[-1]
    assert last.ended["agent"].status.tolist() == [TRUNCATED, TRUNCATED]
    assert last.ended["agent"].reward.tolist() == [0.5, 0.5]
    assert [result.scores for result in last.results] == [{0: 3}, {0: 3}]


def test_it_says_when_it_cannot_resume(make, play, monkeypatch):
    monkeypatch.setattr(action_record, "MAX_VALUES", 100)
    env = make("gymnasium", "CartPole-v1", 2, vectorized=True)
    fresh = make("gymnasium", "CartPole-v1", 2, vectorized=True)
    larger = make("gymnasium", "CartPole-v1", 3, vectorized=True)
    last = play(env, 40)[-1]
    state = env.state_dict()
    assert fresh.load_state_dict(state) is not None
    assert larger.load_state_dict(state) is None
    assert fresh.load_state_dict(state | {"seed": 1}) is None
    play(env, 20, start=last)
    assert fresh.load_state_dict(env.state_dict()) is None


def test_a_state_of_the_first_version_still_resumes(make, play):
    env = make("gymnasium", "CartPole-v1", 2, vectorized=True)
    last = play(env, 40)[-1]
    state = env.state_dict()
    old = {"version": 1, "seed": state["seed"], "copies": 2}
    old |= {key: state[key]["agent"] for key in ("actions", "deciding")}
    resumed = make("gymnasium", "CartPole-v1", 2, vectorized=True).load_state_dict(old)
    assert resumed.deciding["agent"].obs[0].tolist() == last.deciding["agent"].obs[0].tolist()


def test_a_resumed_run_ends_as_the_unbroken_one_and_can_be_shown(tmp_path, capsys):
    hyperparameters = {"batch_size": 32, "buffer_size": 64, "learning_rate_schedule": "constant"}
    hyperparameters |= {"beta_schedule": "constant", "epsilon_schedule": "constant"}

    def train(run_id, steps, resume=False):
        config = {
            "environment": {
                "type": "gymnasium",
                "id": "CartPole-v1",
                "copies": 4,
                "vectorized": True,
            },
            "behaviors": {"pole": {"hyperparameters": hyperparameters, "max_steps": steps}},
            "stats_writers": ["jsonl"],
        }
        run = sparring.train(config, results_dir=tmp_path, run_id=run_id, seed=1, resume=resume)
        return [weights.tolist() for weights in run.trainers["pole"].policy.parameters()]

    halfway = train("broken", 200)
    resumed = train("broken", 400, resume=True)
    assert resumed != halfway
    assert resumed == train("unbroken", 400)
    assert main(["play", str(tmp_path / "broken"), "--gif", str(tmp_path / "game.gif")]) == 0
    assert "Game 1: return" in capsys.readouterr().out


def undeclared(num_envs):
    env = gymnasium.make_vec("CartPole-v1", num_envs)
    env.metadata = {}
    return env


@pytest.mark.parametrize(
    ("id", "keys", "message"),
    [
        ("Pendulum-v1", {}, "no vector form of its own"),
        ("CartPole-v1", {"workers": 1}, "takes no workers"),
        ("CartPole-v1", {"wrappers": ["TimeLimit"]}, "gymnasium.wrappers.vector' has no class"),
        (lambda num_envs: testing.Memory(), {}, "gives a Memory, not a Gymnasium VectorEnv"),
        (lambda num_envs: gymnasium.make_vec("CartPole-v1", 5), {}, "num_envs=1, and made 5"),
        (
            lambda: gymnasium.make_vec("CartPole-v1"),
            {"vectorized": False},
            "Set environment.vectorized to true",
        ),
        (undeclared, {}, "autoreset_mode"),
        (vector_of([testing.Entities]), {}, "Sequence"),
    ],
)
def test_what_cannot_be_vectorized_is_refused(make, id, keys, message):
    with pytest.raises(TrainerConfigError, match=message):
        make("gymnasium", id, **{"vectorized": True, **keys})


def test_parameters_are_refused_and_a_nan_names_its_copy(make, act):
    env = make("gymnasium", "CartPole-v1", 2, vectorized=True)
    refusal = r"environment_parameters\.gravity: .*share their attributes"
    with pytest.raises(TrainerConfigError, match=refusal):
        env.set_parameters({"gravity": Sampler()})
    env.reset(0)
    env.envs[0].state[1, 1] = np.nan
    with pytest.raises(EnvError, match=r"copy 1 .* NaN"):
        act(env, 0, 0)
