import numpy as np
import pytest
import torch

from sparring import fastpath
from sparring.config import NetworkSettings, from_plain
from sparring.discovery import discover
from sparring.envs import ActionSpec, BehaviorSpec, ObservationSpec
from sparring.nn import Policy, update_normalizers
from sparring.nn.shortcut import Shortcut, quickest_form

OBSERVATIONS = [
    ObservationSpec("board", (2, 3, 3), "image", "uint8"),
    ObservationSpec("seat", (2,)),
]


def make_policy(actions=None, squash=False, **settings):
    torch.manual_seed(0)
    spec = BehaviorSpec(OBSERVATIONS, actions or ActionSpec(0, (5,)))
    return Policy(
        spec,
        from_plain({"hidden_units": 16, **settings}, NetworkSettings, discover(), "test"),
        squash,
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation": "relu", "normalize": True},
        {"activation": "tanh", "deterministic": True},
        {"num_layers": 0},
        {"hidden_units": 64},
        {"hidden_layers": [24, 8, 12]},
        {"hidden_layers": [24, 8], "layer_norm": True},
        {"actions": ActionSpec(2, ()), "activation": "relu", "layer_norm": True},
        {"actions": ActionSpec(2, ())},
        {"actions": ActionSpec(2, ()), "deterministic": True},
        {"actions": ActionSpec(2, ()), "squash": True, "normalize": True},
    ],
)
def test_the_shortcut_acts_as_the_policy_does(settings):
    policy = make_policy(**settings)
    rng = np.random.default_rng(0)
    obs = (rng.integers(0, 3, (200, 2, 3, 3), np.uint8), rng.standard_normal((200, 2), np.float32))
    mask = (rng.random((200, 5)) < 0.5) | np.eye(5, dtype=bool)[0]
    memory = np.zeros((200, 0), np.float32)
    update_normalizers(policy, [part[:4] for part in obs])
    with torch.no_grad():
        for weight in policy.head.parameters():
            weight.normal_(std=0.03 if policy.squash else 0.3)
        for module in policy.modules():
            if isinstance(module, torch.nn.LayerNorm):
                module.weight.uniform_(0.5, 1.5)
                module.bias.uniform_(-0.5, 0.5)
    mask = mask if policy.spec.actions.branches else None

    assert type(quickest_form(policy, fastpath.load())) is Shortcut
    quick, slow = (
        actor.act(obs, mask, memory, np.random.default_rng(1))
        for actor in (Shortcut(policy), policy)
    )
    assert quick[0].discrete.tolist() == slow[0].discrete.tolist()
    assert quick[0].continuous == pytest.approx(slow[0].continuous, abs=1e-5)
    assert quick[0].continuous.dtype == quick[1].dtype == np.float32
    assert quick[1] == pytest.approx(slow[1], abs=1e-3 if policy.squash else 1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"memory": {}},
        {"activation": "gelu"},
        {"vis_encode_type": "board"},
        {"actions": ActionSpec(1, (5,))},
        {"actions": ActionSpec(0, (2, 3))},
    ],
)
def test_any_other_policy_acts_for_itself(settings):
    policy = make_policy(**settings)
    assert quickest_form(policy, fastpath.load()) is policy


def test_a_policy_with_a_hook_acts_for_itself():
    policy = make_policy()
    policy.head.layer.register_forward_hook(lambda layer, inputs, logits: 2 * logits)
    assert quickest_form(policy, fastpath.load()) is policy


def test_without_the_fast_path_every_policy_acts_for_itself():
    policy = make_policy()
    assert quickest_form(policy, None) is policy
