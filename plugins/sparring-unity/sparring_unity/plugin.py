"""What this plugin registers."""

import ipaddress

import attrs

import sparring


@attrs.frozen(kw_only=True)
class UnitySettings:
    """The rest is in `env_settings` and `engine_settings`, where ML-Agents has it."""

    host: str = "127.0.0.1"  # The address to listen on. The protocol has no authentication.

    def __attrs_post_init__(self) -> None:
        try:
            ipaddress.ip_address(self.host)
        except ValueError:
            raise ValueError(
                f"host must be an IP address of this machine, not {self.host!r}"
            ) from None


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    registry.environment("unity", UnitySettings, "sparring_unity.env:UnityEnv")
    registry.exporter("unity", None, "sparring_unity.export:export")
    registry.demonstration_reader("demo", None, "sparring_unity.demo:read_demo")
