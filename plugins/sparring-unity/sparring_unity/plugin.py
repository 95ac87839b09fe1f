"""The entry module, which tells Sparring what this plugin offers.

Every `sparring` command loads it, so it imports neither torch nor gRPC. Each component is
registered by the name of its class or function, which Sparring imports when a run needs it.
"""

import sparring
from sparring_unity.settings import UnitySettings


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    """Register the environment `unity`, the exporter `unity` and the reader of `.demo` files."""
    registry.environment("unity", UnitySettings, "sparring_unity.env:UnityEnv")
    registry.exporter("unity", None, "sparring_unity.export:export")
    registry.demonstration_reader("demo", None, "sparring_unity.demo:read_demo")
