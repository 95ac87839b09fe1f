"""The built-in sweep launcher."""

from sparring.hooks import hookimpl
from sparring.registry import Registry


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.sweep_launcher("local", None, "sparring.sweep.launcher:LocalLauncher")
