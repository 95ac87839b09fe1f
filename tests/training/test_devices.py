"""Apple's MPS has no float64. The meta device stands for it here."""

import numpy as np
import pytest
import torch

from sparring.training import Batch, Collector, Plan


@pytest.mark.parametrize(("device", "dtype"), [("cpu", torch.float64), ("meta", torch.float32)])
def test_a_float64_column_reaches_only_a_device_that_has_float64(build, make, device, dtype):
    env = make("gymnasium", "CartPole-v1")
    collector = Collector(env, seed=0)
    spec = env.specs["agent"]
    trainer = build(spec.observations, spec.actions)
    plan = Plan(actors={"a": trainer.policy}, seats={"agent": "a"}, rows={"a": 2})
    rollout = collector.collect(plan).rollouts["a"]
    batch = Batch(rollout, np.arange(2), torch.device(device))
    assert batch.take(np.ones(len(rollout))).dtype == dtype
