"""Every installed head and encoder, chosen by name, under every installed trainer that plays."""

import sys
from types import SimpleNamespace

import attrs
import gymnasium
import numpy as np
import pytest
import torch

from sparring import TrainerConfigError
from sparring.config import Choice, load_config
from sparring.discovery import discover
from sparring.running.session import Session
from sparring.testing import check_head
from sparring.testing.checked_run import CheckedRun
from sparring.testing.trainer_check import SMALL

REGISTRY = discover()
TRAINERS = [
    part.name
    for part in REGISTRY
    if part.kind == "trainer" and getattr(part.settings, "needs_environment", True)
]
TRAINERS.remove("alphazero")  # It plays only games that can be searched, and has tests of its own.
# Each encoder meets the first of these that it does not refuse.
OBSERVED = {
    "vector_encoder": {"id": "sparring.testing:Discrete"},
    "entity_encoder": {
        "id": "sparring.testing:Entities",
        "observations": {"observation": {"capacity": 6}},
    },
    "vis_encode_type": {"id": "sparring.testing:Vision"},
}


ONLY_CONTINUOUS = ("td3", "tqc")


def by_largest_number(env):
    space = gymnasium.spaces.Box(-1, 1, (int(env.action_space.n),))
    return gymnasium.wrappers.TransformAction(env, np.argmax, space)


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Trains for a moment, and checks that each module that was built for `key` has learned."""

    def run(trainer, environment, key, name):
        if trainer in ONLY_CONTINUOUS:
            monkeypatch.setitem(sys.modules, "choices", SimpleNamespace(wrap=by_largest_number))
            environment = {**environment, "wrappers": ["choices:wrap"]}
        built = []
        build = Choice.build

        def watched(choice, *arguments):
            module = build(choice, *arguments)
            if choice is getattr(config.behaviors["a"].network_settings, key):
                built.append((module, [weight.detach().clone() for weight in module.parameters()]))
            return module

        known = attrs.fields_dict(REGISTRY.get("trainer", trainer).settings)
        small = SMALL | {"batch_size": 16, "buffer_size": 16, "steps_per_update": 16}
        entry = {
            "trainer_type": trainer,
            "hyperparameters": {key: value for key, value in small.items() if key in known},
            "network_settings": {"hidden_units": 4, key: name},
            "time_horizon": 16,
        }
        data = {
            "environment": {"type": "gymnasium", "copies": 4, **environment},
            "behaviors": {"a": entry},
        }
        config = load_config(data, REGISTRY, {"stats_writers": [], "env_settings.seed": 1})
        session = Session(config, REGISTRY, tmp_path, {})
        with monkeypatch.context() as patch:
            patch.setattr(Choice, "build", watched)
            session.open(None)
        CheckedRun(session).run_round()
        learners = set(session.trainers["a"].network.modules())
        assert learners & {module for module, _ in built}
        for module, before in built:
            if module in learners and before:
                assert not all(map(torch.equal, before, module.parameters()))

    return run


@pytest.mark.parametrize("head", REGISTRY.names("head"))
def test_every_head_keeps_its_contract(head):
    check_head(head, registry=REGISTRY)


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("key", ["value_head", "policy_head"])
@pytest.mark.parametrize("head", REGISTRY.names("head"))
def test_every_head_learns_under_every_trainer(train, trainer, key, head):
    if (trainer, key) == ("dqn", "policy_head"):
        pytest.skip("DQN acts by its value head.")
    train(trainer, {"id": "sparring.testing:Goals"}, key, head)


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("encoder", REGISTRY.names("encoder"))
def test_every_encoder_learns_under_every_trainer(train, trainer, encoder):
    refusals = []
    for key, environment in OBSERVED.items():
        try:
            train(trainer, environment, key, encoder)
            return
        except TrainerConfigError as refusal:
            refusals.append(str(refusal))
    pytest.fail("\n".join(refusals))
