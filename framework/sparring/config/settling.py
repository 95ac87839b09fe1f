"""Keys whose default depends on where a trainer's weights come from.

Some keys decide what the weights mean, such as the units in which a critic counts. A better default
for one of them must not reach a run that began without it. So such a key is None unless a config
sets it, and its field says what that stands for:

    normalize_returns: bool | None = attrs.field(
        default=None, metadata={"new_runs": True, "earlier_runs": False}
    )

A fresh trainer gets the value of `new_runs`, which may also be a function of the key's section. One
that goes on from a checkpoint gets that checkpoint's value, or `earlier_runs` if it has none.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import attrs

from sparring.config.settings.behavior import TrainerSettings, has_policy
from sparring.config.settings.choice import Choice
from sparring.config.settings.network import NetworkSettings
from sparring.config.settings.run import RunConfig
from sparring.registry import Registry

Section = TypeVar("Section")

# A section of a checkpoint's settings as plain data, or None if there is no checkpoint to follow.
Stored = Mapping[str, Any] | None


def settle(settings: TrainerSettings, stored: Stored, partial: bool = False) -> TrainerSettings:
    """Give a value to each such key that is unset.

    `stored` holds the settings of the checkpoint that the weights come from. With `partial`, only
    some of its weights may fit.
    """
    stored_hyperparameters = _child(stored, "hyperparameters")
    if partial and stored is not None and stored["trainer_type"] != settings.trainer_type:
        stored_hyperparameters = None  # Another algorithm lends its policy, but seldom its critic.
    stored_signals = _child(stored, "reward_signals")

    signals = {}
    for name, choice in settings.reward_signals.items():
        signals[name] = _settle_signal(choice, _child(stored_signals, name))
    network = settings.network_settings
    # A dataset trainer's settings would be read back with a warning about a key that it ignores.
    if has_policy(settings):
        network = _settle_network(network, stored)
    return attrs.evolve(
        settings,
        hyperparameters=_settle_keys(settings.hyperparameters, stored_hyperparameters),
        network_settings=network,
        reward_signals=signals,
    )


def settle_environment(config: RunConfig, stored: Sequence[Any], registry: Registry) -> RunConfig:
    """Give a value to each such key of the `environment` section that is unset.

    `stored` holds that section of each checkpoint that the run goes on from, as plain data.
    """
    choice = config.environment
    # A config without the section means Unity, whose keys must be stored like any others.
    if choice is None and config.needs_environment and "unity" in registry.names("environment"):
        unity = registry.get("environment", "unity")
        choice = Choice(unity, unity.settings())
    if choice is None or not attrs.has(type(choice.settings)):
        return config

    sections = [each if isinstance(each, Mapping) else {} for each in stored]
    settings = _settle_keys(choice.settings, sections[0] if sections else None)
    return attrs.evolve(config, environment=attrs.evolve(choice, settings=settings))


def _settle_signal(choice: Choice, stored: Stored) -> Choice:
    network = _settle_network(choice.settings.network_settings, stored)
    if network is choice.settings.network_settings:
        return choice
    return attrs.evolve(choice, settings=attrs.evolve(choice.settings, network_settings=network))


def _settle_network(network: NetworkSettings, stored_owner: Stored) -> NetworkSettings:
    if not network.normalize:
        return network  # Its only such key is the normaliser's.
    stored = _child(stored_owner, "network_settings")
    has_normalizer = stored is not None and stored.get("normalize")
    return _settle_keys(network, stored if has_normalizer else None)


def _settle_keys(section: Section, stored: Stored) -> Section:
    keys: Any = section
    values = {}
    for field in attrs.fields(type(keys)):
        if "new_runs" in field.metadata and getattr(keys, field.name) is None:
            values[field.alias] = _value_of(field, section, stored)
    return attrs.evolve(keys, **values) if values else section


def _value_of(field: attrs.Attribute, section: Any, stored: Stored) -> Any:
    if stored is None:
        value = field.metadata["new_runs"]
        return value(section) if callable(value) else value
    # A trainer that was built with the key unset behaved as those from before the key did.
    value = stored.get(field.alias or field.name)
    return field.metadata["earlier_runs"] if value is None else value


def _child(stored: Stored, key: str) -> Stored:
    return None if stored is None else stored.get(key)
