"""Components by kind and name, as plugins register them."""

import difflib
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from sparring.errors import TrainerConfigError
from sparring.installing import PROVIDERS, plugin_advice


@attrs.frozen
class NoSettings:
    """The settings of a component that has none."""


@attrs.frozen
class Component:
    """A name, a torch-free attrs class for its part of the YAML, and a `module:object` imported on first use."""

    kind: str
    name: str
    settings: type
    target: str
    distribution: str

    def load(self) -> Any:
        module, _, attribute = self.target.partition(":")
        try:
            return getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError) as error:
            raise TrainerConfigError(
                f"The {self.kind} {self.name!r} of {self.distribution} cannot be loaded from {self.target}: {error}."
            ) from error


@attrs.frozen
class Commands:
    """The subcommands of one plugin, and the hook that adds them."""

    distribution: str
    names: tuple[str, ...]
    add: Callable[..., object]


class Registry:
    """What `sparring_register` fills. docs/reference/plugins.md says how each kind's target is called."""

    def __init__(self, distribution: str = "this program") -> None:
        self.distribution = distribution  # Whoever is registering.
        self.commands: list[Commands] = []
        self.problems: list[str] = []  # One line for each plugin that failed to load.
        self._components: dict[tuple[str, str], list[Component]] = {}

    def trainer(self, name: str, settings: type | None, target: str) -> None:
        self._add("trainer", name, settings, target)

    def head(self, name: str, settings: type | None, target: str) -> None:
        self._add("head", name, settings, target)

    def encoder(self, name: str, settings: type | None, target: str) -> None:
        self._add("encoder", name, settings, target)

    def environment(self, name: str, settings: type | None, target: str) -> None:
        self._add("environment", name, settings, target)

    def reward_signal(self, name: str, settings: type | None, target: str) -> None:
        self._add("reward_signal", name, settings, target)

    def matchmaker(self, name: str, settings: type | None, target: str) -> None:
        self._add("matchmaker", name, settings, target)

    def stats_writer(self, name: str, settings: type | None, target: str) -> None:
        self._add("stats_writer", name, settings, target)

    def exporter(self, name: str, settings: type | None, target: str) -> None:
        self._add("exporter", name, settings, target)

    def demonstration_reader(self, name: str, settings: type | None, target: str) -> None:
        self._add("demonstration_reader", name, settings, target)

    def collector(self, name: str, settings: type | None, target: str) -> None:
        self._add("collector", name, settings, target)

    def sweep_launcher(self, name: str, settings: type | None, target: str) -> None:
        self._add("sweep_launcher", name, settings, target)

    def _add(self, kind: str, name: str, settings: type | None, target: str) -> None:
        if settings is not None and not (isinstance(settings, type) and attrs.has(settings)):
            raise TypeError(
                f"the settings of the {kind} {name!r} must be an attrs class or None, not {settings!r}"
            )
        if not isinstance(target, str) or ":" not in target:
            raise TypeError(
                f"the target of the {kind} {name!r} must be text like 'module:Class', not {target!r}"
            )
        component = Component(kind, name.lower(), settings or NoSettings, target, self.distribution)
        self._components.setdefault((kind, component.name), []).append(component)

    def include(self, other: "Registry") -> None:
        self.commands += other.commands
        for component in other:
            self._components.setdefault((component.kind, component.name), []).append(component)

    def __iter__(self) -> Iterator[Component]:
        for key in sorted(self._components):
            yield from self._components[key]

    def get(self, kind: str, name: str) -> Component:
        found = self._components.get((kind, name.lower()), [])
        if len(found) == 1:
            return found[0]
        label = kind.replace("_", " ")
        if found:
            owners = " and ".join(sorted(component.distribution for component in found))
            raise TrainerConfigError(
                f"the {label} type {name!r} is registered by both {owners}. Uninstall one."
            )
        raise TrainerConfigError(f"no {label} type {name!r}.{self._advice(kind, name.lower())}")

    def names(self, kind: str) -> list[str]:
        return sorted(name for of_kind, name in self._components if of_kind == kind)

    def _advice(self, kind: str, name: str) -> str:
        advice = f" Installed: {', '.join(self.names(kind)) or 'none'}."
        if provider := PROVIDERS.get((kind, name.lstrip("."))):
            advice += f" {name!r} comes with {provider}. {plugin_advice(provider)}"
        elif close := difflib.get_close_matches(name, self.names(kind), n=1):
            advice = f" Did you mean {close[0]!r}?{advice}"
        return advice + "".join(f"\n  {problem}" for problem in self.problems)
