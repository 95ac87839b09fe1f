"""The built-in exporters and demonstration readers."""

from sparring.hooks import hookimpl
from sparring.registry import Registry


@hookimpl
def sparring_register(registry: Registry) -> None:
    pass
