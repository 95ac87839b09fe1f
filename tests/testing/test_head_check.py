"""The check fails on a head that breaks any one contract."""

import pytest
import torch
from torch import nn

from sparring.nn import ValueHeads
from sparring.testing import ContractError, check_head


class Head(nn.Module):
    """Each of the functions below becomes the `forward` of a subclass."""

    def __init__(self, settings, shape):
        super().__init__()
        self.inner = ValueHeads(shape.stream_names, shape.input_size, shape.output_size)
        self.unsaved = torch.rand(())


def reshapes_with_streams_first(head, hidden, goal):
    names = head.inner.stream_names
    outputs = head.inner.layer(hidden).reshape(len(names), len(hidden), -1).squeeze(-1)
    return dict(zip(names, outputs, strict=True))


def subtracts_the_batch_mean(head, hidden, goal):
    return head.inner(hidden - hidden.mean(0))


def squeezes_a_batch_of_one(head, hidden, goal):
    return {"a": head.inner(hidden)["a"].squeeze()}


def returns_a_tensor(head, hidden, goal):
    return head.inner.layer(hidden)


def repeats_one_stream(head, hidden, goal):
    return dict.fromkeys(head.inner.stream_names, head.inner(hidden)["a"])


def uses_dropout(head, hidden, goal):
    return head.inner(nn.functional.dropout(hidden))


def detaches_its_input(head, hidden, goal):
    return head.inner(hidden.detach())


def takes_the_log_of_negatives(head, hidden, goal):
    return head.inner(hidden.log())


def takes_the_root_of_zero(head, hidden, goal):
    return head.inner(hidden + (0 * hidden).sqrt())


def writes_to_its_input(head, hidden, goal):
    return head.inner(hidden.relu_())


def uses_an_unsaved_tensor(head, hidden, goal):
    return head.inner(hidden * head.unsaved)


def assumes_a_goal(head, hidden, goal):
    return head.inner(hidden * goal[:, :1])


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (reshapes_with_streams_first, r"\['a', 'b', 'c'\].*depend on that row alone"),
        (subtracts_the_batch_mean, "depend on that row alone"),
        (squeezes_a_batch_of_one, r"shape \[1\], not \[\]"),
        (returns_a_tensor, "must return a dict"),
        (repeats_one_stream, "outputs of its own"),
        (uses_dropout, "same input must give the same output"),
        (detaches_its_input, "Gradients must flow back"),
        (takes_the_log_of_negatives, "outputs must be finite"),
        (takes_the_root_of_zero, "gradients must be finite"),
        (writes_to_its_input, "must not write to `hidden`"),
        (uses_an_unsaved_tensor, "state_dict must hold all"),
        (assumes_a_goal, "goal_size=0.*It raised TypeError"),
    ],
)
def test_a_broken_head_is_told_its_fault(registered, forward, message):
    broken = type("Broken", (Head,), {"forward": forward})
    with pytest.raises(ContractError, match=message):
        check_head("mine", registry=registered("head", None, broken))
