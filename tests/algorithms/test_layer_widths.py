"""`hidden_layers`, `critic_layers` and `layer_norm` reach the policy and every kind of critic."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import sparring
from sparring.algorithms.poca_critic import GroupCritic
from sparring.algorithms.sac_networks import TwinCritics, TwinLayer
from sparring.config import NetworkSettings, from_plain
from sparring.discovery import discover
from sparring.envs import ActionSpec, BehaviorSpec, ObservationSpec
from sparring.nn import MLP, Body, Critic, Policy
from sparring.nn.body import network_notices

VECTOR = ObservationSpec("vector", (3,))
GOAL = ObservationSpec("goal", (2,), goal=True)
SPEC = BehaviorSpec([VECTOR], ActionSpec(1, ()))
STREAMS = ["extrinsic"]


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def network(**keys):
    return from_plain(keys, NetworkSettings, discover(), "test")


def widths(body):
    return [layer.out_features for layer in body.dense if isinstance(layer, nn.Linear)]


def own_widths(critics):
    return [layer.weight.shape[-1] for layer in critics.layers]


def first_weights(settings):
    torch.manual_seed(0)
    policy = Policy(SPEC, settings)
    parts = nn.ModuleList([policy])
    parts.append(Critic(policy, settings, STREAMS))
    parts.append(TwinCritics(SPEC, settings, STREAMS))
    parts.append(GroupCritic(policy, settings, STREAMS))
    return {name: tensor.tolist() for name, tensor in parts.state_dict().items()}


@pytest.mark.parametrize(
    ("keys", "of_policy", "of_critics"),
    [
        ({"hidden_units": 6, "num_layers": 3}, [6, 6, 6], [6, 6, 6]),
        ({"hidden_layers": [8, 4, 6]}, [8, 4, 6], [8, 4, 6]),
        ({"hidden_layers": [8, 4], "critic_layers": [12]}, [8, 4], [12]),
        ({"hidden_units": 6, "critic_layers": [12, 4]}, [6, 6], [12, 4]),
        ({"hidden_layers": [], "critic_layers": [12]}, [], [12]),
        ({"hidden_layers": [8], "critic_layers": []}, [8], []),
    ],
)
def test_each_network_has_the_widths_of_its_key(keys, of_policy, of_critics):
    settings = network(**keys)
    policy = Policy(SPEC, settings)
    assert widths(policy.body) == of_policy
    assert widths(Critic(policy, settings, STREAMS).body) == of_critics
    assert widths(GroupCritic(policy, settings, STREAMS).body) == of_critics

    twins = TwinCritics(SPEC, settings, STREAMS)
    assert widths(twins.body) == []
    assert own_widths(twins) == of_critics


@pytest.mark.parametrize("memory", [None, {"memory_size": 4}])
def test_equal_widths_in_a_list_give_the_same_weights_as_a_count(memory):
    counted = network(hidden_units=6, num_layers=3, memory=memory)
    listed = network(hidden_layers=[6, 6, 6], memory=memory)
    assert first_weights(listed) == first_weights(counted)


def test_twin_critics_with_memory_share_the_layers_and_repeat_the_last():
    twins = TwinCritics(SPEC, network(critic_layers=[12, 6], memory={}), STREAMS)
    assert widths(twins.body) == [12, 6]
    assert own_widths(twins) == [6]


def test_a_goal_generates_the_last_layer_which_is_normalised_too():
    body = Body([VECTOR, GOAL], network(hidden_layers=[8, 5], layer_norm=True, activation="tanh"))
    hidden = body([torch.randn(4, 3), torch.randn(4, 2)]).hidden
    before_activation = hidden.detach().atanh()
    assert widths(body) == [8]
    assert hidden.shape == (4, 5)
    assert before_activation.mean(1).tolist() == pytest.approx([0] * 4, abs=1e-4)
    assert before_activation.var(1, correction=0).tolist() == pytest.approx([1] * 4, abs=1e-2)


def test_layer_norm_stands_before_the_activation():
    layers = MLP(2, 1, 2, "relu", layer_norm=True)
    nn.init.eye_(layers[0].weight)
    # 10 and 30 are one deviation below and above their mean.
    assert layers(torch.tensor([10.0, 30.0])).tolist() == pytest.approx([0, 1])


def test_an_mlp_needs_a_width_for_each_layer():
    with pytest.raises(ValueError, match=r"3 layers need as many widths, not \[4, 4\]"):
        MLP(2, 3, [4, 4])


def test_each_twin_normalises_with_its_own_gain_and_bias():
    layer = TwinLayer(3, 5, network(layer_norm=True, activation="relu"))
    nn.init.normal_(layer.norm.weight)
    nn.init.normal_(layer.norm.bias)
    inputs = torch.randn(2, 4, 3)
    for twin, output in enumerate(layer(inputs)):
        gain = layer.norm.weight[twin, 0]
        bias = layer.norm.bias[twin, 0]
        expected = F.layer_norm(inputs[twin] @ layer.weight[twin], [5], gain, bias).relu()
        torch.testing.assert_close(output, expected)


def test_the_group_critic_normalises_its_body_and_its_two_further_layers():
    settings = network(critic_layers=[12, 6], layer_norm=True)
    critic = GroupCritic(Policy(SPEC, settings), settings, STREAMS)
    norms = [module for module in critic.modules() if isinstance(module, nn.LayerNorm)]
    # Four attention heads round 6 up to 8.
    assert [len(norm.weight) for norm in norms] == [12, 6, 8, 8]


@pytest.mark.parametrize(
    ("observations", "keys", "noticed"),
    [
        ([VECTOR], {"hidden_layers": [8, 4]}, []),
        ([VECTOR], {"hidden_layers": [8, 8], "hidden_units": 8}, []),
        ([VECTOR], {"hidden_layers": [8, 4], "hidden_units": 6}, ["hidden_units"]),
        ([VECTOR], {"hidden_layers": [8, 4], "hidden_units": 6, "vector_encoder": "mlp"}, []),
        ([VECTOR], {"num_layers": 0, "layer_norm": True}, ["layer_norm"]),
        ([GOAL], {"hidden_layers": []}, ["goal_conditioning_type"]),
        ([GOAL], {"hidden_layers": [], "critic_layers": [8], "layer_norm": True}, []),
    ],
)
def test_a_key_that_the_widths_leave_without_effect_gets_a_notice(observations, keys, noticed):
    notices = network_notices(observations, network(**keys))
    assert [notice.partition(":")[0] for notice in notices] == noticed


@pytest.mark.parametrize("trainer_type", ["ppo", "poca", "sac"])
def test_a_run_with_these_keys_resumes_from_its_stored_config(tmp_path, caplog, trainer_type):
    layers = {"hidden_layers": [8, 6, 4], "layer_norm": True}
    behavior = {
        "trainer_type": trainer_type,
        "hyperparameters": {"batch_size": 16, "buffer_size": 32},
        "network_settings": {**layers, "critic_layers": [12]},
        "reward_signals": {"extrinsic": {}, "curiosity": {"network_settings": layers}},
        "max_steps": 48,
    }
    environment = {"type": "gymnasium", "id": "sparring.testing:Goals", "copies": 4}
    config = {"environment": environment, "behaviors": {"toy": behavior}, "stats_writers": []}
    stored = sparring.train(config, results_dir=tmp_path, seed=1).path / "configuration.yaml"

    longer = {"behaviors.toy.max_steps": 96}
    resumed = sparring.train(stored, overrides=longer, resume=True).trainers["toy"]
    assert resumed.steps >= 96
    assert resumed.policy.body.output_size == 4
    assert "no effect" not in caplog.text
