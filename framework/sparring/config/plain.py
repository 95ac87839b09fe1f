"""From settings back to plain data and YAML, in the config's own layout."""

import enum
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import attrs

from sparring.config.parsing.lookalikes import likely_meaning
from sparring.config.parsing.nodes import Bare, read_scalar
from sparring.config.settings.choice import Choice
from sparring.config.settings.parameters import SAMPLER_PARAMETERS, Lesson, Sampler
from sparring.config.settings.run import RunConfig


def to_plain(settings: Any) -> Any:
    """Turn settings into dicts, lists and scalars that load back to equal settings."""
    match settings:
        case Choice():
            return _plain_choice(settings)
        case Sampler():
            return _plain_sampler(settings)
        case RunConfig():
            return _plain_run(settings)
        case Mapping():
            return _plain_mapping(settings)
        case (Lesson(), *_):
            return {"curriculum": [to_plain(lesson) for lesson in settings]}
        case list() | tuple():
            return [to_plain(item) for item in settings]
        case enum.Enum():
            return settings.value
        case PurePath():
            return str(settings)
    if attrs.has(type(settings)):
        return _plain_fields(settings)
    return settings


def _plain_fields(settings: Any) -> dict[str, Any]:
    fields = [field for field in attrs.fields(type(settings)) if field.init]
    return {field.alias: to_plain(getattr(settings, field.name)) for field in fields}


def _plain_choice(choice: Choice) -> str | dict[str, Any]:
    own_keys = to_plain(choice.settings)
    if not own_keys:
        return choice.type
    return {"type": choice.type, **own_keys}


def _plain_sampler(sampler: Sampler) -> dict[str, Any]:
    keys = SAMPLER_PARAMETERS[sampler.sampler_type]
    parameters = {key: to_plain(getattr(sampler, key)) for key in keys}
    return {"sampler_type": sampler.sampler_type, "sampler_parameters": parameters}


def _plain_mapping(mapping: Mapping[Any, Any]) -> dict[Any, Any]:
    data = {}
    for key, value in mapping.items():
        # In a mapping of choices the key is the type, so the value need not repeat it.
        data[key] = to_plain(value.settings if isinstance(value, Choice) else value)
    return data


def _plain_run(config: RunConfig) -> dict[str, Any]:
    data = _plain_fields(config)
    if not data["environment_parameters"]:
        data["environment_parameters"] = None  # As ML-Agents writes it.

    # A behavior must say null to a signal that it lacks, or it would inherit it when this is read.
    if config.default_settings:
        for behavior in data["behaviors"].values():
            for name in config.default_settings.reward_signals:
                behavior["reward_signals"].setdefault(name, None)
    return data


def dump_config(config: RunConfig) -> str:
    """YAML to train from again. `force` and `resume` are off, as they were for one command only."""
    data = to_plain(config)
    data["checkpoint_settings"] |= {"force": False, "resume": False}
    return dump_yaml(data)


def dump_yaml(data: Any) -> str:
    """Write plain data as YAML that the config reader takes to mean the same."""
    import yaml  # On first use, for the reason that `loading` gives.

    class Dumper(yaml.SafeDumper):
        def represent_text(self, text: str) -> yaml.ScalarNode:
            # PyYAML would leave text such as 1e-4 without quotes, and we would read a number.
            needs_quotes = likely_meaning(text) or read_scalar(Bare(text)) != text
            style = "'" if needs_quotes else None
            return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, Dumper.represent_text)
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, width=float("inf"))
