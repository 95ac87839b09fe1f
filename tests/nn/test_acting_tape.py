"""Replayed acting gives what `Policy.act` gives, to the bit."""

import numpy as np
import pytest
import torch

import sparring
from sparring import fastpath
from sparring.nn import Policy
from sparring.nn.acting_tape import FEWEST_CALLS, ActingTape
from sparring.specs import ActionSpec, BehaviorSpec, ObservationSpec

VECTOR = ObservationSpec("vector", [3])
PICTURE = ObservationSpec("picture", [3, 20, 20], "image", "uint8", 1 / 255)
AGENTS = 2


class Sharpened(Policy):
    sharpness = 1.0

    def forward(self, obs, mask=None, memory=None):
        return super().forward([part * self.sharpness for part in obs], mask, memory)


class Counting(Policy):
    calls = 0

    def forward(self, obs, mask=None, memory=None):
        self.calls += 1
        return super().forward(obs, mask, memory)


def build(policy_class=Policy, observation=VECTOR, **network):
    config = sparring.load_config({"behaviors": {"toy": {"network_settings": network}}})
    spec = BehaviorSpec([observation], ActionSpec(2, [3, 2]))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return policy_class(spec, config.behaviors["toy"].network_settings)


def play(policy, tape, between_rounds=lambda policy: None):
    """Every output of three rounds. The tape learns in the first one which calls are frequent."""
    rng = np.random.default_rng(0)
    (part,) = policy.spec.observations
    memory = np.zeros((AGENTS, policy.memory_size), np.float32)
    outputs = []
    for _ in range(3):
        with tape.round():
            for _ in range(FEWEST_CALLS):
                obs = (rng.uniform(0, 255, (AGENTS, *part.shape)).astype(part.dtype),)
                mask = (rng.random((AGENTS, 5)) < 0.5) | [True, False, False, True, False]
                actions, log_prob, memory = policy.act(obs, mask, memory, rng)
                outputs += [actions.continuous, actions.discrete, log_prob, memory]
        between_rounds(policy)
    return [output.tolist() for output in outputs]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"deterministic": True},
        {"memory": {"memory_size": 8}},
        {"observation": PICTURE},
        {"policy_class": Sharpened},
    ],
)
def test_all_calls_after_the_first_round_but_one_are_replayed(arguments):
    tape = ActingTape(fastpath.load())
    assert play(build(**arguments), tape) == play(build(**arguments), ActingTape(None))
    assert tape.replays == 2 * FEWEST_CALLS - 1


@pytest.mark.parametrize(
    "change",
    [
        lambda policy: policy.log_std.data.add_(1),
        lambda policy: setattr(policy.log_std, "data", policy.log_std.data + 1),
        lambda policy: setattr(policy, "sharpness", policy.sharpness / 2),
        lambda policy: setattr(policy, "deterministic", not policy.deterministic),
        lambda policy: policy.body.dense.register_forward_hook(lambda _, __, output: -output),
    ],
)
def test_a_change_between_rounds_takes_effect(change):
    replayed = play(build(Sharpened), ActingTape(fastpath.load()), change)
    assert replayed == play(build(Sharpened), ActingTape(None), change)


def test_a_policy_that_keeps_count_runs_every_time():
    policy = build(Counting)
    play(policy, ActingTape(fastpath.load()))
    assert policy.calls == 3 * FEWEST_CALLS
