import logging
import math

import gymnasium
import numpy as np
import pytest
import torch

import sparring
from sparring.algorithms.sac_networks import Temperatures
from sparring.envs import ActionSpec
from sparring.training import Batch

MEMORY = {"memory_size": 8, "sequence_length": 3}


@pytest.fixture
def train(tmp_path):
    def train(
        toy="Hybrid", run_id="run", resume=False, initialize_from=None, environment=None, **keys
    ):
        """A round is four episodes of four steps. `keys` are a behavior's, with `__` for a dot."""
        behavior = {
            "trainer_type": "sac",
            "hyperparameters": {"batch_size": 16, "buffer_size": 100, "steps_per_update": 8},
            "network_settings": {"hidden_units": 8},
            "time_horizon": 16,
            "max_steps": 64,
        }
        environment = environment or {"type": "gymnasium", "id": f"sparring.testing:{toy}"}
        config = {
            "environment": {"copies": 4, **environment},
            "behaviors": {"toy": behavior},
            "stats_writers": [],
        }
        dotted = {key.replace("__", "."): value for key, value in keys.items()}
        run = sparring.train(
            config,
            results_dir=tmp_path,
            run_id=run_id,
            seed=1,
            resume=resume,
            initialize_from=initialize_from,
            overrides={f"behaviors.toy.{key}": value for key, value in dotted.items()},
        )
        return run.trainers["toy"]

    return train


def gradient_steps(optimizer):
    return int(optimizer.state_dict()["steps"][0])


def same(module, other):
    theirs = other.state_dict()
    return all(torch.equal(value, theirs[key]) for key, value in module.state_dict().items())


def everything(trainer):
    return Batch(trainer.replay.rollout, trainer.replay.rollout.transitions, trainer.device)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, 64 // 8),
        ({"steps_per_update": 20}, 64 // 20),  # The remainder is carried from round to round.
        ({"steps_per_update": 0.5, "buffer_init_steps": 60}, 4 * 2),
        ({"buffer_init_steps": 24}, 40 // 8),
        # The two rounds before a batch was there are not made up for.
        ({"batch_size": 40}, 32 // 8),
    ],
)
def test_gradient_steps_follow_the_steps(train, keys, expected):
    assert gradient_steps(train(hyperparameters=keys).critic_optimizer) == expected


def test_reward_signals_learn_at_their_own_rate_and_get_their_own_values(train):
    trainer = train(
        hyperparameters__reward_signal_steps_per_update=32,
        reward_signals={"extrinsic": {}, "rnd": {}},
    )
    assert gradient_steps(trainer.signals["rnd"].optimizer) == 2
    values, _ = trainer.soft_values(trainer.critics, everything(trainer))
    assert not torch.allclose(values["extrinsic"], values["rnd"])


def test_a_target_is_the_reward_plus_the_discounted_next_value_unless_the_episode_is_over(train):
    trainer = train(
        reward_signals={
            "extrinsic": {"gamma": 0.5, "strength": 2},
            "rnd": {"gamma": 0.25, "strength": 0},
        }
    )
    batch = everything(trainer)

    def always_eight(rows):
        return dict.fromkeys(trainer.signals, torch.full((len(rows),), 8.0))

    targets = trainer.td_targets(batch, always_eight)
    reward = batch.take(batch.rollout.reward)
    ended = batch.take(batch.rollout.terminated)
    assert ended.sum() == 16
    assert torch.allclose(targets["extrinsic"], 2 * reward + torch.where(ended, 0, 4))
    assert (targets["rnd"] == 2).all()  # Not episodic.


def test_a_time_limit_bootstraps_from_the_last_observation(train):
    trainer = train(
        environment={"type": "gymnasium", "id": "Pendulum-v1", "args": {"max_episode_steps": 1}}
    )
    batch = everything(trainer)

    def speed_as_value(rows):
        return {"extrinsic": rows.obs[0][:, 2]}

    targets = trainer.td_targets(batch, speed_as_value)["extrinsic"]

    # Pendulum's own equation of motion, for a torque of twice the action.
    _, sine, speed = batch.obs[0].unbind(1)
    torque = 2 * batch.continuous[:, 0]
    next_speed = speed + 0.05 * (15 * sine + 3 * torque)
    reward = batch.take(batch.rollout.reward)
    assert torch.allclose(targets, reward + 0.99 * next_speed, atol=1e-5)


def test_with_memory_the_next_value_has_seen_the_whole_sequence(train):
    trainer = train(
        network_settings__memory=MEMORY, reward_signals={"extrinsic": {"gamma": 1, "strength": 0}}
    )
    batch = Batch(trainer.replay.rollout, trainer.replay.sample(64, trainer.rng), trainer.device)

    def rows_seen(rows):
        return {"extrinsic": torch.ones(rows.table.shape).cumsum(1).flatten()}

    targets = trainer.td_targets(batch, rows_seen)["extrinsic"].reshape(batch.table.shape)
    whole = (batch.table >= 0).all(1)
    assert {tuple(row) for row in targets[whole].tolist()} == {(2, 3, 4)}


def test_a_soft_value_is_the_lesser_twin_plus_the_worth_of_the_entropy(train):
    trainer = train("Discrete", hyperparameters={"learning_rate": 0, "init_entcoef": 0.5})
    with torch.no_grad():
        for parameter in [*trainer.policy.parameters(), *trainer.critics.parameters()]:
            parameter.zero_()
        for head, value in zip(trainer.critics.heads, (7, 3), strict=True):
            head.layer.bias.fill_(value)
    values, _ = trainer.soft_values(trainer.critics, everything(trainer))
    entropy = math.log(3)  # One of the four choices is masked.
    assert values["extrinsic"].tolist() == pytest.approx([3 + 0.5 * entropy] * 64)


def test_both_parts_of_a_hybrid_action_earn_from_their_entropy():
    temperatures = Temperatures(ActionSpec(2, [3]), 0.5)
    entropies = torch.tensor([[1.0, 4.0]])
    assert temperatures(entropies).item() == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("mask", "allowed"), [(None, 3), ([True, False, True], 2), ([False, False, True], 1)]
)
def test_a_temperature_follows_the_gap_to_an_entropy_that_can_be_reached(mask, allowed):
    temperatures = Temperatures(ActionSpec(2, [3]), 1.0)
    entropies = torch.tensor([[0.0, 1.0]])
    masks = None if mask is None else torch.tensor([mask])
    temperatures.loss(entropies, masks).sum().backward()
    assert temperatures.logarithms.grad.tolist() == pytest.approx([-0.2 * math.log(allowed), 1 + 2])


def test_targets_trail_by_tau_and_share_the_normalisers_moments(train):
    first = train(run_id="first", hyperparameters__learning_rate=0)
    one_step = {"steps_per_update": 64, "tau": 0.25}
    trainer = train(hyperparameters=one_step, network_settings__normalize=True)
    for start, now, target in zip(
        first.critics.parameters(),
        trainer.critics.parameters(),
        trainer.target_critics.parameters(),
        strict=True,
    ):
        assert torch.allclose(target, start + 0.25 * (now - start), atol=1e-6)
    assert not torch.equal(start, now)
    for critics in (trainer.critics, trainer.target_critics):
        assert critics.body.inputs[0].normalizer.count == 64


@pytest.mark.parametrize(
    "keys",
    [
        {"network_settings": {"normalize": True}, "hyperparameters__steps_per_update": 7},
        {
            "toy": "Discrete",
            "network_settings": {"memory": MEMORY},
            "reward_signals": {"extrinsic": {}, "rnd": {}},
        },
        {
            "environment": {"type": "pettingzoo", "id": "sparring.testing:Duel"},
            "self_play": {"save_steps": 32, "measure_games": 0},
        },
    ],
)
def test_with_a_saved_replay_a_resumed_run_ends_as_an_unbroken_one(train, keys):
    keys = {**keys, "hyperparameters__save_replay_buffer": True, "time_horizon": 20}
    unbroken = train(run_id="unbroken", max_steps=192, **keys)
    stopped = train(max_steps=100, **keys)
    assert 100 <= stopped.steps < 128  # The ring has wrapped, and episodes are under way.
    resumed = train(resume=True, max_steps=192, **keys)
    assert same(resumed.network, unbroken.network)


def test_without_it_a_resume_says_so_and_takes_no_burst_of_steps(train, caplog):
    keys = {"hyperparameters__buffer_init_steps": 32}
    before = train(**keys)
    with caplog.at_level(logging.INFO, "sparring"):
        after = train(resume=True, max_steps=128, **keys)
    assert caplog.text.count("the replay was not saved") == 1
    assert gradient_steps(before.critic_optimizer) == 4
    assert gradient_steps(after.critic_optimizer) == 8


def test_the_temperatures_and_targets_are_saved(train, tmp_path):
    trained = train(hyperparameters__learning_rate=0.1)
    loaded = sparring.load_trainer(tmp_path / "run")
    assert (trained.temperatures.logarithms != 0).all()
    assert same(loaded.temperatures, trained.temperatures)
    assert same(loaded.target_critics, trained.target_critics)


@pytest.mark.parametrize(
    ("saved", "keys", "rows"),
    [
        (True, {"buffer_size": 20}, 20),
        # The replay holds the steps, and each episode's last observation.
        (True, {"buffer_size": 500, "steps_per_update": 1}, 80 + 20),
        (False, {"save_replay_buffer": True}, 16 + 4),
    ],
)
def test_the_replays_keys_may_change_on_resume(train, saved, keys, rows):
    train(hyperparameters__save_replay_buffer=saved)
    trainer = train(resume=True, max_steps=80, hyperparameters=keys)
    assert len(trainer.replay) == rows
    assert gradient_steps(trainer.critic_optimizer) == 8 + 16 // keys.get("steps_per_update", 8)


def test_a_warm_start_reaches_the_targets(train):
    source = train(run_id="source", hyperparameters__learning_rate=0.1)
    started = train(initialize_from="source", hyperparameters__buffer_init_steps=999)
    assert same(started.target_critics, source.critics)


def test_deterministic_acts_by_the_mean_in_training_too(train):
    trainer = train(
        "Continuous", network_settings__deterministic=True, hyperparameters__learning_rate=0
    )
    batch = everything(trainer)
    distribution, _ = trainer.policy(batch.obs)
    assert torch.allclose(batch.continuous, distribution.mean.tanh(), atol=1e-6)


@pytest.mark.parametrize(
    ("toy", "network"),
    [
        ("Vision", {}),
        ("Entities", {"entity_encoder": {"type": "attention", "embedding_size": 8}}),
        ("Goals", {"value_head": "hyper", "policy_head": "hyper"}),
        ("Hybrid", {"memory": MEMORY, "vector_encoder": "mlp"}),
        ("Continuous", {"memory": {**MEMORY, "sequence_length": 1}}),
        ("Branches", {"num_layers": 0}),
    ],
)
def test_every_weight_of_every_kind_of_network_gets_a_gradient(train, toy, network):
    trainer = train(toy, network_settings=network, max_steps=32)
    for optimizer in (trainer.critic_optimizer, trainer.policy_optimizer):
        assert all(square.any() for square in optimizer.state_dict()["squares"])


def test_an_agent_loaded_from_the_run_acts_within_the_envs_bounds(train, tmp_path):
    trainer = train(environment={"type": "gymnasium", "id": "Pendulum-v1"})
    observation, _ = gymnasium.make("Pendulum-v1").reset(seed=0)
    distribution, _ = trainer.policy([torch.from_numpy(observation[None])])
    torque = 2 * np.tanh(distribution.mean.item())
    agent = sparring.load_agent(tmp_path / "run")
    assert agent.predict(observation) == pytest.approx([torque], abs=1e-6)


def test_a_replay_smaller_than_a_batch_is_refused(train):
    message = r"buffer_size \(8\) must be at least batch_size \(16\)"
    with pytest.raises(sparring.TrainerConfigError, match=message):
        train(hyperparameters__buffer_size=8)
