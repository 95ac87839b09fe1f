import numpy as np
import pytest

from sparring import testing

# Each toy's best action, from the observations of the episode so far.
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
    env_type = "gymnasium" if name in ANSWERS else "pettingzoo"
    env = make(env_type, f"sparring.testing:{name}", 16)
    scores = []
    for step in play(env, 200):
        scores += [result.scores[0] for result in step.results]

    standard_error = np.std(scores) / len(scores) ** 0.5
    assert np.mean(scores) == pytest.approx(getattr(testing, name).chance, abs=4 * standard_error)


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
