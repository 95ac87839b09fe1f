"""The settings of the environment type `unity`."""

import ipaddress
from typing import Any, TypeAlias

import attrs

# The sections `env_settings` and `engine_settings` of a `RunConfig`, whose classes are not public.
EnvSection: TypeAlias = Any
EngineSection: TypeAlias = Any


@attrs.frozen(kw_only=True)
class UnitySettings:
    """The keys of the `environment` section.

    All other settings are in `env_settings` and `engine_settings`, where ML-Agents has them.

    Attributes:
        host: The IP address to listen on. The protocol has no authentication, so the default keeps
            other machines out.
        correct_images: Whether to undo the faults with which Unity sends some images. If it is
            unset, a new run does, and a stored run goes on as it began.
    """

    host: str = "127.0.0.1"
    correct_images: bool | None = attrs.field(
        default=None, metadata={"new_runs": True, "earlier_runs": False, "free": True}
    )

    def __attrs_post_init__(self) -> None:
        try:
            ipaddress.ip_address(self.host)
        except ValueError:
            raise ValueError(
                f"host must be an IP address of this machine, not {self.host!r}"
            ) from None
