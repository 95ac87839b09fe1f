"""Components by kind and name, as plugins register them."""

import difflib
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from sparring.errors import TrainerConfigError
from sparring.installing import PROVIDERS, plugin_advice
from sparring.named_classes import check_class, find_class, name_of, names_class, settings_of

CORE = "sparring"
# The core took these names after plugins could have, so a plugin of such a name goes on working.
YIELDING = {("environment", "batched"), ("environment", "envpool"), ("collector", "overlapped")}
PROGRAM = "this program"  # In the place of a distribution.


@attrs.frozen
class NoSettings:
    """The settings of a component that has no keys."""


@attrs.frozen
class Component:
    """Something that a config can pick by name, such as a trainer type or a head.

    Attributes:
        kind: The name of the `Registry` method that registered it.
        name: What a config calls it: a word in lower case, or `module:Class`.
        settings: The attrs class for its part of the YAML. It can be imported without torch.
        target: The `module:object` that implements it.
        distribution: The installed distribution that registered it.
    """

    kind: str
    name: str
    settings: type
    target: str
    distribution: str
    # A class that was named and not registered, which an import might not find.
    _named_class: type | None = attrs.field(default=None, eq=False, repr=False)

    def load(self) -> Any:
        """Import the target.

        Returns:
            The class or function that `target` names.

        Raises:
            TrainerConfigError: The module cannot be imported, or lacks the object.
        """
        if self._named_class is not None:
            return self._named_class
        module, _, attribute = self.target.partition(":")
        try:
            return getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError) as error:
            raise TrainerConfigError(
                f"The {self.kind} {self.name!r} of {self.distribution} "
                f"cannot be loaded from {self.target}: {error}."
            ) from error


@attrs.frozen
class Commands:
    """The subcommands of one plugin.

    Attributes:
        distribution: The plugin's distribution.
        names: The names of its subcommands.
        add: Its `sparring_commands` hook, which adds them to a parser.
    """

    distribution: str
    names: tuple[str, ...]
    add: Callable[..., object]


class Registry:
    """The components that a config can pick, by kind and name.

    A plugin's `sparring_register` hook gets one, and calls a method for each of its components:

    ```python
    registry.trainer("reinforce", Hyperparameters, "my_plugin.trainer:Reinforce")
    ```

    These methods all take the same three arguments. The name is matched in any letter case. The
    settings are an attrs class, or None for a component without keys. The target is text of the
    form `module:object`, and is imported only when a run needs it. Settings or a target of any
    other form raise `TypeError`.

    Args:
        distribution: Who is registering. Messages name it.
    """

    def __init__(self, distribution: str = PROGRAM) -> None:
        self.distribution = distribution
        self.commands: list[Commands] = []  # The subcommands that plugins add.
        # One line for each plugin that failed to load, or whose commands were left out.
        self.problems: list[str] = []
        # By kind and name. Several under one key are a clash, which matters only when it is picked.
        self._components: dict[tuple[str, str], list[Component]] = {}
        # What a program has handed over as objects, by the names that its config has for them.
        self._given_classes: dict[str, type] = {}
        self._given_environments: dict[str, Any] = {}

    def trainer(self, name: str, settings: type | None, target: str) -> None:
        """Register an algorithm.

        Args:
            name: What `trainer_type` calls it.
            settings: The attrs class of its `hyperparameters`, or None.
            target: Called as `target(TrainerContext)`, and returns a `Trainer`.
        """
        self._add("trainer", name, settings, target)

    def head(self, name: str, settings: type | None, target: str) -> None:
        """Register a network's last part.

        Args:
            name: What `value_head` or `policy_head` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings, HeadShape)`, and returns a torch module.
        """
        self._add("head", name, settings, target)

    def encoder(self, name: str, settings: type | None, target: str) -> None:
        """Register a network's first part, which reads one observation.

        Args:
            name: What `vector_encoder`, `vis_encode_type` or `entity_encoder` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings, EncoderShape)`, and returns a torch module.
        """
        self._add("encoder", name, settings, target)

    def environment(self, name: str, settings: type | None, target: str) -> None:
        """Register a type of environment.

        Args:
            name: What `environment.type` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings, EnvContext)`, and returns an `Env`.
        """
        self._add("environment", name, settings, target)

    def reward_signal(self, name: str, settings: type | None, target: str) -> None:
        """Register a source of rewards.

        Args:
            name: Its key under `reward_signals`.
            settings: `RewardSignalSettings`, or a class that extends it.
            target: Called as `target(settings, TrainerContext)`, and returns a `RewardSignal`.
        """
        self._add("reward_signal", name, settings, target)

    def replay(self, name: str, settings: type | None, target: str) -> None:
        """Register a way to keep and draw the experience of off-policy trainers.

        Args:
            name: What `hyperparameters.replay` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings, ReplayContext)`, and returns a `Replay`.
        """
        self._add("replay", name, settings, target)

    def matchmaker(self, name: str, settings: type | None, target: str) -> None:
        """Register a way to pick opponents in self-play.

        Args:
            name: What `self_play.matchmaker` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings, candidates, ratio)` at each draw, and returns one
                weight for each candidate.
        """
        self._add("matchmaker", name, settings, target)

    def stats_writer(self, name: str, settings: type | None, target: str) -> None:
        """Register a destination for a run's statistics.

        Args:
            name: What `stats_writers` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings, WriterContext)`, and returns a `StatsWriter`.
        """
        self._add("stats_writer", name, settings, target)

    def exporter(self, name: str, settings: type | None, target: str) -> None:
        """Register a file format for trained policies.

        Args:
            name: What `sparring export --format` calls it.
            settings: An attrs class or None. The target gets its defaults.
            target: Called as `target(settings, policy, path)`, and writes the file.
        """
        self._add("exporter", name, settings, target)

    def demonstration_reader(self, name: str, settings: type | None, target: str) -> None:
        """Register a file format for demonstrations.

        Args:
            name: The suffix of its files, without the dot.
            settings: An attrs class or None. The target gets its defaults.
            target: Called as `target(settings, path)`, and returns a list of `DemoEpisode`.
        """
        self._add("demonstration_reader", name, settings, target)

    def collector(self, name: str, settings: type | None, target: str) -> None:
        """Register a way to play episodes, such as on other machines.

        Args:
            name: What `collector.type` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings, CollectorContext)`, and returns something that
                stands in for a `Collector`.
        """
        self._add("collector", name, settings, target)

    def sweep_launcher(self, name: str, settings: type | None, target: str) -> None:
        """Register a way to run a sweep's trials.

        Args:
            name: What `sparring sweep --launcher` calls it.
            settings: The attrs class of the keys beside `type`, or None.
            target: Called as `target(settings)`, and returns a `Launcher`.
        """
        self._add("sweep_launcher", name, settings, target)

    def include(self, other: "Registry") -> None:
        """Add the components and commands of another registry.

        Args:
            other: The registry to take them from. Its `problems` are not taken.
        """
        self.commands += other.commands
        for component in other:
            self._store(component)

    def __iter__(self) -> Iterator[Component]:
        """Yield every component, sorted by kind and name."""
        for key in sorted(self._components):
            yield from self._components[key]

    def get(self, kind: str, name: str) -> Component:
        """Look up a component.

        Args:
            kind: The name of the method that registered it, such as `"trainer"`.
            name: Its name, in any letter case. A trainer, head, encoder, reward signal, replay or
                stats writer may also be `module:Class`, of a module that has been imported.

        Returns:
            The component, whose `load` imports its target.

        Raises:
            TrainerConfigError: There is none of that name, or more than one.
        """
        found = self._components.get((kind, name.lower()), [])
        if not found and names_class(kind, name):
            return self._named_component(kind, name)
        label = kind.replace("_", " ")
        if not found:
            raise TrainerConfigError(f"no {label} type {name!r}.{self._advice(kind, name.lower())}")
        if len(found) > 1:
            owners = " and ".join(sorted(component.distribution for component in found))
            raise TrainerConfigError(
                f"the {label} type {name!r} is registered by both {owners}. Uninstall one."
            )
        return found[0]

    def names(self, kind: str) -> list[str]:
        """List the components of one kind.

        Args:
            kind: The name of the method that registered them, such as `"trainer"`.

        Returns:
            Their names, sorted.
        """
        return sorted(name for its_kind, name in self._components if its_kind == kind)

    def _add(self, kind: str, name: str, settings: type | None, target: str) -> None:
        is_attrs_class = isinstance(settings, type) and attrs.has(settings)
        if settings is not None and not is_attrs_class:
            raise TypeError(
                f"the settings of the {kind} {name!r} must be an attrs class or None, "
                f"not {settings!r}"
            )
        if not isinstance(target, str) or ":" not in target:
            raise TypeError(
                f"the target of the {kind} {name!r} must be text like 'module:Class', "
                f"not {target!r}"
            )
        component = Component(kind, name.lower(), settings or NoSettings, target, self.distribution)
        self._store(component)

    def _named_component(self, kind: str, name: str) -> Component:
        cls = check_class(kind, name, self._given_classes.get(name) or find_class(kind, name))
        registered = {each.target: each.settings for each in self if each.kind == kind}
        settings = settings_of(cls, registered) or NoSettings
        return Component(kind, name, settings, name, PROGRAM, cls)

    def _store(self, component: Component) -> None:
        key = (component.kind, component.name)
        rivals = [*self._components.get(key, []), component]
        from_plugins = [each for each in rivals if each.distribution != CORE]
        self._components[key] = from_plugins if from_plugins and key in YIELDING else rivals

    def _advice(self, kind: str, name: str) -> str:
        """What to tell a user who asked for a name that nobody registered."""
        installed = self.names(kind)
        advice = f" Installed: {', '.join(installed) or 'none'}."

        # A demonstration reader is looked up by a file's suffix, which has a dot.
        if provider := PROVIDERS.get((kind, name.lstrip("."))):
            advice += f" {name!r} comes with {provider}. {plugin_advice(provider)}"
        elif close := difflib.get_close_matches(name, installed, n=1):
            advice = f" Did you mean {close[0]!r}?{advice}"

        # The plugin that has the name may be one that failed to load.
        return advice + "".join(f"\n  {problem}" for problem in self.problems)


def admit_class(registry: Registry, cls: type) -> str:
    """Let a registry find this very class, and return its name."""
    registry._given_classes[name_of(cls)] = cls
    return name_of(cls)


def given_classes(registry: Registry) -> dict[str, type]:
    """The classes that `admit_class` has added, by name."""
    return registry._given_classes


def given_environments(registry: Registry) -> dict[str, Any]:
    """The envs that a program has handed over, by the ids that stand for them."""
    return registry._given_environments
