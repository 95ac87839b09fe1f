"""Values that a shared critic gave while the policy acted, which saves a pass over the images."""

import math

import attrs
import numpy as np
import torch

from sparring.experience import Rollout
from sparring.nn import Critic, Policy
from sparring.training import Batch, OnPolicyTrainer, Plan

COLUMN = "ppo/values"
LEAST_PIXELS = 2048  # With fewer, the head's further call in each step costs what the pass would.
PIECE_ROWS = 256


def with_values(plan: Plan, trainer: OnPolicyTrainer, critic: Critic) -> Plan:
    """Have the critic note its values, if the plain policy plays and that saves time."""
    if plan.actors.get(trainer.name) is not trainer.policy or not _is_worthwhile(trainer, critic):
        return plan
    actor = critic.acting_with(trainer.policy, COLUMN)
    return attrs.evolve(plan, actors={**plan.actors, trainer.name: actor})


def _is_worthwhile(trainer: OnPolicyTrainer, critic: Critic) -> bool:
    """Whether the policy's features while it acts are those that the critic would compute."""
    images = [part for part in trainer.spec.observations if part.kind == "image"]
    network_settings = trainer.settings.network_settings
    return (
        type(critic) is Critic
        and critic.body is None
        and type(trainer.policy) is Policy
        and sum(math.prod(part.shape) for part in images) >= LEAST_PIXELS
        and not (network_settings.memory or network_settings.normalize)
    )


@torch.no_grad()
def completed(trainer: OnPolicyTrainer, critic: Critic, rollout: Rollout) -> dict[str, np.ndarray]:
    """Each signal's values `[rows]`. Only the rows without a fresh one on record are computed."""
    table = rollout.columns[COLUMN].copy()  # [rows, signals]
    # A row at which nobody acted has zeros. An agent's first row may predate the last update.
    is_first_of_agent = np.append(True, rollout.slot[1:] != rollout.slot[:-1])
    missing = np.flatnonzero(is_first_of_agent | ~table.any(1))
    for rows in np.array_split(missing, 1 + len(missing) // PIECE_ROWS):
        values = critic(Batch(rollout, rows, trainer.device).obs)
        table[rows] = torch.stack(list(values.values()), dim=1).cpu().numpy()
    return {name: table[:, index] for index, name in enumerate(trainer.signals)}
