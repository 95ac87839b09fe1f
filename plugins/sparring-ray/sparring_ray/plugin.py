"""The entry module: settings and names, without Ray or torch."""

import re

import attrs
from attrs.validators import ge, gt, le

import sparring

MOST_ACTORS = 4096  # Slots are numbered by it, so a change would break the resuming of saved runs.


def _check_address(_: object, __: object, address: str | None) -> None:
    if address in (None, "auto"):
        return
    match = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", str(address))
    if not match or not 0 < int(match[1]) < 65536:
        raise ValueError(
            f"address must be auto or HOST:PORT, as `ray start --head` prints it, not {address!r}"
        )


@attrs.frozen(kw_only=True)
class LauncherSettings:
    address: str | None = attrs.field(
        default=None, validator=_check_address
    )  # None starts a Ray on this machine.


@attrs.frozen(kw_only=True)
class CollectorSettings:
    actors: int = attrs.field(default=2, validator=[ge(1), le(MOST_ACTORS)])
    address: str | None = attrs.field(default=None, validator=_check_address)
    cpus: float = attrs.field(
        default=1.0, validator=[ge(0.01), le(1024)]
    )  # Reserved for each actor.
    max_restarts: int = attrs.field(default=3, validator=ge(0))
    timeout: float = attrs.field(
        default=600.0, validator=[gt(0), le(1e6)]
    )  # Seconds, for a start or a round.


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    registry.collector("ray", CollectorSettings, "sparring_ray.collector:RayCollector")
    registry.sweep_launcher("ray", LauncherSettings, "sparring_ray.launcher:RayLauncher")
