"""The check passes on all installed trainers, and fails on one that breaks any one contract."""

import collections
import itertools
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
from sparring.nn import Policy
from sparring.testing import ContractError, check_trainer
from sparring.training import Optimizer

INSTALLED = discover()
ONLINE_TRAINERS = [
    component.name
    for component in INSTALLED
    if component.kind == "trainer" and getattr(component.settings, "needs_environment", True)
]
CASES = ["discrete", "branches", "continuous", "hybrid", "memory", "teams", "self_play"]
CHOICES_OR_MEMORY = ["discrete", "branches", "hybrid", "memory", "teams"]
REFUSED = {
    "averaged_mmd": ["continuous", "hybrid"],
    "dqn": ["continuous", "hybrid"],
    "td3": CHOICES_OR_MEMORY,
    "tqc": CHOICES_OR_MEMORY,
}


@pytest.mark.parametrize("name", ONLINE_TRAINERS)
def test_every_installed_trainer_keeps_its_contract(name):
    expected = [case for case in CASES if case not in REFUSED.get(name, ())]
    if name == "alphazero":
        expected = ["game", "self_play"]
    assert check_trainer(name, registry=INSTALLED) == expected


class OneCase(PPOTrainer):
    """Refuses most cases, so that the check soon comes to self-play."""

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
    recent: ClassVar[collections.deque] = collections.deque()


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
    broken = type("Broken", (Fit,), fault)
    with pytest.raises(ContractError, match=message):
        check_trainer("mine", registry=registered("trainer", FitSettings, broken))
