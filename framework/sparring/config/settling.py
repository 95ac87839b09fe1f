"""Keys whose default depends on where a trainer's weights come from.

Some keys decide what the weights mean, such as the units in which a critic counts. A better default
for one of them must not reach a run that began without it. So such a key is None unless a config
sets it, and its field says what that stands for:

    normalize_returns: bool | None = attrs.field(
        default=None, metadata={"new_runs": True, "earlier_runs": False}
    )

A fresh trainer gets the value of `new_runs`. One that goes on from a checkpoint gets that
checkpoint's value, or `earlier_runs` if the checkpoint is older than the key.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import attrs

from sparring.config.settings.behavior import TrainerSettings
from sparring.config.settings.choice import Choice
from sparring.config.settings.network import NetworkSettings

Section = TypeVar("Section")

# A section of a checkpoint's settings as plain data, or None if there is no checkpoint to follow.
Stored = Mapping[str, Any] | None


def settle(settings: TrainerSettings, stored: Stored) -> TrainerSettings:
    """Give a value to each such key that is unset. `stored` holds a checkpoint's settings."""
    # Another algorithm's checkpoint lends its policy, but says nothing of these hyperparameters.
    is_same_type = stored is not None and stored["trainer_type"] == settings.trainer_type
    stored_hyperparameters = _child(stored, "hyperparameters") if is_same_type else None
    stored_signals = _child(stored, "reward_signals")

    signals = {}
    for name, choice in settings.reward_signals.items():
        signals[name] = _settle_signal(choice, _child(stored_signals, name))
    network = settings.network_settings
    if settings.needs_environment:
        network = _settle_network(network, stored)
    return attrs.evolve(
        settings,
        hyperparameters=_settle_keys(settings.hyperparameters, stored_hyperparameters),
        network_settings=network,
        reward_signals=signals,
    )


def _settle_signal(choice: Choice, stored: Stored) -> Choice:
    network = _settle_network(choice.settings.network_settings, stored)
    return attrs.evolve(choice, settings=attrs.evolve(choice.settings, network_settings=network))


def _settle_network(network: NetworkSettings, stored_owner: Stored) -> NetworkSettings:
    if not network.normalize:
        return network  # Its only such key is the normaliser's.
    return _settle_keys(network, _child(stored_owner, "network_settings"))


def _settle_keys(section: Section, stored: Stored) -> Section:
    keys: Any = section
    values = {}
    for field in attrs.fields(type(keys)):
        if "new_runs" not in field.metadata or getattr(keys, field.name) is not None:
            continue
        value = None if stored is None else stored.get(field.alias, field.metadata["earlier_runs"])
        values[field.alias] = field.metadata["new_runs"] if value is None else value
    return attrs.evolve(keys, **values) if values else section


def _child(stored: Stored, key: str) -> Stored:
    return None if stored is None else stored.get(key)
