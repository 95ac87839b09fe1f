import gc
import shutil
import sys
from pathlib import Path

import attrs
import pytest
import torch
from torch import nn

import sparring
from sparring.errors import TrainerConfigError
from sparring.nn import ValueHeads
from sparring.testing import check_trainer
from sparring.training import Batch, OnPolicyTrainer, Optimizer, RewardSignal

MODULE = """
from pathlib import Path

import attrs
from torch import nn

Path("imported").touch()


class Wide(nn.Module):
    @attrs.frozen(kw_only=True)
    class Settings:
        width: int = 3

    def __init__(self, settings, shape):
        super().__init__()
        self.layer = nn.Linear(shape.shape[0], settings.width)
        self.output_size = settings.width

    def forward(self, observation, context=None):
        return self.layer(observation)
"""
YAML = """
environment: {type: gymnasium, id: CartPole-v1}
behaviors:
  pole:
    max_steps: 64
    hyperparameters: {buffer_size: 64}
    network_settings:
      vector_encoder: {type: my_nets:Wide, width: 5}
"""


class Reinforce(OnPolicyTrainer):
    checkpointed = ("optimizer",)

    def __init__(self, context):
        super().__init__(context)
        self.optimizer = Optimizer(self.policy.parameters())

    def update(self):
        if self.rollout is None:
            return {}
        length = 3 if self.policy.memory_size else 1
        batch = Batch(self.rollout, self.rollout.sequences(length), self.device)
        actions, _ = self.policy(batch.obs, batch.mask, batch.memory)
        log_prob = actions.log_prob(batch.continuous, batch.discrete)
        self.optimizer.step(-batch.mean(log_prob * (1 + batch.take(self.rollout.reward))), 0.01)
        return {}


@pytest.fixture
def my_nets():
    """Write the module, and give a function that makes this process forget it."""

    def forget():
        sys.modules.pop("my_nets", None)
        Path("imported").unlink(missing_ok=True)

    Path("my_nets.py").write_text(MODULE)
    Path("pole.yaml").write_text(YAML)
    yield forget
    forget()


def test_a_trainer_class_trains_with_the_keys_of_its_base_and_loads(counter):
    small = {"behaviors.agent.hyperparameters.buffer_size": 32}
    run = sparring.train(env=counter, trainer=Reinforce, max_steps=64, overrides=small)
    assert type(run.trainers["agent"]) is Reinforce
    assert sparring.load_trainer(run.path).steps == 64
    assert "self_play" in check_trainer(Reinforce)


def test_local_classes_serve_as_head_and_signal_and_resume_exactly(small, weights):
    class Head(ValueHeads):
        def __init__(self, settings, shape):
            super().__init__(shape.stream_names, shape.input_size, shape.output_size)

    class Bonus(RewardSignal):
        def rewards(self, batch):
            return torch.ones(len(batch))

    keys = {"network_settings": {"policy_head": Head}, "reward_signals": {Bonus: {"strength": 2}}}
    whole = small(keys, env="CartPole-v1", run_id="whole")
    small(keys, env="CartPole-v1", callbacks=[lambda event: event.stop()])
    resumed = sparring.train(run_id="ppo", resume=True)

    assert weights(resumed, "agent") == weights(whole, "agent")
    assert type(sparring.load_agent(whole.path).policy.head) is Head
    assert [signal.strength for signal in whole.trainers["agent"].signals.values()] == [2]


def test_a_subclass_of_a_registered_trainer_has_its_keys(small, counter):
    class Mine(type(small(env=counter, run_id="plain").trainers["agent"])):
        pass

    assert (
        small(env=counter, trainer=Mine).trainers["agent"].settings.hyperparameters.epsilon == 0.2
    )


def test_yaml_names_a_class_in_the_working_directory_with_its_keys(my_nets, command):
    command("train", "pole.yaml")
    my_nets()
    assert sparring.load_agent("results/ppo").policy.body.encoders[0].output_size == 5
    typo = "behaviors.pole.network_settings.vector_encoder.widht=2"
    assert "Did you mean 'width'" in command("validate", "pole.yaml", "--set", typo, status=2)


def test_a_lone_checkpoint_imports_nothing_unless_it_is_trusted(my_nets, command):
    command("train", "pole.yaml")
    shutil.copy("results/ppo/pole/pole-64.safetensors", "lone.safetensors")
    my_nets()
    gc.collect()  # Or the forgotten class would still be found through its base.

    assert "--trust-checkpoint" in command("evaluate", "lone.safetensors", status=2)
    assert not Path("imported").exists()
    command("evaluate", "lone.safetensors", "--trust-checkpoint", "--episodes", 1)


class NoArguments(nn.Module):
    def __init__(self):
        super().__init__()


class NoSize(nn.Module):
    def __init__(self, settings, shape):
        super().__init__()


class PlainSettings(NoSize):
    class Settings:
        width = 3


@attrs.frozen
class NoModule:
    settings: object
    shape: object


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (
            NoArguments,
            r"is built as NoArguments\(settings, shape\), and its constructor takes \(\)",
        ),
        (NoSize, "must set `output_size`"),
        (PlainSettings, "Settings must be an attrs class"),
        (NoModule, "must be a class that extends torch.nn.Module"),
        (nn.Identity(), "Give a component's class"),
        ("os:system", "must be a class that extends"),
        ("os:Missing", "the module 'os' has no class 'Missing'"),
        ("no_such_module:Net", "cannot import 'no_such_module'"),
        ("__main__:Gone", "belongs to a script"),
    ],
)
def test_what_is_no_component_gets_one_message(small, counter, encoder, message):
    with pytest.raises(TrainerConfigError, match=message):
        small({"network_settings": {"vector_encoder": encoder}}, env=counter)


def test_an_unfinished_trainer_is_told_what_it_lacks(counter):
    with pytest.raises(TrainerConfigError, match="must define update"):
        sparring.train(env=counter, trainer=OnPolicyTrainer)
