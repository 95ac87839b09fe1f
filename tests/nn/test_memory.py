import contextlib

import gymnasium
import numpy as np
import pytest
import torch

import sparring
from sparring.config import load_config
from sparring.discovery import discover
from sparring.nn import Body, update_normalizers
from sparring.running.session import Session
from sparring.specs import ObservationSpec
from sparring.testing import Hybrid, Memory
from sparring.training import for_all_rows

NETWORK = {
    "hidden_units": 16,
    "normalize": True,
    "memory": {"memory_size": 16, "sequence_length": 3},
}
DUEL = {"type": "pettingzoo", "id": "sparring.testing:Duel"}
SNAPSHOTS = {
    "self_play": {"play_against_latest_model_ratio": 0.3, "save_steps": 100, "measure_games": 0}
}
CASES = {
    "masks": ({"type": "gymnasium", "id": "sparring.testing:Discrete", "args": {"length": 7}}, {}),
    "hybrid": ({"type": "gymnasium", "id": "sparring.testing:Hybrid", "args": {"length": 7}}, {}),
    "agents that leave": ({"type": "pettingzoo", "id": "sparring.testing:Teams"}, {}),
    "hybrid against snapshots": ({**DUEL, "args": {"actions": "hybrid", "length": 7}}, SNAPSHOTS),
    "turns and masks against snapshots": ({"type": "openspiel", "id": "tic_tac_toe"}, SNAPSHOTS),
    "repeated turns": ({"type": "openspiel", "id": "mancala"}, {}),
}


def test_one_step_at_a_time_equals_a_whole_sequence(network):
    body = Body([ObservationSpec("o", (3,))], network(memory={"memory_size": 8}))
    rows = torch.randn(2, 5, 3)
    memory = torch.randn(2, 8)
    whole = body([rows.flatten(0, 1)], memory)
    steps = []
    for step in rows.unbind(1):
        hidden, _, memory = body([step], memory)
        steps.append(hidden)
    assert torch.allclose(whole.hidden, torch.stack(steps, dim=1).flatten(0, 1), atol=1e-6)
    assert torch.allclose(whole.memory, memory, atol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_every_probability_ratio_is_one_before_the_first_update(tmp_path, case):
    environment, further = CASES[case]
    entry = {"hyperparameters": {"buffer_size": 150}, "network_settings": NETWORK, **further}
    data = {
        "environment": environment,
        "behaviors": {"a": entry},
        "env_settings": {"seed": 1},
        "stats_writers": [],
    }
    registry = discover()
    config = load_config(data, registry)
    with contextlib.closing(Session(config, registry, tmp_path, {})) as session:
        session.open(None)
        trainer = session.trainers["a"]
        policy = trainer.policy
        seated = set()
        update_normalizers(policy, session.collector.step.deciding["a"].obs)
        update_normalizers(policy, [np.ones((1, *part.shape)) for part in policy.spec.observations])
        # A new policy is near uniform, whatever its memory holds.
        with torch.no_grad():
            policy.head.layer.weight.mul_(200)

        def ratio_error(batch, memory):
            distribution, _ = policy(batch.obs, batch.mask, memory)
            log_prob = distribution.log_prob(batch.continuous, batch.discrete)
            return ((log_prob - batch.take(batch.rollout.log_prob)).exp() - 1).abs()

        def errors(batch):
            return {
                "kept": ratio_error(batch, batch.memory),
                "lost": ratio_error(batch, 0 * batch.memory),
            }

        for _ in range(2):  # The second rollout begins in the middle of episodes.
            harvest = session.collect(trainer.plan())
            rollout = harvest.rollouts["a"]
            seated = seated | set(harvest.decisions)
            found = for_all_rows(errors, rollout, trainer.settings.network_settings, trainer.device)
            assert found["kept"][rollout.transitions].max() < 1e-5
        assert found["lost"][rollout.transitions].max() > 1e-3
        assert seated == ({"a", "a@0"} if further else {"a"})
        after_an_end = np.flatnonzero(rollout.status[:-1] * (np.diff(rollout.slot) == 0)) + 1
        assert not rollout.memory[after_an_end].any()


class BlindHybrid(gymnasium.Env):
    """Hybrid's cue is shown one step before it must be answered."""

    def __init__(self):
        self.toy = Hybrid(length=1)
        self.observation_space = self.toy.observation_space
        self.action_space = self.toy.action_space

    def reset(self, *, seed=None, options=None):
        self.shown = True
        return self.toy.reset(seed=seed)

    def step(self, action):
        if not self.shown:
            return self.toy.step(action)
        self.shown = False
        return np.zeros(4, np.float32), 0.0, False, False, {}


def trained(tmp_path, environment, memory, steps):
    entry = {
        "hyperparameters": {
            "batch_size": 128,
            "buffer_size": 256,
            "learning_rate": 1e-2,
            "shared_critic": True,
        },
        "network_settings": {"hidden_units": 16, "num_layers": 1, "memory": memory},
        "max_steps": steps,
    }
    data = {
        "environment": {"type": "gymnasium", "id": environment},
        "behaviors": {"a": entry},
        "stats_writers": [],
    }
    return sparring.load_agent(sparring.train(data, results_dir=tmp_path, seed=1))


def mean_return(agent, env, length):
    total = 0
    for seed in range(40):
        agent.reset()
        observation, _ = env.reset(seed=seed)
        for _ in range(length):
            observation, reward, *_ = env.step(agent.predict(observation))
            total += reward
    return total / 40


@pytest.mark.parametrize(
    ("memory", "low", "high"), [(NETWORK["memory"] | {"sequence_length": 4}, 1, 1), (None, 0, 0.7)]
)
def test_the_memory_task_is_solved_with_memory_and_not_without(tmp_path, memory, low, high):
    agent = trained(tmp_path, "sparring.testing:Memory", memory, 6000)
    assert low <= mean_return(agent, Memory(), 4) <= high


def test_both_parts_of_a_hybrid_action_are_learned_from_memory(tmp_path, monkeypatch):
    env_spec = gymnasium.envs.registration.EnvSpec("Blind-v0", BlindHybrid)
    monkeypatch.setitem(gymnasium.registry, "Blind-v0", env_spec)
    agent = trained(tmp_path, "Blind-v0", NETWORK["memory"], 12000)
    # With either part guessed, (1 + 1 / 2) / 2 is the most to be had.
    assert mean_return(agent, BlindHybrid(), 2) > 0.85
