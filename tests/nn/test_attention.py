import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from sparring.nn import Body, MultiHeadAttention, SimpleTransformer, linear_layer
from sparring.specs import ObservationSpec

MASK = torch.tensor([[0.0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [1, 1, 1, 1, 1]])


def nearest_point_loss(module, predict, steps):
    """The loss on a fresh batch after `steps` steps."""

    def loss():
        query = torch.rand(200, 1, 3) * 6 - 3
        keys = torch.rand(200, 5, 3) * 6 - 3
        nearest = keys[torch.arange(200), (keys - query).norm(dim=-1).argmin(1)]
        return (predict(query, keys) - nearest).square().mean() / 2

    optimizer = torch.optim.Adam(module.parameters(), lr=1e-3)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return loss().item()


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_attention_finds_the_nearest_point_in_50_steps(seed):
    torch.manual_seed(seed)
    attention = MultiHeadAttention(3, 3, 3, 3, 10, 64)

    def predict(query, keys):
        output, _ = attention(query, keys, keys)
        return output[:, 0]

    assert nearest_point_loss(attention, predict, 50) < 0.5


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_the_transformer_finds_the_nearest_point_in_100_steps(seed):
    torch.manual_seed(seed)
    transformer = SimpleTransformer(3, [3], 64)
    layer = linear_layer(64, 3)

    def predict(query, keys):
        return layer(transformer(query[:, 0], [keys], SimpleTransformer.get_masks([keys])))

    assert nearest_point_loss(nn.ModuleList([transformer, layer]), predict, 100) < 0.3


def test_a_one_in_the_mask_hides_a_key_and_the_other_weights_sum_to_one():
    attention = MultiHeadAttention(4, 6, 7, 8, 2, 9)
    queries = torch.randn(3, 10, 4)
    keys = torch.randn(3, 5, 6)
    values = torch.randn(3, 5, 7)
    output, weights = attention(queries, keys, values, MASK)
    assert (output.shape, weights.shape) == ((3, 10, 8), (3, 2, 10, 5))
    assert torch.equal(weights == 0, MASK.bool()[:, None, None].expand_as(weights))
    assert torch.allclose(weights[:2].sum(-1), torch.tensor(1.0))


@pytest.mark.parametrize("mask", [None, MASK, MASK.bool()])
def test_the_fused_kernel_gives_the_same_output_and_gradients(mask):
    attention = MultiHeadAttention(4, 4, 4, 8, 2, 8)
    rows = torch.randn(3, 5, 4, requires_grad=True)
    plain = attention(rows, rows, rows, mask)[0]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):  # Raises if it would fall back.
        fused = attention.attend(rows, rows, rows, mask)
    assert torch.allclose(fused, plain, atol=1e-5)
    (fused_gradient,) = torch.autograd.grad(fused.sum(), rows)
    (plain_gradient,) = torch.autograd.grad(plain.sum(), rows)
    assert torch.allclose(fused_gradient, plain_gradient, atol=1e-4)


@pytest.mark.parametrize("filler", [3.0, 1e30, torch.nan])
def test_changing_a_masked_entity_changes_nothing(filler):
    attention = MultiHeadAttention(4, 4, 4, 8, 2, 8)
    transformer = SimpleTransformer(4, [4], 8)
    own = torch.randn(3, 4)
    entities = torch.randn(3, 5, 4)
    changed = torch.where(MASK.bool()[..., None], filler * torch.randn(3, 5, 4), entities)

    def attended(rows):
        output, _ = attention(own[:, None], rows, rows, MASK)
        return output

    def summary(rows, mask):
        return transformer(own, [rows], [mask])

    assert torch.equal(attended(entities), attended(changed))
    assert torch.equal(summary(entities, MASK), summary(changed, MASK))
    assert not torch.allclose(summary(entities, 0 * MASK), summary(changed, 0 * MASK))


@pytest.mark.parametrize("capacity", [0, 4])
def test_no_entities_at_all_give_finite_output_and_gradients(capacity):
    transformer = SimpleTransformer(2, [3, 5], 8)
    entities = [torch.zeros(2, capacity, size) for size in (3, 5)]
    output = transformer(torch.randn(2, 2), entities, transformer.get_masks(entities))
    output.sum().backward()
    assert output.shape == (2, 8) and output.isfinite().all()
    assert all(parameter.grad.isfinite().all() for parameter in transformer.parameters())


def test_without_entities_the_agent_itself_still_counts():
    output = SimpleTransformer(2, [], 8)(torch.eye(2), [], [])
    assert output.shape == (2, 8) and not torch.allclose(*output)


def test_the_order_of_entities_is_of_no_account():
    transformer = SimpleTransformer(2, [3, 4], 8)
    own = torch.randn(3, 2)
    order = [3, 0, 4, 2, 1]
    entities = [torch.randn(3, 5, 3), torch.randn(3, 5, 4)]
    shuffled = transformer(own, [rows[:, order] for rows in entities], [MASK[:, order]] * 2)
    assert torch.allclose(transformer(own, entities, [MASK] * 2), shuffled, atol=1e-5)


def test_only_rows_that_are_exactly_zero_are_masked():
    rows = torch.tensor([[[0.05, 0.05, 0.05], [0, 0, 0], [1, -1, 0], [0, 0, 1e-30]]])
    mixed, blank = SimpleTransformer.get_masks([rows, 0 * rows])
    assert mixed.tolist() == [[0, 1, 0, 0]]
    assert blank.tolist() == [[1, 1, 1, 1]]


def test_a_list_is_read_the_same_whatever_else_is_in_the_batch(network):
    observations = [ObservationSpec("list", (5, 4), "entities"), ObservationSpec("own", (2,))]
    body = Body(observations, network())
    entities = torch.randn(3, 5, 4) * (1 - MASK[..., None])
    own = torch.randn(3, 2)
    entities[0, 4] = 0
    alone = [body([entities[[row]], own[[row]]]).hidden for row in range(3)]
    assert torch.allclose(body([entities, own]).hidden, torch.cat(alone), atol=1e-5)
