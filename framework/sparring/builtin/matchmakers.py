"""The built-in matchmakers."""

import attrs
from attrs.validators import ge, le

from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class PrioritizedSettings:
    exponent: float = attrs.field(default=2.0, validator=[ge(0), le(16)])


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.matchmaker("window", None, "sparring.selfplay.matchmakers:window")
    registry.matchmaker("latest", None, "sparring.selfplay.matchmakers:latest")
    registry.matchmaker(
        "prioritized", PrioritizedSettings, "sparring.selfplay.matchmakers:prioritized"
    )
