"""The built-in matchmakers, which say how often each opponent is drawn in self-play."""

import attrs
from attrs.validators import ge, le

from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class PrioritizedSettings:
    """The keys of the matchmaker `prioritized`, which prefers the opponents that beat the learner.

    Attributes:
        exponent: An opponent's weight is 1 less the learner's recent score against it, raised to
            this power. 0 draws all alike.
    """

    exponent: float = attrs.field(default=2.0, validator=[ge(0), le(16)])


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.matchmaker("window", None, "sparring.selfplay.matchmakers:window")
    registry.matchmaker("latest", None, "sparring.selfplay.matchmakers:latest")
    registry.matchmaker(
        "prioritized", PrioritizedSettings, "sparring.selfplay.matchmakers:prioritized"
    )
