"""The built-in environment types, and their part of the YAML."""

from typing import Any, Literal

import attrs
from attrs.validators import ge, gt, le, min_len, optional

from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class ObservationSettings:
    """Corrections to how one part of the observation space is read. None corrects nothing.

    Attributes:
        goal: Whether the observation conditions the network as a goal.
        kind: Whether the network takes it as a vector, an image or a list of entities.
        layout: Where an image's channels are, as the env gives it.
        scale: What the network multiplies the values by.
        capacity: The most entities that a Sequence space may hold.
    """

    goal: bool | None = None
    kind: Literal["vector", "image", "entities"] | None = None
    layout: Literal["channels_first", "channels_last"] | None = None
    scale: float | None = attrs.field(default=None, validator=optional(gt(0)))
    capacity: int | None = attrs.field(default=None, validator=optional([ge(1), le(65_536)]))


@attrs.frozen(kw_only=True)
class AgentSettings:
    """Corrections to what is inferred from an agent's name. None corrects nothing.

    Attributes:
        behavior: The agent's behavior. Agents of one behavior share a policy.
        team: The team that it wins or loses with.
        group: The group that it is credited with, or 0 for none.
    """

    behavior: str | None = attrs.field(default=None, validator=optional(min_len(1)))
    team: int | None = attrs.field(default=None, validator=optional([ge(0), le(65_535)]))
    group: int | None = attrs.field(default=None, validator=optional([ge(0), le(65_535)]))


@attrs.frozen(kw_only=True)
class WrapperSettings:
    """One wrapper with its arguments.

    Attributes:
        id: The name of one of the library's own wrappers, or `module:Class`.
        args: Keyword arguments for the wrapper.
    """

    id: str
    args: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class CopiesSettings:
    """The keys that every built-in environment type has.

    Attributes:
        id: The game's name in its library, or `package.module:factory`.
        copies: How many games run side by side.
        args: Keyword arguments for the env or game.
        observations: Corrections, by the name of the observation.
    """

    id: str = attrs.field(validator=min_len(1))
    copies: int = attrs.field(default=16, validator=[ge(1), le(65_536)])
    args: dict[str, Any] = attrs.field(factory=dict)
    observations: dict[str, ObservationSettings] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class GameSettings(CopiesSettings):
    """The keys of a type whose copies are separate objects, beside those of `CopiesSettings`.

    Attributes:
        workers: How many processes step the copies. With 0, the trainer steps them.
        worker_timeout: Seconds after which a silent worker counts as hung.
    """

    # "free" keys change no result, so a resumed run may have other values.
    workers: int = attrs.field(default=0, validator=[ge(0), le(256)], metadata={"free": True})
    worker_timeout: float = attrs.field(default=120.0, validator=gt(0), metadata={"free": True})

    def __attrs_post_init__(self) -> None:
        if self.workers > self.copies:
            raise ValueError(
                "each worker needs a copy, "
                f"so workers ({self.workers}) may not exceed copies ({self.copies})"
            )


@attrs.frozen(kw_only=True)
class WrappedSettings(GameSettings):
    """The keys of a type whose envs take wrappers, beside those of `GameSettings`.

    Attributes:
        wrappers: What to wrap each env in, innermost first.
        scores: Whether scores count the env's `own` rewards, or the `wrapped` ones that agents
            learn from. None means `own`, except in a resumed run, which keeps what it began with.
    """

    wrappers: tuple[str | WrapperSettings, ...] = ()
    scores: Literal["own", "wrapped"] | None = None


@attrs.frozen(kw_only=True)
class GymnasiumSettings(WrappedSettings):
    """The keys of `type: gymnasium`, beside those of `WrappedSettings`.

    Attributes:
        vectorized: Whether to step all copies at once, through the env's own `VectorEnv`.
    """

    vectorized: bool = False

    def __attrs_post_init__(self) -> None:
        if self.vectorized and self.workers:
            raise ValueError(
                "a vectorized env steps all its copies itself, so it takes no workers. "
                "Remove one of the keys"
            )
        super().__attrs_post_init__()


@attrs.frozen(kw_only=True)
class PettingZooSettings(WrappedSettings):
    """The keys of `type: pettingzoo`, beside those of `WrappedSettings`.

    Attributes:
        api: Which form of the game to play. None prefers `parallel` where the game has both.
        agents: Corrections, by an agent's name or a glob pattern. Later entries win.
    """

    api: Literal["aec", "parallel"] | None = None
    agents: dict[str, AgentSettings] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class OpenSpielSettings(GameSettings):
    """The keys of `type: openspiel`, beside those of `GameSettings`.

    Attributes:
        tensor: Which tensor the players see. None prefers `information_state`.
        seat: Whether the player's number is a further observation. None adds it if all players
            get the same tensor.
        agents: Corrections, by a name such as `player_0` or a glob pattern. Later entries win.
    """

    tensor: Literal["information_state", "observation"] | None = None
    seat: bool | None = None
    agents: dict[str, AgentSettings] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class PlainGameSettings(GameSettings):
    """The keys of `type: game`, beside those of `GameSettings`.

    Attributes:
        seat: Whether the player's number is a further observation. None adds it if all players
            get the same array.
        agents: Corrections, by a name such as `player_0` or a glob pattern. Later entries win.
    """

    seat: bool | None = None
    agents: dict[str, AgentSettings] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class EnvPoolSettings(CopiesSettings):
    """The keys of `type: envpool`, which are those of `CopiesSettings`."""


@attrs.frozen(kw_only=True)
class BatchedSettings(CopiesSettings):
    """The keys of `type: batched`, beside those of `CopiesSettings`.

    Attributes:
        agents: Corrections, by an agent's name or a glob pattern. Later entries win.
    """

    agents: dict[str, AgentSettings] = attrs.field(factory=dict)


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.collector(
        "overlapped", None, "sparring.training.collection.overlapped:OverlappedCollector"
    )
    """Register the built-in environment types."""
    registry.environment("batched", BatchedSettings, "sparring.envs.batched.adapter:make_env")
    registry.environment("envpool", EnvPoolSettings, "sparring.envs.envpool.adapter:make_env")
    registry.environment("game", PlainGameSettings, "sparring.envs.game.adapter:make_env")
    registry.environment("gymnasium", GymnasiumSettings, "sparring.envs.gymnasium.adapter:make_env")
    registry.environment(
        "pettingzoo", PettingZooSettings, "sparring.envs.pettingzoo.adapter:make_env"
    )
    registry.environment("openspiel", OpenSpielSettings, "sparring.envs.openspiel.adapter:make_env")
