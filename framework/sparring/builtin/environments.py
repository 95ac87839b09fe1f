"""The built-in environment types, and their part of the YAML."""

from typing import Any, Literal

import attrs
from attrs.validators import ge, gt, le, min_len, optional

from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class ObservationSettings:
    """Corrections to what is read from one part of the observation space. None keeps what was read."""

    goal: bool | None = None
    kind: Literal["vector", "image", "entities"] | None = None
    layout: Literal["channels_first", "channels_last"] | None = None  # As the env gives it.
    scale: float | None = attrs.field(default=None, validator=optional(gt(0)))
    capacity: int | None = attrs.field(default=None, validator=optional([ge(1), le(65_536)]))


@attrs.frozen(kw_only=True)
class AgentSettings:
    """Corrections to what is read from an agent's name. None keeps what was read."""

    behavior: str | None = attrs.field(default=None, validator=optional(min_len(1)))
    team: int | None = attrs.field(default=None, validator=optional([ge(0), le(65_535)]))
    group: int | None = attrs.field(
        default=None, validator=optional([ge(0), le(65_535)])
    )  # 0 is no group.


@attrs.frozen(kw_only=True)
class WrapperSettings:
    id: str
    args: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class GameSettings:
    id: str = attrs.field(validator=min_len(1))
    copies: int = attrs.field(default=16, validator=[ge(1), le(65_536)])
    args: dict[str, Any] = attrs.field(factory=dict)
    observations: dict[str, ObservationSettings] = attrs.field(factory=dict)
    # "free" keys change no result, so a resumed run may have other values.
    workers: int = attrs.field(default=0, validator=[ge(0), le(256)], metadata={"free": True})
    worker_timeout: float = attrs.field(
        default=120.0, validator=gt(0), metadata={"free": True}
    )  # Seconds.

    def __attrs_post_init__(self) -> None:
        if self.workers > self.copies:
            raise ValueError(
                f"each worker needs a copy, so workers ({self.workers}) may not exceed copies ({self.copies})"
            )


@attrs.frozen(kw_only=True)
class WrappedSettings(GameSettings):
    wrappers: tuple[str | WrapperSettings, ...] = ()  # Innermost first.


@attrs.frozen(kw_only=True)
class GymnasiumSettings(WrappedSettings):
    vectorized: bool = False  # Use the env's own VectorEnv.

    def __attrs_post_init__(self) -> None:
        if self.vectorized and self.workers:
            raise ValueError(
                "a vectorized env steps all its copies itself, so it takes no workers. Remove one of the keys"
            )
        super().__attrs_post_init__()


@attrs.frozen(kw_only=True)
class PettingZooSettings(WrappedSettings):
    api: Literal["aec", "parallel"] | None = None  # None prefers parallel where the game has both.
    agents: dict[str, AgentSettings] = attrs.field(
        factory=dict
    )  # By name or glob pattern; later entries win.


@attrs.frozen(kw_only=True)
class OpenSpielSettings(GameSettings):
    tensor: Literal["information_state", "observation"] | None = None  # None prefers the first.
    seat: bool | None = (
        None  # Whether the player's number is an input. None adds it if all get the same tensor.
    )
    agents: dict[str, AgentSettings] = attrs.field(factory=dict)


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.environment("gymnasium", GymnasiumSettings, "sparring.envs.gymnasium.single:make_env")
    registry.environment(
        "pettingzoo", PettingZooSettings, "sparring.envs.pettingzoo.adapter:make_env"
    )
    registry.environment("openspiel", OpenSpielSettings, "sparring.envs.openspiel.adapter:make_env")
