"""Attention over sets of entities. In every mask here, a 1 hides a key.

Masks are compared with `>` and `<=`, since Unity's ONNX opset 9 cannot test floats for equality.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.config.settings.network import Activation
from sparring.nn.layers import MLP, linear_layer

# The root mean square that queries and keys are brought to. It bounds how sharp attention can get.
RADIUS = 2.0


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention, in which each head normalises its queries and keys.

    Without that, the dot product would favour long keys, and so could not pick the nearest one.

    Args:
        query_size: The width of a query.
        key_size: The width of a key.
        value_size: The width of a value.
        output_size: The width of the output for each query.
        num_heads: How many heads attend side by side.
        embedding_size: The width of each head, not of all together.
    """

    def __init__(
        self,
        query_size: int,
        key_size: int,
        value_size: int,
        output_size: int,
        num_heads: int,
        embedding_size: int,
    ) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.embedding_size = embedding_size
        width = num_heads * embedding_size

        # With small weights and one shared bias, attention starts out even. That is quicker to
        # sharpen than a wrong focus is to undo.
        self.query = linear_layer(query_size, width, gain=0.05)
        self.key = linear_layer(key_size, width, gain=0.05)
        with torch.no_grad():
            self.query.bias.normal_(std=0.3)
            self.key.bias.copy_(self.query.bias)
        self.value = linear_layer(value_size, width)
        self.output = linear_layer(width, output_size, gain=0.25)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Attend, and give the attention weights too.

        Args:
            query: `[batch, queries, query_size]`.
            key: `[batch, keys, key_size]`.
            value: `[batch, keys, value_size]`.
            key_mask: `[batch, keys]`, in which 1 or True hides a key. None hides none.

        Returns:
            The output `[batch, queries, output_size]` and the weights
                `[batch, heads, queries, keys]`. A query whose keys are all hidden gets weights of
                zero.
        """
        queries, keys, values, hidden = self._project(query, key, value, key_mask)
        scores = queries @ keys.transpose(-1, -2) / math.sqrt(self.embedding_size)
        if hidden is None:
            weights = scores.softmax(-1)
        else:
            scores = scores.masked_fill(hidden, _hidden_score(scores.dtype))
            weights = scores.softmax(-1).masked_fill(hidden, 0.0)
        return self._merge_heads(weights @ values), weights

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor | None = None
    ) -> Tensor:
        """Attend with torch's fused kernel, which does not give the attention weights.

        Args:
            query: `[batch, queries, query_size]`.
            key: `[batch, keys, key_size]`.
            value: `[batch, keys, value_size]`.
            key_mask: `[batch, keys]`, in which 1 or True hides a key. None hides none.

        Returns:
            The output `[batch, queries, output_size]`, as `forward` gives it.
        """
        if torch.jit.is_tracing():  # Unity's ONNX opset 9 lacks the fused kernel.
            return self(query, key, value, key_mask)[0]
        queries, keys, values, hidden = self._project(query, key, value, key_mask)
        bias = None
        if hidden is not None:
            bias = hidden.to(queries.dtype) * _hidden_score(queries.dtype)
        heads = F.scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
        return self._merge_heads(heads)

    def _project(
        self, query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """Return the queries, keys and values of each head, and which keys are hidden.

        The first three are `[batch, heads, rows, embedding_size]`. The last is bool
        `[batch, 1, 1, keys]`, or None.
        """
        queries = _normalized(self._split_heads(self.query(query)))
        if key_mask is None:
            keys = _normalized(self._split_heads(self.key(key)))
            values = self._split_heads(self.value(value))
            return queries, keys, values, None

        # Hidden rows are zeroed on the way in, since even a weight of 0 would let a NaN through.
        # Values are zeroed again, since the fused kernel weights them evenly if all are hidden.
        hidden = (key_mask > 0).unsqueeze(-1)  # [batch, keys, 1]
        keys = self.key(key.masked_fill(hidden, 0.0))
        values = self.value(value.masked_fill(hidden, 0.0)).masked_fill(hidden, 0.0)
        keys = _normalized(self._split_heads(keys))
        values = self._split_heads(values)
        return queries, keys, values, hidden.transpose(1, 2)[:, None]

    def _split_heads(self, rows: Tensor) -> Tensor:
        """From `[batch, rows, width]` to `[batch, heads, rows, embedding_size]`."""
        by_head = rows.reshape(*rows.shape[:2], self.num_heads, self.embedding_size)
        return by_head.transpose(1, 2)

    def _merge_heads(self, heads: Tensor) -> Tensor:
        """From `[batch, heads, queries, embedding_size]` to `[batch, queries, output_size]`."""
        return self.output(heads.transpose(1, 2).flatten(2))


def _normalized(rows: Tensor) -> Tensor:
    mean_square = rows.square().mean(-1, keepdim=True)
    return rows * (RADIUS * (mean_square + 0.01).rsqrt())


def _hidden_score(dtype: torch.dtype) -> float:
    """Very low but finite, so that a query with all its keys hidden has a softmax and gradients."""
    return max(-1e9, torch.finfo(dtype).min / 2)


class SimpleTransformer(nn.Module):
    """Sums up lists of entities, as an agent sees them, in a vector that ignores their order.

    The agent and each entity become a token, and all pass through one layer of self-attention. The
    result is the agent's token plus the mean of the entities' tokens. A list may be empty.

    Args:
        x_self_size: The width of the agent's own features. It may be 0.
        entities_sizes: For each list, the width of one entity.
        embedding_size: The width of the tokens and of the result.
        num_heads: How many attention heads share that width.
        activation: The activation in the entities' embeddings.
    """

    def __init__(
        self,
        x_self_size: int,
        entities_sizes: Sequence[int],
        embedding_size: int,
        num_heads: int = 4,
        activation: Activation = "swish",
    ) -> None:
        super().__init__()
        self.x_self_size = x_self_size
        own_size = max(1, x_self_size)  # An agent without features of its own is a constant 1.
        width = embedding_size
        head_width = math.ceil(embedding_size / num_heads)
        self.own = linear_layer(own_size, width, gain=0.3)
        self.embeddings = nn.ModuleList(
            _EntityEmbedding(own_size, size, width, activation) for size in entities_sizes
        )
        self.attention = MultiHeadAttention(width, width, width, width, num_heads, head_width)

    def forward(
        self, x_self: Tensor, entities: Sequence[Tensor], key_masks: Sequence[Tensor]
    ) -> Tensor:
        """Sum up the lists.

        Args:
            x_self: `[batch, x_self_size]`. The agent's own features.
            entities: One tensor `[batch, length, size]` for each list. The lengths may differ.
            key_masks: One tensor `[batch, length]` for each list, in which a 1 hides an entity.

        Returns:
            The summary, as `[batch, embedding_size]`.
        """
        own = x_self.unsqueeze(1) if self.x_self_size else x_self.new_ones(x_self.shape[0], 1, 1)

        # The agent is the first token, and is never hidden.
        tokens = [self.own(own)]
        masks = [torch.zeros_like(own[..., 0])]
        for embed, rows, mask in zip(self.embeddings, entities, key_masks, strict=True):
            visible_rows = rows.masked_fill(mask.unsqueeze(-1) > 0, 0.0)
            tokens.append(embed(own, visible_rows))
            masks.append(mask.to(own.dtype))
        embedded = torch.cat(tokens, dim=1)  # [batch, 1 + entities, embedding_size]
        hidden = torch.cat(masks, dim=1)  # [batch, 1 + entities]

        mixed = embedded + self.attention.attend(embedded, embedded, embedded, hidden)

        present = (hidden[:, 1:] <= 0).to(mixed.dtype).unsqueeze(-1)  # [batch, entities, 1]
        agent = mixed[:, 0]
        entity_sum = (mixed[:, 1:] * present).sum(1)
        entity_count = present.sum(1).clamp(min=1)
        return agent + entity_sum / entity_count

    @staticmethod
    def get_masks(entities: Sequence[Tensor]) -> list[Tensor]:
        """Find the padding in lists of entities.

        Args:
            entities: One tensor `[batch, length, size]` for each list.

        Returns:
            One tensor `[batch, length]` for each list, with a 1 for each row that is exactly zero
                throughout and a 0 for the others.
        """
        return [(rows.abs().sum(-1) <= 0).to(rows.dtype) for rows in entities]


class _EntityEmbedding(nn.Module):
    """A linear function of an entity, plus a small nonlinear one of the entity and the agent.

    So it is nearly linear at first, which lets attention learn to compare entities soonest.
    """

    def __init__(self, own_size: int, entity_size: int, width: int, activation: Activation) -> None:
        super().__init__()
        self.alone = linear_layer(entity_size, width, gain=0.3)
        self.beside = nn.Sequential(
            MLP(own_size + entity_size, 1, width, activation),
            linear_layer(width, width, gain=0.05),
        )

    def forward(self, own: Tensor, rows: Tensor) -> Tensor:
        """`[batch, 1, own_size]` and `[batch, length, size]` give `[batch, length, width]`."""
        linear_part = self.alone(rows)
        pairs = torch.cat([own.expand(-1, rows.shape[1], -1), rows], dim=-1)
        return linear_part + self.beside(pairs)
