"""A policy from a checkpoint, without its trainer."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import torch

from sparring.config import Choice, TrainerSettings, from_plain
from sparring.errors import CheckpointError, TrainerConfigError
from sparring.installing import PROVIDERS, plugin_advice
from sparring.nn import Policy
from sparring.registry import Component, Registry
from sparring.specs import BehaviorSpec
from sparring.storage import Checkpoint, find_checkpoint, load_weights, trainer_names


def plugins_of(settings: TrainerSettings, registry: Registry) -> tuple[tuple[str, str, str], ...]:
    """What a checkpoint notes of the components that its settings take from plugins."""

    def chosen(part: Any) -> list[Component]:
        if isinstance(part, Choice):
            return [part.component, *chosen(part.settings)]
        part = attrs.asdict(part, recurse=False) if attrs.has(type(part)) else part
        return (
            [found for child in part.values() for found in chosen(child)]
            if isinstance(part, Mapping)
            else []
        )

    used = [registry.get("trainer", settings.trainer_type), *chosen(settings)]
    return tuple(
        sorted(
            {
                (one.kind, one.name, one.distribution)
                for one in used
                if one.distribution != "sparring"
            }
        )
    )


def require_plugins(checkpoint: Checkpoint, registry: Registry) -> None:
    missing = [
        f"The checkpoint of {checkpoint.name} needs the {kind.replace('_', ' ')} type {name!r}. "
        f"Install the plugin {distribution}, which provided it."
        + (f" {plugin_advice(distribution)}" if distribution in PROVIDERS.values() else "")
        for kind, name, distribution in checkpoint.plugins
        if name not in registry.names(kind)
    ]
    if missing:
        raise TrainerConfigError("\n".join([*missing, *registry.problems]))


def require_plugins_of_run(run: Path, registry: Registry) -> None:
    """For when a run's config is refused: only its checkpoints know which plugin a missing type came from."""
    for name in trainer_names(run):
        with contextlib.suppress(CheckpointError):  # The config's fault is then the one to report.
            require_plugins(find_checkpoint(run, name), registry)


def restore_settings(checkpoint: Checkpoint, registry: Registry) -> TrainerSettings:
    require_plugins(checkpoint, registry)
    return from_plain(
        checkpoint.settings, TrainerSettings, registry, f"the checkpoint of {checkpoint.name}"
    )


def restore_policy(
    checkpoint: Checkpoint, registry: Registry, device: torch.device | str = "cpu"
) -> Policy:
    """The checkpoint's policy, frozen."""
    if checkpoint.spec is None or checkpoint.policy_prefix is None:
        raise CheckpointError(
            f"{checkpoint.name} learned without an environment, and has no policy to act with."
        )
    settings = restore_settings(checkpoint, registry)
    trainer_class = registry.get("trainer", settings.trainer_type).load()
    with torch.random.fork_rng(
        devices=[]
    ):  # Building draws weights, and the caller's generator must not notice.
        policy: Policy = trainer_class.make_policy(
            BehaviorSpec.from_dict(checkpoint.spec), settings
        )
    prefix = checkpoint.policy_prefix
    weights = checkpoint.state["network"]
    own = {
        key.removeprefix(prefix): tensor
        for key, tensor in weights.items()
        if key.startswith(prefix)
    }
    load_weights(policy, own, f"the checkpoint of {checkpoint.name}")
    return policy.to(device).requires_grad_(False).eval()
