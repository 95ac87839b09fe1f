"""A component that a config picked, with its checked settings."""

from typing import Any

import attrs

from sparring.registry import Component


@attrs.frozen
class Choice:
    """In YAML, a component's name, or a mapping of `type` and that component's own keys."""

    component: Component
    settings: Any

    @property
    def type(self) -> str:
        return self.component.name

    def build(self, *arguments: Any) -> Any:
        """Call the component's target with its settings, then the arguments of its kind."""
        return self.component.load()(self.settings, *arguments)


def choice_field(kind: str, default: Any) -> Any:
    """A field of Choices. The reader fills in `default`, written as in YAML, since only it has the registry."""
    return attrs.field(metadata={"kind": kind, "default": default})
