"""Trains on the fake device and on the CPU, and prints what `test_device.py` checks as JSON."""

import json
import sys
from collections import Counter

import numpy as np
import torch
from fake_device import transfers

import sparring
from sparring.nn import Policy
from sparring.training import OnPolicyTrainer

MEMORY = {"memory": {"memory_size": 8, "sequence_length": 4}}
ON_POLICY = {"buffer_size": 32, "batch_size": 8, "num_epoch": 2}
OFF_POLICY = {"batch_size": 8, "steps_per_update": 16, "n_step": 2}
# By name: the trainer type, its hyperparameters, the toy, and further network settings.
CASES = {
    "ppo": ("ppo", ON_POLICY, "Hybrid", {"normalize": True}),
    "masks": ("ppo", ON_POLICY, "Discrete", {}),
    "memory": ("ppo", ON_POLICY, "Memory", MEMORY),
    "images": ("ppo", ON_POLICY, "Vision", {}),
    "entities": ("ppo", ON_POLICY, "Entities", {}),
    "poca": ("poca", ON_POLICY, "Teams", {}),
    "sac": ("sac", OFF_POLICY, "Hybrid", {"normalize": True}),
    "sac_memory": ("sac", OFF_POLICY, "Memory", MEMORY),
}


def train(case, device, folder):
    trainer_type, hyperparameters, toy, network = CASES[case]
    env_type = "pettingzoo" if toy == "Teams" else "gymnasium"
    config = {
        "environment": {"type": env_type, "id": f"sparring.testing:{toy}", "copies": 4},
        "default_settings": {
            "trainer_type": trainer_type,
            "hyperparameters": hyperparameters,
            "network_settings": {"hidden_units": 8, **network},
            "max_steps": 64,
        },
        "torch_settings": {"device": device},
        "stats_writers": [],
    }
    run = sparring.train(config, results_dir=folder, seed=1, force=True)
    (trainer,) = run.trainers.values()
    return trainer


def counting(owner, method, log):
    """Note the transfers of each call of a method."""
    plain = getattr(owner, method)

    def counted(*arguments):
        before = Counter(transfers)
        result = plain(*arguments)
        log.append({way: transfers[way] - before[way] for way in ("up", "down")})
        return result

    setattr(owner, method, counted)


def main(folder):
    acts = []
    updates = []
    counting(Policy, "act", acts)
    counting(OnPolicyTrainer, "gradient_steps", updates)
    results = {}
    for case in CASES:
        on_cpu = train(case, "cpu", folder)
        acts.clear()
        updates.clear()
        on_device = train(case, "fake", folder)
        pairs = zip(on_cpu.network.parameters(), on_device.network.parameters(), strict=True)
        with torch.no_grad():
            gaps = np.concatenate([(one - other.cpu()).abs().flatten() for one, other in pairs])
        results[case] = {
            "devices": sorted({each.device.type for each in on_device.network.parameters()}),
            "median_gap": float(np.median(gaps)),
            "acts": list(acts),
            "updates": list(updates),
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
