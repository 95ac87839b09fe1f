"""From settings back to plain data and YAML, in the config's own layout."""

import enum
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import attrs

from sparring.config.choice import Choice
from sparring.config.parameters import SAMPLER_PARAMETERS, Lesson, Sampler
from sparring.config.parsing.nodes import Bare, read_scalar
from sparring.config.run import RunConfig


def to_plain(settings: Any) -> Any:
    """Dicts, lists and scalars that load back to equal settings."""
    match settings:
        case Choice():
            keys = to_plain(settings.settings)
            return {"type": settings.type, **keys} if keys else settings.type
        case Sampler():
            parameters = {
                key: to_plain(getattr(settings, key))
                for key in SAMPLER_PARAMETERS[settings.sampler_type]
            }
            return {"sampler_type": settings.sampler_type, "sampler_parameters": parameters}
        case RunConfig():
            return plain_run(settings)
        case Mapping():  # In a mapping of Choices, the key is the type.
            return {
                key: to_plain(v.settings if isinstance(v, Choice) else v)
                for key, v in settings.items()
            }
        case (Lesson(), *_):
            return {"curriculum": [to_plain(lesson) for lesson in settings]}
        case list() | tuple():
            return [to_plain(item) for item in settings]
        case enum.Enum():
            return settings.value
        case PurePath():
            return str(settings)
    return plain_fields(settings) if attrs.has(type(settings)) else settings


def plain_fields(settings: Any) -> dict[str, Any]:
    fields = attrs.fields(type(settings))
    return {field.alias: to_plain(getattr(settings, field.name)) for field in fields if field.init}


def plain_run(config: RunConfig) -> dict[str, Any]:
    data = plain_fields(config)
    data["environment_parameters"] = (
        data["environment_parameters"] or None
    )  # As ML-Agents writes it.
    for name in config.default_settings.reward_signals if config.default_settings else ():
        for behavior in data["behaviors"].values():
            behavior["reward_signals"].setdefault(
                name, None
            )  # Or it would be inherited when this is read.
    return data


def dump_config(config: RunConfig) -> str:
    """YAML to train from again. It leaves `force` and `resume` off, which were meant for one command only."""
    data = to_plain(config)
    data["checkpoint_settings"] |= {"force": False, "resume": False}
    return dump_yaml(data)


def dump_yaml(data: Any) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_text(self, text: str) -> yaml.ScalarNode:
            misread = (
                text == "None" or read_scalar(Bare(text)) != text
            )  # PyYAML would leave 1e-4 bare.
            return self.represent_scalar("tag:yaml.org,2002:str", text, "'" if misread else None)

    Dumper.add_representer(str, Dumper.represent_text)
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, width=float("inf"))
