"""Averaged MMD and its parts: the reservoir, the optimizer and the average."""

import numpy as np
import pyspiel
import pytest
import torch
from open_spiel.python.algorithms.exploitability import exploitability

import sparring
from sparring.algorithms.reservoir import Reservoir
from sparring.algorithms.soap import Soap
from sparring.envs.openspiel import as_policy
from sparring.errors import TrainerConfigError


def config(game="kuhn_poker", steps=4096, behavior=None, **hyperparameters):
    hyper = {"buffer_size": 512, "reservoir_size": 20_000, "average_batch_size": 512}
    settings = {
        "trainer_type": "averaged_mmd",
        "max_steps": steps,
        "hyperparameters": hyper | hyperparameters,
        "network_settings": {"hidden_units": 32, "activation": "relu"},
        "reward_signals": {"extrinsic": {"gamma": 1.0}},
        "self_play": {"matchmaker": "latest", "measure_games": 0, "exploitability": False},
    }
    return {
        "environment": {"type": "openspiel", "id": game, "copies": 128},
        "behaviors": {"player": settings | (behavior or {})},
        "stats_writers": [],
    }


def weights(run):
    return sparring.load_agent(run).policy.state_dict()


@pytest.mark.parametrize("power", [0, 1, 2])
def test_a_reservoir_weighs_the_stream_by_a_power_of_time(power):
    rng = np.random.default_rng(0)
    reservoir = Reservoir(2000, power)
    for times in np.split(np.linspace(0, 1, 200_000), 200):
        reservoir.add({"time": times[reservoir.admitted(len(times), rng)]}, rng)
    assert len(reservoir) == 2000
    # The mean of t under the density t ** power.
    assert reservoir.sample(20_000, rng)["time"].mean() == pytest.approx(
        (power + 1) / (power + 2), abs=0.02
    )


def test_soap_fits_inputs_that_are_nearly_parallel():
    torch.manual_seed(0)
    inputs = torch.tensor([[1.0, 1.0], [1.0, 1.02]])
    layer = torch.nn.Linear(2, 1, bias=False)
    optimizer = Soap(layer.parameters(), momentum=0.9)
    for step in range(400):
        errors = layer(inputs) - inputs @ torch.tensor([[2.0], [-2.0]])
        optimizer.step(errors.square().sum(), 0.1 * (1 - step / 400))
    assert layer.weight.tolist() == [pytest.approx([2, -2], abs=0.05)]


def test_the_average_comes_near_kuhn_pokers_equilibrium():
    run = sparring.train(config(steps=200_000, payoff_scale=1.5), seed=1)
    game = pyspiel.load_game("kuhn_poker")
    # Uniform play has 0.458, and the best policy that never mixes has 0.167.
    assert exploitability(game, as_policy(sparring.load_agent(run), game)) < 0.05


def test_with_payoff_scale_the_stakes_do_not_matter():
    plain = sparring.train(config(), run_id="plain", seed=1)
    signals = {"reward_signals": {"extrinsic": {"gamma": 1.0, "strength": 1024}}}
    scaled = sparring.train(config(behavior=signals, payoff_scale=1024), run_id="scaled", seed=1)
    torch.testing.assert_close(weights(scaled), weights(plain), rtol=0, atol=0)


@pytest.mark.parametrize(("size", "is_current"), [(0, True), (1000, False)])
def test_without_a_reservoir_the_agent_is_the_current_policy(size, is_current):
    trainer = sparring.load_trainer(sparring.train(config(reservoir_size=size), seed=1)).trainer
    ours, theirs = trainer.policy.head.layer.weight, trainer.current.head.layer.weight
    assert torch.equal(ours, theirs) == is_current


def test_it_starts_from_the_weights_of_a_ppo_run():
    ppo = config(steps=512, behavior={"trainer_type": "ppo", "hyperparameters": {}})
    earlier = sparring.train(ppo, run_id="ppo", seed=1)
    frozen = config(steps=512, learning_rate=0)
    frozen["checkpoint_settings"] = {"initialize_from": "ppo"}
    trainer = sparring.load_trainer(sparring.train(frozen, run_id="next", seed=1)).trainer
    torch.testing.assert_close(trainer.current.state_dict(), weights(earlier))


def test_a_reservoir_that_cannot_fit_is_refused():
    with pytest.raises(TrainerConfigError, match="reservoir_size: training needs at least"):
        sparring.train(config(steps=10**14, reservoir_size=10**14))
