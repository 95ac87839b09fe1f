import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from sparring.fastpath import buffers, fed, recording
from sparring.fastpath.replaying import record

LSTM = nn.LSTM(2, 2)


def test_a_replay_draws_its_fed_data_anew():
    numbers = [1.0]

    def compute():
        three_alike = fed(lambda: np.full(3, numbers[0], np.float32))
        return [(torch.from_numpy(three_alike) * 10 + torch.ones(3)).sum()]

    recorded = record(compute)
    assert recorded.results[0] == 3 * 11
    numbers[0] = 2.0
    recorded.replay()
    assert recorded.results[0] == 3 * 21


@pytest.mark.parametrize(
    "code",
    [
        lambda x: x + torch.from_numpy(np.ones(2)),
        lambda x: x * float(x[0]),
        lambda x: x[x > 0],
        lambda x: F.rrelu(x, training=True),
        lambda x: LSTM(x.view(1, 1, 2))[0].view(2),
    ],
)
def test_code_that_cannot_be_repeated_runs_once_and_gives_no_replay(code):
    values = torch.ones(2)
    recorded = record(lambda: [code(values)])
    assert recorded.results[0].shape == (2,)
    assert recorded.replay is None


def test_a_recording_gives_up_beyond_its_share_of_memory(monkeypatch):
    monkeypatch.setattr(recording, "MOST_BYTES", 8)
    assert record(lambda: [torch.ones(2)]).obstacle is None
    assert "too large" in record(lambda: [torch.ones(2) + 1]).obstacle


def test_a_view_that_turns_out_to_be_a_copy_is_not_repeated():
    with torch.inference_mode():  # Only here does `reshape` reach a recording as one kernel.
        values = torch.ones(2, 3)
        assert record(lambda: [values.reshape(-1)]).obstacle is None
        assert "copies a tensor" in record(lambda: [values.T.reshape(-1)]).obstacle


def summed_in_place(x):
    total = torch.tensor(0.0)
    total += x.sum()
    return total


def with_a_column_set(x):
    x = x.clone()
    x[:, 0] = 2.0
    return x


# Each builds a function of `[8, 6]`, as a plugin's head or loss might be.
FUNCTIONS = {
    "dropout": lambda: nn.Dropout(0.5),
    "noise": lambda: lambda x: x * torch.randn_like(x) + torch.rand(6),
    "unused noise": lambda: lambda x: (torch.rand(3), x * torch.rand(6))[1],
    "batch norm": lambda: nn.BatchNorm1d(6),
    "layer norm": lambda: nn.LayerNorm(6, elementwise_affine=False),
    "group norm": lambda: nn.GroupNorm(2, 6),
    "rms norm": lambda: nn.RMSNorm(6),
    "spectral norm": lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(6, 6)),
    "convolution": lambda: nn.Sequential(nn.Unflatten(1, (1, 2, 3)), nn.Conv2d(1, 2, 2)),
    "pooling": lambda: nn.Sequential(nn.Unflatten(1, (1, 2, 3)), nn.MaxPool2d(2)),
    "gru": lambda: nn.GRUCell(6, 4),
    "attention": lambda: lambda x: F.scaled_dot_product_attention(*[x.view(2, 1, 4, 6)] * 3),
    "activations": lambda: lambda x: F.mish(x) + F.gelu(x) + F.logsigmoid(x) + F.softplus(x),
    "relu in place": lambda: nn.Sequential(nn.Linear(6, 6), nn.ReLU(inplace=True)),
    "cross entropy": lambda: lambda x: F.cross_entropy(x, x.argmin(1), label_smoothing=0.1),
    "mean losses": lambda: lambda x: F.mse_loss(x, -x) + F.smooth_l1_loss(x, x.detach() * 2),
    "more losses": lambda: lambda x: F.huber_loss(x, -x) + F.l1_loss(x, -x),
    "logistic": lambda: lambda x: F.binary_cross_entropy_with_logits(x, x.detach().sigmoid()),
    "sorting": lambda: lambda x: x.sort().values[:, :2] + x.topk(2).values + x.max(1)[0][:, None],
    "statistics": lambda: lambda x: (x - x.mean()) / x.std() + x.logsumexp(1, keepdim=True),
    "sums of one": lambda: lambda x: torch.stack([x.T]).sum(0) + torch.cat([x.T]),
    "indexing": lambda: lambda x: x[torch.arange(8), x.argmax(1)].cumsum(0),
    "scatter": lambda: lambda x: torch.zeros(8, 6).scatter_add_(1, x.argsort(1), x),
    "constant changed in place": lambda: summed_in_place,
    "assignment": lambda: with_a_column_set,
    "einsum": lambda: lambda x: torch.einsum("ab,cb->ac", x, x),
    "float64": lambda: lambda x: (x.double() * 0.1).float() / 3,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_replayed_gradients_are_the_plain_ones(name, monkeypatch):
    monkeypatch.setattr(buffers, "SHARED_FROM_BYTES", 16)

    def three_steps(replayed):
        torch.manual_seed(0)
        rng = np.random.default_rng(0)
        function = FUNCTIONS[name]()
        weight = torch.randn(6, requires_grad=True)

        def step():
            inputs = torch.from_numpy(fed(lambda: rng.standard_normal((8, 6), np.float32)))
            loss = function(inputs * weight).sin().sum()
            return [loss.detach(), *torch.autograd.grad(loss, weight)]

        recorded = record(step) if replayed else None
        results = recorded.results if replayed else step()
        for _ in range(2):
            if replayed:
                assert recorded.obstacle is None
                recorded.replay()
            else:
                results = step()
        state = function.state_dict().values() if isinstance(function, nn.Module) else []
        return [tensor.tolist() for tensor in (*results, *state, torch.rand(1))]

    with torch.random.fork_rng():
        assert three_steps(replayed=True) == three_steps(replayed=False)
