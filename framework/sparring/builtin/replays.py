"""The built-in replays, and their part of the YAML."""

from typing import Literal

import attrs
from attrs.validators import ge, gt, le

from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class PrioritizedSettings:
    """The keys of `replay: {type: prioritized}`.

    Attributes:
        alpha: The power of its error by which a transition is drawn. 0 draws uniformly.
        beta: How much of the resulting bias the weights undo at step 0. It rises to 1 at
            `max_steps`.
        epsilon: What is added to each error, so that every transition may be drawn again.
    """

    alpha: float = attrs.field(default=0.6, validator=[ge(0), le(1)])
    beta: float = attrs.field(default=0.4, validator=[ge(0), le(1)])
    epsilon: float = attrs.field(default=1e-6, validator=gt(0))


@attrs.frozen(kw_only=True)
class HindsightSettings:
    """The keys of `replay: {type: hindsight}`.

    Attributes:
        share: The share of the drawn transitions that get another goal.
        strategy: Which goal that is: one reached at a random later step of the episode (`future`),
            or at its end (`final`).
        info_fields: The fields of the env's `info` that its `compute_reward` needs.
    """

    share: float = attrs.field(default=0.8, validator=[ge(0), le(1)])
    strategy: Literal["future", "final"] = "future"
    info_fields: tuple[str, ...] = ()


@hookimpl
def sparring_register(registry: Registry) -> None:
    """Register the three built-in replays."""
    registry.replay("uniform", None, "sparring.experience.replay:uniform_replay")
    registry.replay(
        "prioritized", PrioritizedSettings, "sparring.experience.prioritized:PrioritizedReplay"
    )
    registry.replay("hindsight", HindsightSettings, "sparring.experience.hindsight:HindsightReplay")
