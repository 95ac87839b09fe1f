import attrs
import numpy as np
import pytest

from sparring import testing
from sparring.envs import Step
from sparring.testing import ContractError, check_env

ANSWERS = {
    "Discrete": lambda seen: seen[-1].argmax(),
    "Branches": lambda seen: np.array([seen[-1][:2].argmax(), seen[-1][2:].argmax()]),
    "Continuous": lambda seen: seen[-1],
    "Hybrid": lambda seen: (seen[-1][:1], seen[-1][1:].argmax()),
    "Memory": lambda seen: seen[0][:2].argmax(),
    "Goals": lambda seen: sum(seen[-1].values()) % 3,
    "Entities": lambda seen: seen[-1][seen[-1][:, 0].argmax(), 1],
    "Vision": lambda seen: seen[-1][::18, ::18, 0].argmax(),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_the_known_answer_scores_best(name):
    toy = getattr(testing, name)()
    total = 0
    for seed in range(5):
        seen = [toy.reset(seed=seed)[0]]
        for _ in range(4):
            assert toy.observation_space.contains(seen[-1])
            observation, reward, terminated, _, _ = toy.step(ANSWERS[name](seen))
            seen.append(observation)
            total += reward
        assert terminated
    assert total / 5 == pytest.approx(toy.best)


@pytest.mark.parametrize("name", [*ANSWERS, "Teams", "Duel"])
def test_random_play_scores_chance(make, play, name):
    env = make("gymnasium" if name in ANSWERS else "pettingzoo", f"sparring.testing:{name}", 16)
    scores = [result.scores[0] for step in play(env, 200) for result in step.results]
    assert np.mean(scores) == pytest.approx(
        getattr(testing, name).chance, abs=4 * np.std(scores) / len(scores) ** 0.5
    )


@pytest.mark.parametrize(
    ("holder_leaves", "score"), [(True, testing.Teams.best), (False, testing.Teams.selfish)]
)
def test_the_team_does_best_when_the_key_holder_leaves_unpaid(make, act, holder_leaves, score):
    env = make("pettingzoo", "sparring.testing:Teams")
    holds = env.reset(0).deciding["agent"].obs[0][:, 0]
    step = act(env, *(holds * holder_leaves))
    assert [agents.reward.tolist() for agents in step.ended.values()] == [[0]] * holder_leaves
    for _ in range(2):
        step = act(env, *[0] * len(step.deciding["agent"]))
    assert step.results[0].scores == {0: score}


def test_the_more_accurate_duellist_wins(make, act):
    env = make("pettingzoo", "sparring.testing:Duel", args={"actions": "continuous", "length": 1})
    cues = env.reset(0).deciding["player"].obs[0]
    assert act(env, continuous=[[0, 0], cues[1].tolist()]).results[0].scores == {0: -1, 1: 1}


@pytest.mark.parametrize(
    ("type", "id", "keys"),
    [
        *[("gymnasium", f"sparring.testing:{name}", {}) for name in ANSWERS],
        *[
            ("gymnasium", id, {})
            for id in ("CartPole-v1", "Pendulum-v1", "Taxi-v4", "Blackjack-v1")
        ],
        ("pettingzoo", "sparring.testing:Teams", {}),
        *[
            ("pettingzoo", "sparring.testing:Duel", {"args": {"actions": kind}})
            for kind in ("branches", "hybrid")
        ],
        ("pettingzoo", "classic/tictactoe-v3", {}),
        ("pettingzoo", "classic/rps-v2", {}),
        ("pettingzoo", "mpe/simple_tag-v4", {"args": {"max_cycles": 7}}),
        ("pettingzoo", "mpe/simple_speaker_listener-v4", {"api": "aec", "args": {"max_cycles": 4}}),
        *[
            ("openspiel", id, {})
            for id in ("leduc_poker", "connect_four", "goofspiel(num_cards=3)", "tiny_hanabi")
        ],
        *[
            ("openspiel", id, {})
            for id in ("kuhn_poker(players=3)", "cliff_walking", "python_kuhn_poker", "matrix_rps")
        ],
    ],
)
def test_built_in_adapters_keep_every_contract(make, type, id, keys):
    check_env(lambda: make(type, id, 2, **keys), steps=17)
    env = make(type, id, **keys)
    fresh = make(type, id, **keys)
    env.reset(0)
    assert fresh.load_state_dict(env.state_dict()) is not None


class Spoiled:
    """A good env, whose Steps pass through `spoil`."""

    def __init__(self, env, spoil):
        self.env = env
        self.spoil = spoil

    def __getattr__(self, name):
        return getattr(self.env, name)

    def step(self, actions):
        return self.spoil(self.env.step(actions))


def with_columns(**changes):
    def spoil(step):
        agents = step.deciding["agent"]
        changed = attrs.evolve(
            agents, **{key: change(getattr(agents, key)) for key, change in changes.items()}
        )
        return attrs.evolve(step, deciding={"agent": changed})

    return spoil


def reuse(column, buffer=np.zeros(2, np.float32)):  # noqa: B008
    buffer[:] = column
    return buffer


@pytest.mark.parametrize(
    ("spoil", "contract"),
    [
        (
            with_columns(reward=lambda reward: reward.astype(float)),
            "reward must be an array of float32",
        ),
        (with_columns(obs=lambda obs: (obs[0] * np.nan,)), "must be finite"),
        (with_columns(mask=np.zeros_like), "allow a choice"),
        (with_columns(slot=np.zeros_like), "Slots are unique"),
        (with_columns(arena=np.flip), "must keep its behavior, arena"),
        (with_columns(team=np.ones_like), "missing from sides"),
        (with_columns(status=np.ones_like), "their status"),
        (with_columns(reward=reuse), "must not write"),
        (with_columns(reward=lambda _: np.random.default_rng().random(2, np.float32)), "same seed"),
        (lambda step: Step(step.ended, step.deciding), "needs a Result"),
        (lambda step: Step({}, step.deciding, step.results), "must have ended"),
    ],
)
def test_check_env_names_the_broken_contract(make, spoil, contract):
    with pytest.raises(ContractError, match=contract):
        check_env(Spoiled(make("gymnasium", "sparring.testing:Discrete", 2), spoil), steps=10)


def test_check_env_notices_a_resume_that_loses_the_episode(make):
    def forgetful():
        env = make("gymnasium", "CartPole-v1")
        env.load_state_dict = lambda state: env.reset(3)
        return env

    with pytest.raises(ContractError, match="load_state_dict"):
        check_env(forgetful, steps=5)
