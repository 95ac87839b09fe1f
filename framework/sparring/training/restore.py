"""Restoring a checkpoint's settings and policy without its trainer, and the plugins they need."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import torch

from sparring.config import Choice, TrainerSettings, from_plain
from sparring.config.settling import settle
from sparring.errors import CheckpointError, TrainerConfigError
from sparring.installing import PROVIDERS, plugin_advice
from sparring.named_classes import names_class
from sparring.nn import Policy
from sparring.nn.allocation import within_memory
from sparring.registry import Component, Registry
from sparring.specs import BehaviorSpec
from sparring.storage import Checkpoint, find_checkpoint, load_weights, trainer_names
from sparring.storage.checkpoint import TrustedCheckpoint


def restore_policy(
    checkpoint: Checkpoint, registry: Registry, device: torch.device | str = "cpu"
) -> Policy:
    """Build the checkpoint's policy, frozen and in evaluation mode."""
    if checkpoint.spec is None or checkpoint.policy_prefix is None:
        raise CheckpointError(
            f"{checkpoint.name} learned without an environment, and has no policy to act with."
        )
    settings = restore_settings(checkpoint, registry)
    trainer_class = registry.get("trainer", settings.trainer_type).load()
    spec = BehaviorSpec.from_dict(checkpoint.spec)
    where = f"the checkpoint of {checkpoint.name}"
    # Building a policy draws weights, which must not advance the caller's generator.
    with torch.random.fork_rng(devices=[]), within_memory(where, settings.network_settings):
        policy: Policy = trainer_class.make_policy(spec, settings)

    prefix = checkpoint.policy_prefix
    policy_weights = {}
    for key, tensor in checkpoint.state["network"].items():
        if key.startswith(prefix):
            policy_weights[key.removeprefix(prefix)] = tensor
    load_weights(policy, policy_weights, where)
    return policy.to(device).requires_grad_(False).eval()


def plays_greedily(checkpoint: Checkpoint, requested: bool | None = None) -> bool:
    """Whether a policy is to take its likeliest action. Unless requested, `stochastic` decides."""
    if requested is not None:
        return requested
    return not checkpoint.settings.get("stochastic")


def restore_settings(checkpoint: Checkpoint, registry: Registry) -> TrainerSettings:
    """Read the settings that the checkpoint's trainer had."""
    require_plugins(checkpoint, registry)
    where = f"the checkpoint of {checkpoint.name}"
    may_import = isinstance(checkpoint, TrustedCheckpoint)
    settings = from_plain(checkpoint.settings, TrainerSettings, registry, where, may_import)
    return settle(settings, checkpoint.settings)


def plugins_of(settings: TrainerSettings, registry: Registry) -> tuple[tuple[str, str, str], ...]:
    """The kind, name and distribution of each component that `settings` takes from a plugin.

    A checkpoint notes these, so that it can say what to install where one is missing.
    """
    components = [registry.get("trainer", settings.trainer_type), *_chosen_components(settings)]
    plugins = set()
    for component in components:
        if component.distribution != "sparring":
            plugins.add((component.kind, component.name, component.distribution))
    return tuple(sorted(plugins))


def require_plugins(checkpoint: Checkpoint, registry: Registry) -> None:
    """Raise `TrainerConfigError` if the checkpoint needs a plugin that is not installed."""
    messages = []
    for kind, name, distribution in checkpoint.plugins:
        if name in registry.names(kind) or names_class(kind, name):
            continue
        message = (
            f"The checkpoint of {checkpoint.name} needs the {kind.replace('_', ' ')} "
            f"type {name!r}. Install the plugin {distribution}, which provided it."
        )
        if distribution in PROVIDERS.values():
            message += f" {plugin_advice(distribution)}"
        messages.append(message)
    if messages:
        raise TrainerConfigError("\n".join([*messages, *registry.problems]))


def require_plugins_of_run(run: Path, registry: Registry) -> None:
    """Do the same for each trainer of a run.

    Call it when a run's config is refused, since only the checkpoints know which plugin a missing
    type came from.
    """
    for name in trainer_names(run):
        # If the checkpoint cannot be read, the config's fault is the one to report.
        with contextlib.suppress(CheckpointError):
            require_plugins(find_checkpoint(run, name), registry)


def _chosen_components(section: Any) -> Iterator[Component]:
    """The components that are chosen anywhere in a section of the settings, at any depth."""
    if isinstance(section, Choice):
        yield section.component
        yield from _chosen_components(section.settings)
        return
    if attrs.has(type(section)):
        section = attrs.asdict(section, recurse=False)
    if isinstance(section, Mapping):
        for child in section.values():
            yield from _chosen_components(child)
