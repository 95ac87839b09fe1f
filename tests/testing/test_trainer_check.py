"""Each check fails on a component that breaks one contract, and passes on all that are installed."""

import collections
import itertools
import sys
import types
from typing import ClassVar

import attrs
import numpy as np
import pytest
import torch
from torch import nn

from sparring import Trainer, TrainerConfigError
from sparring.algorithms.plugin import PPOSettings
from sparring.algorithms.ppo import PPOTrainer
from sparring.discovery import discover
from sparring.nn import Policy, ValueHeads
from sparring.testing import ContractError, check_head, check_trainer
from sparring.training import Optimizer

INSTALLED = discover()
CASES = ["discrete", "branches", "continuous", "hybrid", "memory", "teams", "self_play"]


@pytest.fixture
def registered(monkeypatch):
    """Gives a registry in which `target` is the component "mine"."""

    def register(kind, settings, target):
        monkeypatch.setitem(
            sys.modules, "component_under_test", module := types.ModuleType("component_under_test")
        )
        module.target = target
        registry = discover()
        getattr(registry, kind)("mine", settings, "component_under_test:target")
        return registry

    return register


@pytest.mark.parametrize(
    "name",
    [
        part.name
        for part in INSTALLED
        if part.kind == "trainer" and getattr(part.settings, "needs_environment", True)
    ],
)
def test_every_installed_trainer_keeps_its_contract(name):
    refused = ["continuous", "hybrid"] if name == "dqn" else []
    assert check_trainer(name, registry=INSTALLED) == [
        case for case in CASES if case not in refused
    ]


class OneCase(PPOTrainer):
    def __init__(self, context):
        if context.spec.actions.branches != (4,) or context.settings.network_settings.memory:
            raise TrainerConfigError("not for me")
        super().__init__(context)


class NeverCounts(PPOTrainer):
    def observe(self, harvest):
        super().observe(harvest)
        self.steps = 0


class NeverAsks(PPOTrainer):
    def plan(self):
        return attrs.evolve(super().plan(), rows={})


class OnlyTheCriticLearns(PPOTrainer):
    def __init__(self, context):
        super().__init__(context)
        self.optimizer = Optimizer(self.critic.parameters())


class ReportsNaN(PPOTrainer):
    def update(self):
        return {**super().update(), "Losses/Mine": torch.tensor(torch.nan)}


class SavesADeque(PPOTrainer):
    checkpointed = ("optimizer", "recent")
    recent = collections.deque()


class ForgetsItsOptimizer(PPOTrainer):
    checkpointed = ()


class SwapsItsPolicy(PPOTrainer):
    def __init__(self, context):
        super().__init__(context)
        self.policy.body.dense[1] = nn.Tanh()
        self.policy.head.layer.weight.data *= 100


class GrowsItsPolicy(PPOTrainer):
    def __init__(self, context):
        super().__init__(context)
        self.policy.extra = nn.Linear(1, 1)


class Unmasked(Policy):
    def forward(self, obs, mask=None, memory=None):
        return super().forward(obs, None, memory)


class IgnoresMasks(PPOTrainer):
    @classmethod
    def make_policy(cls, spec, settings):
        return Unmasked(spec, settings.network_settings)


class DrawsItsOwnSeed(PPOTrainer):
    seeds = itertools.count()

    def __init__(self, context):
        super().__init__(context)
        self.rng = np.random.default_rng(next(self.seeds))


class RefusesSelfPlay(OneCase):
    def __init__(self, context):
        if context.settings.self_play:
            raise TrainerConfigError("no opponents")
        super().__init__(context)


class ExpectsToPlayAlone(OneCase):
    def observe(self, harvest):
        (_,) = harvest.decisions
        super().observe(harvest)


class RefusesAll(PPOTrainer):
    def __init__(self, context):
        raise TrainerConfigError("not for me")


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        (dict, "must extend OnlineTrainer"),
        (RefusesAll, "refused every case: not for me"),
        (NeverCounts, "`steps` must advance in observe by the rollout's 64 transitions, not 0"),
        (NeverAsks, "`steps` must advance, or no run would end"),
        (OnlyTheCriticLearns, "weights of `policy` must change"),
        (ReportsNaN, "one finite number.*Losses/Mine"),
        (SavesADeque, "must be storable.*recent.*deque"),
        (ForgetsItsOptimizer, "resumed run must go on exactly"),
        (SwapsItsPolicy, "make_policy must rebuild.*other actions"),
        (GrowsItsPolicy, "make_policy must rebuild.*extra.weight"),
        (IgnoresMasks, "case discrete: Actions must be legal"),
        (DrawsItsOwnSeed, "same seed must give the same weights"),
        (RefusesSelfPlay, "must work under GhostTrainer.*no opponents"),
        (ExpectsToPlayAlone, "case self_play: It raised ValueError"),
    ],
)
def test_a_broken_online_trainer_is_told_its_fault(registered, trainer, message):
    with pytest.raises(ContractError, match=message):
        check_trainer("mine", registry=registered("trainer", PPOSettings, trainer))


@attrs.frozen
class FitSettings:
    needs_environment: ClassVar[bool] = False
    learning_rate: float = 0.1


class Fit(Trainer):
    checkpointed = ("optimizer",)

    def __init__(self, context):
        super().__init__(context)
        self.network = nn.Linear(1, 1)
        self.optimizer = Optimizer(self.network.parameters())

    def update(self):
        inputs = torch.from_numpy(self.rng.random((8, 1), np.float32))
        loss = (self.network(inputs) - 2 * inputs).square().mean()
        self.optimizer.step(loss, self.settings.hyperparameters.learning_rate)
        self.steps += 8
        return {"loss": loss}

    def evaluate(self):
        return {"slope": self.network.weight}


def test_a_sound_dataset_trainer_passes_and_settings_reach_it(registered):
    registry = registered("trainer", FitSettings, Fit)
    assert check_trainer("mine", registry=registry) == ["dataset"]
    with pytest.raises(ContractError, match="weights of `network` must change"):
        check_trainer("mine", {"hyperparameters": {"learning_rate": 0}}, registry=registry)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"update": lambda self: {}}, "`steps` must advance"),
        ({"update": lambda self: None}, "update must return a dict"),
        ({"checkpointed": ()}, "resumed run must go on exactly"),
        ({"evaluate": lambda self: {"score": np.inf}}, "evaluate gave 'score': inf"),
        ({"evaluate": Fit.update}, "evaluate must not change the network"),
    ],
)
def test_a_broken_dataset_trainer_is_told_its_fault(registered, fault, message):
    with pytest.raises(ContractError, match=message):
        check_trainer(
            "mine", registry=registered("trainer", FitSettings, type("Broken", (Fit,), fault))
        )


class Head(nn.Module):
    def __init__(self, settings, shape):
        super().__init__()
        self.inner = ValueHeads(shape.stream_names, shape.input_size, shape.output_size)
        self.unsaved = torch.rand(())


def stream_first(head, hidden, goal):
    names = head.inner.stream_names
    return dict(
        zip(
            names,
            head.inner.layer(hidden).reshape(len(names), len(hidden), -1).squeeze(-1),
            strict=True,
        )
    )


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (stream_first, r"\['a', 'b', 'c'\].*depend on that row alone"),
        (lambda head, hidden, _: head.inner(hidden - hidden.mean(0)), "depend on that row alone"),
        (
            lambda head, hidden, _: {"a": head.inner(hidden)["a"].squeeze()},
            r"shape \[1\], not \[\]",
        ),
        (lambda head, hidden, _: head.inner.layer(hidden), "must return a dict"),
        (
            lambda head, hidden, _: dict.fromkeys(head.inner.stream_names, head.inner(hidden)["a"]),
            "outputs of its own",
        ),
        (
            lambda head, hidden, _: head.inner(nn.functional.dropout(hidden)),
            "same input must give the same output",
        ),
        (lambda head, hidden, _: head.inner(hidden.detach()), "Gradients must flow back"),
        (lambda head, hidden, _: head.inner(hidden.log()), "outputs must be finite"),
        (
            lambda head, hidden, _: head.inner(hidden + (0 * hidden).sqrt()),
            "gradients must be finite",
        ),
        (lambda head, hidden, _: head.inner(hidden.relu_()), "must not write to `hidden`"),
        (lambda head, hidden, _: head.inner(hidden * head.unsaved), "state_dict must hold all"),
        (
            lambda head, hidden, goal: head.inner(hidden * goal[:, :1]),
            "goal_size=0.*It raised TypeError",
        ),
    ],
)
def test_a_broken_head_is_told_its_fault(registered, forward, message):
    with pytest.raises(ContractError, match=message):
        check_head(
            "mine", registry=registered("head", None, type("Broken", (Head,), {"forward": forward}))
        )
