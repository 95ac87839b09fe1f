"""The built-in exporter."""

from sparring.hooks import hookimpl
from sparring.registry import Registry


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.exporter("onnx", None, "sparring.storage.export.policy:export_policy")
