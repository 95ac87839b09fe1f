"""Attention over sets of entities. In every mask, a 1 hides a key."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.config.network import Activation
from sparring.nn.layers import MLP, linear_layer

# The root mean square that queries and keys are brought to. It bounds how sharp attention can get.
RADIUS = 2.0


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention. `embedding_size` is per head. A query that sees no key gets zero weights.

    Queries and keys are normalised. A plain dot product favours long keys, and so cannot pick the nearest one.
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
        # Small weights around one shared bias start with even attention, which is quicker to sharpen than a wrong
        # focus is to undo.
        self.query = linear_layer(query_size, width, gain=0.05)
        self.key = linear_layer(key_size, width, gain=0.05)
        with torch.no_grad():
            self.key.bias.copy_(self.query.bias.normal_(std=0.3))
        self.value = linear_layer(value_size, width)
        self.output = linear_layer(width, output_size, gain=0.25)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the output [batch, queries, output_size] and the weights [batch, heads, queries, keys]."""
        queries, keys, values, hidden = self._project(query, key, value, key_mask)
        scores = queries @ keys.transpose(-1, -2) / math.sqrt(self.embedding_size)
        if hidden is None:
            weights = scores.softmax(-1)
        else:
            weights = (
                scores.masked_fill(hidden, _hidden_score(scores))
                .softmax(-1)
                .masked_fill(hidden, 0.0)
            )
        return self._join(weights @ values), weights

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor | None = None
    ) -> Tensor:
        """The output of `forward` alone, from torch's fused kernel."""
        queries, keys, values, hidden = self._project(query, key, value, key_mask)
        bias = None if hidden is None else hidden.to(queries.dtype) * _hidden_score(queries)
        return self._join(F.scaled_dot_product_attention(queries, keys, values, attn_mask=bias))

    def _project(
        self, query: Tensor, key: Tensor, value: Tensor, key_mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """Queries, keys and values [batch, heads, rows, embedding], and the mask as bool [batch, 1, 1, keys]."""
        queries = _normalized(self._split(self.query(query)))
        if key_mask is None:
            return (
                queries,
                _normalized(self._split(self.key(key))),
                self._split(self.value(value)),
                None,
            )
        hidden = (key_mask != 0).unsqueeze(-1)
        # Zeroed, since even a weight of 0 would let a NaN through, and a fully hidden row is weighted evenly.
        keys = self.key(key.masked_fill(hidden, 0.0))
        values = self.value(value.masked_fill(hidden, 0.0)).masked_fill(hidden, 0.0)
        return (
            queries,
            _normalized(self._split(keys)),
            self._split(values),
            hidden.transpose(1, 2)[:, None],
        )

    def _split(self, rows: Tensor) -> Tensor:
        return rows.unflatten(-1, (self.num_heads, self.embedding_size)).transpose(1, 2)

    def _join(self, heads: Tensor) -> Tensor:
        return self.output(heads.transpose(1, 2).flatten(2))


def _normalized(rows: Tensor) -> Tensor:
    return rows * (RADIUS * (rows.square().mean(-1, keepdim=True) + 0.01).rsqrt())


def _hidden_score(like: Tensor) -> float:
    """Finite in every precision, so that a row with all its keys hidden has a softmax and gradients."""
    return max(-1e9, torch.finfo(like.dtype).min / 2)


class SimpleTransformer(nn.Module):
    """Sums up lists of entities, as seen from `x_self`, in one vector that does not depend on their order."""

    def __init__(
        self,
        x_self_size: int,
        entities_sizes: Sequence[int],
        embedding_size: int,
        num_heads: int = 4,
        activation: Activation = "swish",
    ) -> None:
        super().__init__()
        self.x_self_size, own_size = x_self_size, max(1, x_self_size)
        width = embedding_size
        per_head = math.ceil(embedding_size / num_heads)
        self.own = linear_layer(own_size, width, gain=0.3)
        self.embeddings = nn.ModuleList(
            _Embedding(own_size, size, width, activation) for size in entities_sizes
        )
        self.attention = MultiHeadAttention(width, width, width, width, num_heads, per_head)

    def forward(
        self, x_self: Tensor, entities: Sequence[Tensor], key_masks: Sequence[Tensor]
    ) -> Tensor:
        """[batch, x_self_size], lists [batch, n, size] and their masks [batch, n] give [batch, embedding_size]."""
        own = x_self.unsqueeze(1) if self.x_self_size else x_self.new_ones(x_self.shape[0], 1, 1)
        # The agent is a token too, and one that is never hidden.
        tokens = [self.own(own)]
        masks = [torch.zeros_like(own[..., 0])]
        for embed, rows, mask in zip(self.embeddings, entities, key_masks, strict=True):
            tokens.append(embed(own, rows.masked_fill(mask.unsqueeze(-1) != 0, 0.0)))
            masks.append(mask.to(own.dtype))
        embedded = torch.cat(tokens, dim=1)
        hidden = torch.cat(masks, dim=1)
        mixed = embedded + self.attention.attend(embedded, embedded, embedded, hidden)
        present = (hidden[:, 1:] == 0).to(mixed.dtype).unsqueeze(-1)
        return mixed[:, 0] + (mixed[:, 1:] * present).sum(1) / present.sum(1).clamp(min=1)

    @staticmethod
    def get_masks(entities: Sequence[Tensor]) -> list[Tensor]:
        """For each list, [batch, n] with a 1 for each row that is exactly zero throughout."""
        return [(rows.abs().sum(-1) == 0).to(rows.dtype) for rows in entities]


class _Embedding(nn.Module):
    """Nearly linear at first, which lets attention learn to compare entities soonest."""

    def __init__(self, own_size: int, entity_size: int, width: int, activation: Activation) -> None:
        super().__init__()
        self.alone = linear_layer(entity_size, width, gain=0.3)
        self.beside = nn.Sequential(
            MLP(own_size + entity_size, 1, width, activation), linear_layer(width, width, gain=0.05)
        )

    def forward(self, own: Tensor, rows: Tensor) -> Tensor:
        return self.alone(rows) + self.beside(
            torch.cat([own.expand(-1, rows.shape[1], -1), rows], dim=-1)
        )
