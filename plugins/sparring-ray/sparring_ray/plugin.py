"""The entry module: settings and names, without Ray or torch."""

import re

import attrs
from attrs.validators import ge, gt, le

import sparring

# Slots are numbered by it, so a change would break the resuming of saved runs.
MOST_ACTORS = 4096


def _check_address(_: object, __: object, address: str | None) -> None:
    if address in (None, "auto"):
        return
    # A host name, an IPv4 address, or an IPv6 address in brackets, and then the port.
    match = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", str(address))
    if not match or not 0 < int(match[1]) < 65536:
        raise ValueError(
            f"address must be auto or HOST:PORT, as `ray start --head` prints it, not {address!r}"
        )


@attrs.frozen(kw_only=True)
class LauncherSettings:
    """The keys of `sparring sweep --launcher ray`.

    Attributes:
        address: `auto` or `HOST:PORT` to join a cluster. None starts a Ray on this machine.
    """

    address: str | None = attrs.field(default=None, validator=_check_address)


@attrs.frozen(kw_only=True)
class CollectorSettings:
    """The keys of `collector: {type: ray}`.

    Attributes:
        actors: How many Ray actors play. Each builds the whole `environment`.
        address: `auto` or `HOST:PORT` to join a cluster. None starts a Ray on this machine.
        cpus: The CPUs reserved for each actor. The whole part, or at least 1, is also its number
            of torch threads.
        max_restarts: How often one actor is replaced before the run ends. The count starts again
            when a replacement lasts 100 rounds.
        timeout: The seconds allowed for all actors to start, for one round, and for a replacement
            to start when no actor is left.
    """

    actors: int = attrs.field(default=2, validator=[ge(1), le(MOST_ACTORS)])
    address: str | None = attrs.field(default=None, validator=_check_address)
    cpus: float = attrs.field(default=1.0, validator=[ge(0.01), le(1024)])
    max_restarts: int = attrs.field(default=3, validator=ge(0))
    timeout: float = attrs.field(default=600.0, validator=[gt(0), le(1e6)])


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    """Add the collector and the sweep launcher, both under the name `ray`."""
    registry.collector("ray", CollectorSettings, "sparring_ray.collector:RayCollector")
    registry.sweep_launcher("ray", LauncherSettings, "sparring_ray.launcher:RayLauncher")
