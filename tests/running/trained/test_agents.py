import json
import shutil

import gymnasium
import pyspiel
import pytest

import sparring
from sparring.cli import main
from sparring.envs.openspiel import as_policy
from sparring.errors import InputError
from sparring.testing import Hybrid


def evaluate(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_an_agent_plays_the_env_itself_as_well_as_evaluate_says(config, train, capsys):
    config["environment"] = {"type": "gymnasium", "id": "sparring.testing:Hybrid"}
    run = train(
        changes={
            "max_steps": 4000,
            "hyperparameters.learning_rate": 0.01,
            "reward_signals.extrinsic.gamma": 0,
        }
    )
    agent = sparring.load_agent(run)
    env = Hybrid()
    total = 0.0
    for seed in range(10):
        observation, _ = env.reset(seed=seed)
        for _ in range(4):
            action = agent.predict(observation)
            assert env.action_space.contains(action)
            observation, reward, *_ = env.step(action)
            total += reward / 10
    assert total > 0.9
    assert evaluate(capsys, run.path)["pole"]["mean_reward"] == pytest.approx(total, abs=0.03)


def test_predict_is_greedy_unless_asked_and_obeys_a_mask(train):
    agent = sparring.load_agent(train(changes={"max_steps": 1}), seed=0)
    observation, _ = gymnasium.make("CartPole-v1").reset(seed=0)
    likeliest = agent.probabilities(observation).argmax()
    assert {agent.predict(observation) for _ in range(30)} == {likeliest}
    assert {agent.predict(observation, deterministic=False) for _ in range(30)} == {0, 1}
    assert {agent.predict(observation, mask=[0, 1], deterministic=False) for _ in range(30)} == {1}


def test_memory_is_carried_until_reset(train):
    memory = {"sequence_length": 4, "memory_size": 8}
    run = train(changes={"network_settings.memory": memory})
    agent = sparring.load_agent(run)
    observation, _ = gymnasium.make("CartPole-v1").reset(seed=0)
    fresh = agent.probabilities(observation).tolist()
    agent.predict(observation)
    assert agent.probabilities(observation).tolist() != fresh
    agent.reset()
    assert agent.probabilities(observation).tolist() == fresh


def test_a_game_is_scored_from_both_seats_against_random_play(config, train, capsys):
    config["environment"] = {"type": "openspiel", "id": "tic_tac_toe"}
    run = train(changes={"max_steps": 1, "self_play": {}, "hyperparameters.learning_rate": 0})
    scores = evaluate(capsys, run.path, "--episodes", 1001, "--stochastic")["pole"]
    assert scores["wins"] + scores["draws"] + scores["losses"] == 1001
    assert scores["mean_reward"] == pytest.approx((scores["wins"] - scores["losses"]) / 1001)
    # From the first seat alone, random play gets 0.3.
    assert scores["mean_reward"] == pytest.approx(0, abs=0.1)

    game = pyspiel.load_game("tic_tac_toe")
    policy = as_policy(sparring.load_agent(run), game)
    centre_taken = game.new_initial_state().child(4)
    chances = policy.action_probabilities(centre_taken)
    assert chances == pytest.approx(dict.fromkeys([0, 1, 2, 3, 5, 6, 7, 8], 1 / 8), abs=0.01)


def test_a_checkpoint_that_has_left_its_run_still_evaluates(train, capsys):
    run = train()
    shutil.copy(max(run.path.glob("pole/pole-*")), "alone.safetensors")
    alone = evaluate(capsys, "alone.safetensors", "--episodes", 3)
    in_its_run = evaluate(capsys, run.path, "--episodes", 3)
    assert alone == in_its_run


def test_evaluating_what_is_not_a_run_is_a_fault_in_the_input(capsys):
    assert main(["evaluate", "nowhere"]) == 2
    assert "nowhere does not exist" in capsys.readouterr().err


@pytest.fixture
def taxi(config, train):
    """Taxi gives its mask in `info`, where a trained agent cannot see it."""
    config["environment"] = {"type": "gymnasium", "id": "Taxi-v4", "copies": 4}
    return train(changes={"max_steps": 64})


def test_predict_takes_the_mask_from_the_envs_info(taxi, caplog):
    agent = sparring.load_agent(taxi, seed=0)
    observation, info = gymnasium.make("Taxi-v4").reset(seed=0)
    allowed = set(info["action_mask"].nonzero()[0])
    assert {agent.predict(observation, info, deterministic=False) for _ in range(60)} == allowed
    assert set(agent.probabilities(observation, info=info).nonzero()[0]) == allowed
    assert agent.predict(observation, info=info, mask=[0, 0, 0, 0, 0, 1]) == 5
    assert "masks" not in caplog.text
    with pytest.raises(InputError, match="info must be the env's dict, not ndarray"):
        agent.predict(observation, info["action_mask"])


def test_an_agent_that_was_trained_with_masks_warns_once_without_one(taxi, train, caplog):
    train(changes={"max_steps": 64}, resume=True)
    sparring.average_checkpoints(taxi, "mean.safetensors")
    for source in (taxi, "mean.safetensors"):
        agent = sparring.load_agent(source)
        caplog.clear()
        agent.predict(0)
        agent.predict(0, info={})
        assert caplog.text.count("trained with action masks") == 1


def test_an_agent_that_never_had_a_mask_does_not_warn(train, caplog):
    agent = sparring.load_agent(train(changes={"max_steps": 1}))
    agent.predict(*gymnasium.make("CartPole-v1").reset(seed=0))
    assert "masks" not in caplog.text
