import sys
import types

import pytest

from sparring.discovery import discover


@pytest.fixture
def registered(monkeypatch):
    """Gives a registry in which `target` is the component "mine"."""

    def register(kind, settings, target):
        module = types.ModuleType("component_under_test")
        module.target = target
        monkeypatch.setitem(sys.modules, module.__name__, module)

        registry = discover()
        getattr(registry, kind)("mine", settings, "component_under_test:target")
        return registry

    return register
