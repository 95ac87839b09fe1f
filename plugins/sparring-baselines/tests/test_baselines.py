"""DQN, A2C and the dueling head, tested on Sparring's toy environments."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import sparring
from sparring.cli import main
from sparring.nn import HeadShape
from sparring.training import Batch
from sparring_baselines.dueling import DuelingHead
from sparring_baselines.q_policy import Explorer


def set_q_values(policy, values):
    """Make a policy give these Q-values for every observation."""
    with torch.no_grad():
        policy.head.layer.weight.zero_()
        policy.head.layer.bias.copy_(torch.tensor(values))


def act(actor, mask, count=3000):
    """Let `count` agents act under one mask, and give their choices and the chance of each."""
    obs = (np.zeros((count, 4), np.float32),)
    masks = np.tile(mask, (count, 1))
    memory = np.zeros((count, 0), np.float32)
    actions, log_prob, _ = actor.act(obs, masks, memory, np.random.default_rng(0))
    return actions.discrete[:, 0], np.exp(log_prob)


def whole_replay(trainer):
    """Put every transition of a trainer's replay in one batch."""
    rollout = trainer.replay.rollout
    return Batch(rollout, rollout.transitions, trainer.device)


def test_the_entry_module_imports_no_torch():
    check = "import sys, sparring_baselines.plugin; sys.exit('torch' in sys.modules)"
    process = subprocess.run([sys.executable, "-c", check], check=False)
    assert process.returncode == 0


@pytest.mark.parametrize("trainer_type", ["a2c", "dqn"])
def test_a_resumed_run_ends_as_an_unbroken_one(train, trainer_type):
    keys = {
        "network_settings": {"normalize": True, "memory": {"memory_size": 8, "sequence_length": 2}},
        "reward_signals": {"extrinsic": {}, "curiosity": {}},
    }
    unbroken = train(trainer_type, run_id="unbroken", max_steps=192, **keys).network.state_dict()
    train(trainer_type, max_steps=128, **keys)
    resumed = train(trainer_type, resume=True, max_steps=192, **keys).network.state_dict()
    assert all(torch.equal(resumed[key], unbroken[key]) for key in unbroken)


def test_a2c_refuses_a_second_epoch(train):
    with pytest.raises(sparring.TrainerConfigError, match="num_epoch must be 1"):
        train("a2c", hyperparameters={"num_epoch": 2})


def test_a2c_can_share_the_policys_body(train):
    network = train("a2c", hyperparameters={"shared_critic": True}).network
    critic_keys = [key for key in network.state_dict() if "critic" in key]
    assert critic_keys == ["critic.head.layer.weight", "critic.head.layer.bias"]


def test_dueling_adds_the_value_to_the_centred_advantages():
    head = DuelingHead(None, HeadShape(["a", "b"], input_size=1, output_size=3))
    with torch.no_grad():
        head.values.layer.bias.copy_(torch.tensor([10, 20]))
        head.advantages.layer.bias.copy_(torch.tensor([1, 2, 6, 0, 0, 3]))
    outputs = head(torch.zeros(1, 1))
    q_values = {name: output.tolist() for name, output in outputs.items()}
    assert q_values == {"a": [[8, 9, 13]], "b": [[19, 19, 22]]}


def test_dueling_serves_as_the_head_of_a_plain_critic_too():
    head = DuelingHead(None, HeadShape(["a"], input_size=2))
    values = head(torch.zeros(5, 2))
    assert values["a"].shape == (5,)


def test_a_dqn_with_a_dueling_head_learns_the_discounted_return(train, tmp_path):
    hyperparameters = {"batch_size": 64, "buffer_size": 2000, "learning_rate": 1e-2, "tau": 0.2}
    exploration = {"exploration_initial_eps": 1, "learning_rate_schedule": "linear"}
    trainer = train(
        "dqn",
        "Memory",
        hyperparameters=hyperparameters | exploration,
        network_settings={"value_head": {"type": "dueling"}},
        reward_signals={"extrinsic": {"gamma": 0.5}},
        max_steps=1200,
    )
    agent = sparring.load_agent(tmp_path / "run")
    assert isinstance(agent.policy.head, DuelingHead)

    # Without memory the last of three steps is a guess, worth 1/2.
    episode = torch.tensor([[1.0, 0, 0], [0, 0, 0], [0, 0, 1]])
    features = trainer.policy.body([episode])
    q_values = trainer.signals.return_scale * trainer.policy.q_values(features)["extrinsic"]
    assert q_values.mean(1).tolist() == pytest.approx([1 / 8, 1 / 4, 1 / 2], abs=0.06)


def test_the_policy_picks_among_the_allowed_choices_and_the_target_values(train):
    trainer = train("dqn")
    set_q_values(trainer.policy, [4, 3, 2, 1])
    set_q_values(trainer.target, [10, 20, 30, 40])
    batch = whole_replay(trainer)
    values = trainer.best_values(batch)["extrinsic"]
    first_is_allowed = batch.mask[:, 0]
    assert values.tolist() == torch.where(first_is_allowed, 10, 20).tolist()
    assert set(values.tolist()) == {10, 20}


def test_the_value_of_several_branches_is_their_sum(train):
    trainer = train("dqn", "Branches")
    set_q_values(trainer.policy, [2, 1, 10, 30, 20])
    set_q_values(trainer.target, [2, 1, 10, 30, 20])
    values = trainer.best_values(whole_replay(trainer))["extrinsic"]
    assert set(values.tolist()) == {2 + 30}


@pytest.mark.parametrize("values", [[9, 0.01, 0.02, 0], [0, -3e6, -2e6, -4e6]])
def test_a_snapshot_takes_the_best_allowed_choice_even_when_it_draws(train, values):
    policy = train("dqn").policy
    set_q_values(policy, values)
    choices, _ = act(policy.frozen(), [False, True, True, True])
    assert set(choices) == {2}


def test_exploring_spreads_epsilon_over_the_allowed_choices(train):
    policy = train("dqn").policy
    set_q_values(policy, [1, 0, 0, 0])
    choices, chances = act(Explorer(policy, 0.3), [True, True, True, False])
    shares = np.bincount(choices) / len(choices)
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.03)
    assert chances == pytest.approx(np.where(choices == 0, 0.8, 0.1))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [1, 0.5, 0.2, 0]),
        ({"hyperparameters": {"exploration_schedule": "constant"}}, [1, 0.8, 0.8, 0]),
        ({"network_settings": {"deterministic": True}}, [0, 0, 0, 0]),
    ],
)
def test_epsilon_is_one_until_learning_starts_and_zero_once_it_is_over(train, keys, expected):
    schedule = {
        "exploration_initial_eps": 0.8,
        "exploration_final_eps": 0.2,
        "exploration_steps": 40,
    }
    hyperparameters = schedule | keys.get("hyperparameters", {})
    behavior = {**keys, "hyperparameters": hyperparameters}
    trainer = train("dqn", **behavior)

    found = []
    for steps in (15, 20, 50, 64):  # Learning starts at step 16 and ends at step 64.
        trainer.steps = steps
        explorer = trainer.plan().actors["toy"]
        found.append(explorer.epsilon)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("key", "value"), [("gamma", 0.9), ("target_update_interval", 5)])
def test_an_unused_key_gives_a_notice(train, caplog, key, value):
    train("dqn", hyperparameters={key: value})
    assert f"hyperparameters.{key}: has no effect" in caplog.text


def test_dqn_refuses_a_policy_head(train):
    with pytest.raises(sparring.TrainerConfigError, match=r"policy_head.*Set value_head"):
        train("dqn", network_settings={"policy_head": "dueling"})


def test_dqn_refuses_critic_layers(train):
    with pytest.raises(sparring.TrainerConfigError, match=r"critic_layers.*Set hidden_layers"):
        train("dqn", network_settings={"critic_layers": [8]})


@pytest.mark.parametrize("trainer_type", ["a2c", "dqn"])
def test_cloning_alone_teaches_the_recorded_choices(train, tmp_path, trainer_type):
    train(
        "dqn",
        run_id="teacher",
        hyperparameters={"learning_rate": 0.02, "exploration_initial_eps": 1},
        max_steps=512,
    )
    demo_path = str(tmp_path / "play")
    assert main(["record", str(tmp_path / "teacher"), "--output", demo_path]) == 0

    cloning = {"demo_path": demo_path, "strength": 100, "num_epoch": 5}
    train(trainer_type, behavioral_cloning=cloning, reward_signals={"extrinsic": {"strength": 0}})
    agent = sparring.load_agent(tmp_path / "run")
    assert [agent.predict(cue) for cue in np.eye(4)] == [0, 1, 2, 3]


def test_a_dueling_dqn_exports(train, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    train("dqn", "Branches", network_settings={"value_head": "dueling"})
    assert main(["export", str(tmp_path / "run"), "--output", str(tmp_path / "dqn.onnx")]) == 0
    model = runtime.InferenceSession(tmp_path / "dqn.onnx")
    agent = sparring.load_agent(tmp_path / "run")

    rng = np.random.default_rng(0)
    observations = rng.uniform(-1, 1, (20, 5)).astype(np.float32)
    mask = np.ones((20, 5), bool)
    observation_input, mask_input = model.get_inputs()
    actions, *_ = model.run(None, {observation_input.name: observations, mask_input.name: mask})
    assert actions.tolist() == [agent.predict(row).tolist() for row in observations]
