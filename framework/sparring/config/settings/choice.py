"""A component that a config picked, with its checked settings."""

from typing import Any

import attrs

from sparring.registry import CORE, Component


@attrs.frozen
class Choice:
    """A component that a config picked, such as a head or an environment, with its settings.

    In YAML it is the component's name, as in `value_head: linear`, or a mapping of `type` and the
    component's own keys, as in `value_head: {type: hyper, layer_size: 64}`.

    Attributes:
        component: What was registered under that name.
        settings: An instance of the settings class that the component registered.
    """

    component: Component
    settings: Any

    @property
    def type(self) -> str:
        """The component's name: a word in lower case, or `module:Class`."""
        return self.component.name

    def build(self, *arguments: Any) -> Any:
        """Import the component's target, and call it with the settings.

        Args:
            *arguments: What this kind of component takes after its settings, such as a
                `HeadShape` for a head.

        Returns:
            Whatever the target returns.

        Raises:
            TrainerConfigError: The target cannot be imported.
        """
        target = self.component.load()
        return target(self.settings, *arguments)


def choice_field(kind: str, default: Any) -> Any:
    """Declare a field of a settings class in which a config picks a component.

    Annotate the field as `Choice`, `Choice | None`, `tuple[Choice, ...]` or `dict[str, Choice]`.
    In a dict, each key is a component's name.

    Example:
        ```python
        @attrs.frozen(kw_only=True)
        class Hyperparameters:
            extra_head: Choice = choice_field("head", "linear")
        ```

    Args:
        kind: The kind of component, named like the method of `Registry` that registers it.
        default: What an absent key means, written as it would be in YAML. The config reader fills
            it in, since only it has the registry. The class's own constructor has no default.

    Returns:
        An attrs field.
    """
    return attrs.field(metadata={"kind": kind, "default": default})


def built_in_type(choice: Choice) -> str | None:
    """The chosen type's name, or None if a plugin provides that type."""
    return choice.type if choice.component.distribution == CORE else None
