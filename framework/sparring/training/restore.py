"""A policy from a checkpoint, without its trainer."""

import torch

from sparring.config import TrainerSettings, from_plain
from sparring.errors import CheckpointError
from sparring.nn import Policy
from sparring.registry import Registry
from sparring.specs import BehaviorSpec
from sparring.storage import Checkpoint, load_weights


def restore_settings(checkpoint: Checkpoint, registry: Registry) -> TrainerSettings:
    return from_plain(checkpoint.settings, TrainerSettings, registry, f"the checkpoint of {checkpoint.name}")


def restore_policy(checkpoint: Checkpoint, registry: Registry, device: torch.device | str = "cpu") -> Policy:
    """The checkpoint's policy, frozen."""
    if checkpoint.spec is None or checkpoint.policy_prefix is None:
        raise CheckpointError(f"{checkpoint.name} learned without an environment, and has no policy to act with.")
    settings = restore_settings(checkpoint, registry)
    trainer_class = registry.get("trainer", settings.trainer_type).load()
    with torch.random.fork_rng(devices=[]):  # Building draws weights, and the caller's generator must not notice.
        policy: Policy = trainer_class.make_policy(BehaviorSpec.from_dict(checkpoint.spec), settings)
    prefix, weights = checkpoint.policy_prefix, checkpoint.state["network"]
    own = {key.removeprefix(prefix): tensor for key, tensor in weights.items() if key.startswith(prefix)}
    load_weights(policy, own, f"the checkpoint of {checkpoint.name}")
    return policy.to(device).requires_grad_(False).eval()
