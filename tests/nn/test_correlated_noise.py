import math
import pickle

import numpy as np
import pytest
import torch

from sparring.nn import CorrelatedNoise
from sparring.specs import ActionSpec

AGENTS = 20_000
CHANCES = [0.1, 0.2, 0.7]
MEAN = 0.25
DEVIATION = 0.5


@pytest.fixture
def policy(build):
    """Whatever it sees, it draws one number and one of three choices as the constants say."""
    policy = build(actions=ActionSpec(continuous=1, branches=[3])).policy
    policy.set_deviation(DEVIATION)
    with torch.no_grad():
        policy.head.layer.weight.zero_()
        policy.head.layer.bias.copy_(torch.tensor([*np.log(CHANCES), 3 * MEAN]))
    return policy


def play(actor, steps, mask=None, memory=None):
    """What `act` returned at each step."""
    rng = np.random.default_rng(0)
    obs = (np.zeros((AGENTS, 2), np.float32),)
    masks = None if mask is None else np.tile(mask, (AGENTS, 1))
    if memory is None:
        memory = np.zeros((AGENTS, actor.memory_size), np.float32)
    outcomes = []
    for _ in range(steps):
        actions, log_prob, memory = actor.act(obs, masks, memory, rng)
        outcomes.append((actions, log_prob, memory))
    return outcomes


def shares(actions):
    return np.bincount(actions.discrete[:, 0], minlength=3) / AGENTS


@pytest.mark.parametrize("steps", [1, 2, 10])
def test_each_draw_alone_has_the_policys_distribution(policy, steps):
    actions, _, _ = play(CorrelatedNoise(policy, 0.9), steps)[-1]
    assert actions.continuous.mean() == pytest.approx(MEAN, abs=0.015)
    assert actions.continuous.std() == pytest.approx(DEVIATION, abs=0.015)
    assert shares(actions) == pytest.approx(CHANCES, abs=0.015)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_the_correlation_falls_by_its_factor_with_each_step(policy, correlation):
    outcomes = play(CorrelatedNoise(policy, correlation), 3)
    numbers = [actions.continuous[:, 0] for actions, _, _ in outcomes]
    assert np.corrcoef(numbers)[0] == pytest.approx([1, correlation, correlation**2], abs=0.02)


def test_choices_persist_too(policy):
    def repeated(correlation):
        first, second = play(CorrelatedNoise(policy, correlation), 2)
        return np.mean(first[0].discrete == second[0].discrete)

    assert repeated(0) == pytest.approx(0.1**2 + 0.2**2 + 0.7**2, abs=0.015)
    assert repeated(0.99) > 0.9


def test_a_mask_leaves_the_other_choices_in_proportion(policy):
    actions, _, _ = play(CorrelatedNoise(policy, 0.9), 3, mask=[True, True, False])[-1]
    assert shares(actions)[2] == 0
    assert shares(actions) == pytest.approx([1 / 3, 2 / 3, 0], abs=0.015)


def test_the_log_probabilities_are_the_policys(policy):
    actions, log_prob, _ = play(CorrelatedNoise(policy, 0.9), 2)[-1]
    distance = (actions.continuous[:, 0] - MEAN) / DEVIATION
    density = np.exp(-(distance**2) / 2) / (DEVIATION * math.sqrt(2 * math.pi))
    chance = np.take(CHANCES, actions.discrete[:, 0])
    assert log_prob == pytest.approx(np.log(density * chance), abs=1e-4)


def test_only_an_agent_whose_episode_starts_gets_wholly_fresh_noise(policy):
    memory = np.zeros((AGENTS, 4), np.float32)
    memory[::2] = 2
    _, _, noise = play(CorrelatedNoise(policy, 0.8), 1, memory=memory)[0]
    assert noise[::2].mean() == pytest.approx(0.8 * 2, abs=0.02)
    assert noise[::2].std() == pytest.approx(0.6, abs=0.02)
    assert noise[1::2].mean() == pytest.approx(0, abs=0.02)
    assert noise[1::2].std() == pytest.approx(1, abs=0.02)


def test_noise_far_in_the_tails_does_not_overcome_a_mask(policy):
    # In float32, the normal distribution function itself is 1 from about 5.4 deviations on.
    memory = np.tile(np.float32([0, 12, -12, -12]), (AGENTS, 1))
    actor = CorrelatedNoise(policy, 0.9999)
    actions, log_prob, _ = play(actor, 1, mask=[False, True, True], memory=memory)[0]
    assert (actions.discrete == 2).all()
    assert np.isfinite(log_prob).all()


def test_the_policys_memory_is_as_without_the_noise(build):
    policy = build(network_settings={"hidden_units": 8, "memory": {"memory_size": 4}}).policy
    obs = (np.ones((1, 2), np.float32),)
    rng = np.random.default_rng(0)
    memory = np.ones((1, 4 + 2), np.float32)
    _, _, plain = policy.act(obs, None, memory[:, :4], rng)
    _, _, extended = CorrelatedNoise(policy, 0.9).act(obs, None, memory, rng)
    assert extended.shape == (1, 4 + 2)
    assert extended[:, :4].tolist() == plain.tolist()


def test_it_acts_alike_after_a_trip_to_another_process(policy):
    actor = CorrelatedNoise(policy, 0.9)
    _, expected, _ = play(actor, 2)[-1]
    _, found, _ = play(pickle.loads(pickle.dumps(actor)), 2)[-1]
    assert np.array_equal(found, expected)
