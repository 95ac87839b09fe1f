"""A plugin with a component of every kind, each of whose methods can be made to fail.

The file `armed` in the working directory names a place and an exception, which is then raised
there at every call, in any process. A trainer renames `primed` to `armed` at step 64.
"""

import builtins
from pathlib import Path
from typing import ClassVar

import attrs
import gymnasium
import numpy as np
import torch

import sparring
from sparring.algorithms.plugin import PPOSettings
from sparring.algorithms.ppo import PPOTrainer
from sparring.builtin.environments import GymnasiumSettings
from sparring.config import RewardSignalSettings
from sparring.envs.gymnasium.adapter import make_env
from sparring.nn.encoders import FlatEncoder
from sparring.nn.heads import linear_head
from sparring.stats import StatsWriter
from sparring.testing import Duel
from sparring.training import RewardSignal, Trainer

ARMING_STEP = 64


def trip(place):
    armed = Path("armed")
    if armed.exists():
        armed_place, kind = armed.read_text().split()
        if place == armed_place:
            raise getattr(builtins, kind)(0)  # For SystemExit, 0 claims that all is well.


def arm_when_due(trainer):
    if trainer.steps >= ARMING_STEP and Path("primed").exists():
        Path("primed").rename("armed")


def wired(label, base, *methods):
    """A subclass of `base` whose `methods` trip as `label.method` before they do their work."""

    def wire(name):
        def method(self, *args, **kwargs):
            trip(f"{label}.{name}")
            return getattr(base, name)(self, *args, **kwargs)

        return method

    return type(label, (base,), {name: wire(name) for name in methods})


class Walk(gymnasium.Env):
    """Episodes of five steps that pay for the second of two choices."""

    observation_space = gymnasium.spaces.Box(0, 5, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)
    pay = 1.0

    def __init__(self):
        self.time = 0

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        return np.full(1, self.time, np.float32), self.pay * action, self.time == 5, False, {}

    def action_masks(self):
        return np.ones(2, bool)


class Forwarding:
    """Stands in for an env or a collector, and trips as `label.method` before each call."""

    export_format = "wired"

    def __init__(self, label, inner):
        self._label = label
        self._inner = inner

    def __getattr__(self, name):
        found = getattr(self._inner, name)
        if not callable(found):
            return found

        def method(*args, **kwargs):
            trip(f"{self._label}.{name}")
            return found(*args, **kwargs)

        return method


class ArmingPPO(PPOTrainer):
    def update(self):
        metrics = super().update()
        arm_when_due(self)
        return metrics


class Counter(Trainer):
    def __init__(self, context):
        super().__init__(context)
        self.network = torch.nn.Linear(1, 1)

    def update(self):
        self.steps += 32
        arm_when_due(self)
        return {"Losses/Loss": 1.0}

    def evaluate(self):
        return {"Accuracy": 1.0}


class Nothing(RewardSignal):
    def rewards(self, batch):
        return torch.zeros(len(batch.obs[0]))


@attrs.frozen(kw_only=True)
class CounterSettings:
    needs_environment: ClassVar[bool] = False


SAVING = ("__init__", "state_dict", "load_state_dict")
TRAINING = (*SAVING, "update", "readings", "data_digest")
Env = wired("env", Walk, "__init__", "reset", "step", "action_masks", "close")
Game = wired("game", Duel, "reset", "step")
Wrapper = wired("wrapper", gymnasium.Wrapper, "__init__", "reset", "step")
Online = wired("trainer", ArmingPPO, *TRAINING, "plan", "observe")
Dataset = wired("dataset", Counter, *TRAINING, "evaluate")
Encoder = wired("encoder", FlatEncoder, "__init__", "forward")
Signal = wired("signal", Nothing, *SAVING, "rewards", "observe", "update")


class Writer(wired("writer", StatsWriter, *SAVING[1:], "write", "show", "close")):
    def __init__(self, settings, context):
        trip("writer.__init__")


def vector_env(num_envs):
    return gymnasium.vector.SyncVectorEnv([Env] * num_envs)


def head(settings, shape):
    trip("head.__init__")
    module = linear_head(settings, shape)
    module.register_forward_pre_hook(lambda *_: trip("head.forward"))
    return module


def adapter(settings, context):
    trip("adapter.__init__")
    return Forwarding("adapter", make_env(settings, context))


def collector(settings, context):
    trip("collector.__init__")
    return Forwarding("collector", context.open(0, context.samplers))


def matchmaker(settings, candidates, ratio):
    trip("matchmaker")
    return [1.0] * len(candidates)


def opponent(observation, mask):
    trip("opponent")
    return mask.argmax()


def anchor(observation, mask):
    trip("anchor")
    return mask.argmax()


def exporter(settings, policy, path):
    trip("exporter")
    path.touch()


@sparring.hookimpl
def sparring_register(registry):
    trip("sparring_register")
    registry.trainer("wired", PPOSettings, "tripwires:Online")
    registry.trainer("wired_dataset", CounterSettings, "tripwires:Dataset")
    registry.environment("wired", GymnasiumSettings, "tripwires:adapter")
    registry.encoder("wired", None, "tripwires:Encoder")
    registry.head("wired", None, "tripwires:head")
    registry.reward_signal("wired", RewardSignalSettings, "tripwires:Signal")
    registry.stats_writer("wired", None, "tripwires:Writer")
    registry.collector("wired", None, "tripwires:collector")
    registry.matchmaker("wired", None, "tripwires:matchmaker")
    registry.exporter("wired", None, "tripwires:exporter")


@sparring.hookimpl
def sparring_commands(commands):
    trip("sparring_commands")
