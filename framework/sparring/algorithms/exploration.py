"""The `noise_correlation` key, which the built-in algorithms share."""

import attrs

from sparring.nn import CorrelatedNoise
from sparring.training import OnlineTrainer, Plan


def with_correlated_noise(plan: Plan, trainer: OnlineTrainer) -> Plan:
    """Let the trainer's policy explore with correlated noise, if its settings ask for that."""
    correlation = trainer.settings.hyperparameters.noise_correlation
    if not correlation or trainer.policy.deterministic:
        return plan
    return attrs.evolve(plan, actors={trainer.name: CorrelatedNoise(trainer.policy, correlation)})
