import math

import pytest
import torch
from torch.nn import functional as F

from sparring.nn import MLP, HyperNetwork, ValueHeads, ValueHeadsHyperNetwork, linear_layer
from sparring.nn.normalizer import Normalizer

STREAMS = ["extrinsic", "curiosity"]


@pytest.mark.parametrize(
    ("initialization", "variance"),
    [
        ("kaiming", 1 / 400),
        ("xavier", 2 / 500),
        ("orthogonal", 1 / 400),
        ("uniform", 1 / 1200),
        ("zero", 0),
    ],
)
def test_the_gain_multiplies_each_initialization(initialization, variance):
    layer = linear_layer(400, 100, initialization, gain=3)
    assert layer.weight.std().item() == pytest.approx(3 * math.sqrt(variance), rel=0.02)
    assert not layer.bias.any()


@pytest.mark.parametrize(("keys", "function"), [({}, F.silu), ({"activation": "tanh"}, torch.tanh)])
def test_the_activation_is_swish_unless_another_is_set(keys, function):
    mlp = MLP(3, 1, 4, **keys)
    rows = torch.randn(5, 3)
    assert torch.equal(mlp(rows), function(mlp[0](rows)))


@pytest.mark.parametrize(
    ("batch", "output_size", "shape"), [(1, 1, (1,)), (4, 1, (4,)), (1, 3, (1, 3))]
)
def test_heads_drop_only_an_output_axis_of_one(batch, output_size, shape):
    hidden = torch.randn(batch, 6)
    goal = torch.zeros(batch, dtype=torch.int64)
    plain = ValueHeads(STREAMS, 6, output_size)
    hyper = ValueHeadsHyperNetwork(1, 8, 3, STREAMS, 6, output_size)
    for values in (plain(hidden), hyper(hidden, goal)):
        shapes = {name: value.shape for name, value in values.items()}
        assert shapes == dict.fromkeys(STREAMS, shape)


def test_a_hypernetwork_is_a_linear_layer_for_each_goal():
    layer = HyperNetwork(4, 3, goal_size=2)
    one, other = torch.randn(2, 2, 4)
    goals = torch.eye(2)
    mean_of_outputs = (layer(one, goals) + layer(other, goals)) / 2
    assert torch.allclose(layer((one + other) / 2, goals), mean_of_outputs, atol=1e-5)
    slopes = [layer(one, goal) - layer(0 * one, goal) for goal in (goals, goals.flip(0))]
    assert not torch.allclose(*slopes, atol=0.01)


def test_with_two_streams_each_value_depends_on_its_own_row_alone():
    heads = ValueHeadsHyperNetwork(2, 16, 5, STREAMS, 8)
    hidden = torch.randn(64, 8)
    goals = torch.arange(64) % 5
    for name, values in heads(hidden, goals).items():
        alone = torch.cat([heads(hidden[[row]], goals[[row]])[name] for row in range(64)])
        assert torch.allclose(values, alone, atol=1e-6)


@pytest.mark.parametrize("indices", [[2, 0], [2.0, 0.0], [[2], [0]], [[2.0], [0.0]]])
def test_a_goal_index_stands_for_its_one_hot_vector(indices):
    heads = ValueHeadsHyperNetwork(1, 8, 3, ["value"], 4)
    hidden = torch.randn(2, 4)
    from_indices = heads(hidden, torch.tensor(indices))
    from_vectors = heads(hidden, torch.eye(3)[[2, 0]])
    assert torch.equal(from_indices["value"], from_vectors["value"])


@pytest.mark.parametrize("goal", [[0.5], [-1], [3], [math.nan], [[0.0, 1.0]]])
def test_a_goal_that_is_neither_index_nor_vector_is_refused(goal):
    with pytest.raises(ValueError, match="Goal"):
        ValueHeadsHyperNetwork(1, 8, 3, STREAMS, 4)(torch.randn(1, 4), torch.tensor(goal))


def test_a_normalizer_far_from_zero_has_the_moments_of_its_data_alone():
    normalizer = Normalizer((1,))
    values = 1800 + torch.randn(100_000, 1)
    for part in values.split([1, 9, 99_990]):
        normalizer.update(part)
    variance = values.double().var(correction=0).item()
    assert normalizer.variance.item() == pytest.approx(variance, rel=1e-9)
    assert normalizer(values).std().item() == pytest.approx(1, abs=0.001)


def test_a_normalizer_changes_only_by_update_and_loads_from_its_moments():
    normalizer = Normalizer((1,))
    loaded = Normalizer((1,))
    normalizer.update(torch.tensor([[1.0], [5.0]]))
    assert normalizer(torch.tensor([[7.0], [1000.0]])).tolist() == [[2], [5]]
    loaded.load_state_dict(normalizer.state_dict())
    assert (loaded(torch.tensor([[7.0]])).item(), loaded.count.item()) == (2, 2)


def test_a_normalizer_leaves_its_float64_behind_when_it_is_moved():
    # The meta device stands for MPS, which refuses float64.
    network = torch.nn.Sequential(Normalizer((1,))).to("meta")
    network[0].update(torch.tensor([[1.0], [5.0]]))
    moved = {name: buffer.dtype for name, buffer in network.named_buffers() if buffer.is_meta}
    assert moved == {"0.shift": torch.float32, "0.factor": torch.float32}
    saved = {key: value.item() for key, value in network.state_dict().items()}
    assert saved == {"0.mean": 3, "0.variance": 4, "0.count": 2}


def test_a_normalizer_keeps_its_precision_in_a_network_that_is_made_float32():
    normalizer = Normalizer((1,)).float()
    normalizer.update(torch.tensor([[2.0**24], [2.0**24 + 2]]))
    assert normalizer.mean.item() == 2**24 + 1  # No float32 has this value.
