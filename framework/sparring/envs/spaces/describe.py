"""Describes Gymnasium spaces as a BehaviorSpec. `sparring.envs.spaces.codec` has the format of its `native`."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.builtin.environments import ObservationSettings
from sparring.envs.spaces.codec import NATIVE_VERSION
from sparring.envs.spaces.observations import Leaf, follow, leaf_width
from sparring.errors import TrainerConfigError
from sparring.specs import ActionSpec, BehaviorSpec, ObservationSpec

logger = logging.getLogger("sparring")

DEFAULT_CAPACITY = 32
UNBOUNDED = 1e30  # Some envs write the largest float for infinity.


def describe(
    observation_space: spaces.Space,
    action_space: spaces.Space,
    overrides: Mapping[str, ObservationSettings],
    example: Callable[[], Any] | None = None,
) -> BehaviorSpec:
    """`example` gives a real observation. It is called only where the space cannot tell pixels from symbols."""
    specs = []
    leaves = []
    mask = None
    for path, space in _walk(observation_space, []):
        name = ".".join(map(str, path)) or "observation"
        if path[:1] == ["action_mask"]:
            mask = ["action_mask"]
        elif isinstance(space, spaces.Text) or (
            space.dtype is not None and space.dtype.kind == "U"
        ):
            logger.info("The observation %r is text, which agents do not see.", name)
        else:
            spec, leaf = _observation(
                name, path, space, overrides.get(name, ObservationSettings()), example
            )
            specs.append(spec)
            leaves.append(leaf)
    if not specs:
        raise TrainerConfigError(
            f"environment: the observation space {observation_space} holds no numbers to see."
        )
    continuous: list[float] = []
    branches: list[int] = []
    action = _action(action_space, continuous, branches)
    native = {"version": NATIVE_VERSION, "observations": leaves, "mask": mask, "action": action}
    return BehaviorSpec(specs, ActionSpec(len(continuous), branches), native)  # type: ignore[arg-type]


def check_overrides(
    overrides: Mapping[str, ObservationSettings], specs: Iterable[BehaviorSpec]
) -> None:
    names = list(dict.fromkeys(part.name for spec in specs for part in spec.observations))
    for name in overrides:
        if name not in names:
            raise TrainerConfigError(
                f"environment.observations: no observation {name!r}. It has: {', '.join(names)}."
            )


def _walk(space: spaces.Space, path: list[Any]) -> Iterator[tuple[list[Any], spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in (
            space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        ):
            yield from _walk(part, [*path, key])
    else:
        yield path, space


def _leaf(name: str, path: list[Any], space: spaces.Space) -> dict[str, Any]:
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return {"type": "box", "path": path, "shape": list(map(int, space.shape))}
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        starts = np.ravel(space.start).tolist()
        return {
            "type": "one_hot",
            "path": path,
            "shape": list(space.shape or ()),
            "sizes": sizes,
            "starts": starts,
        }
    raise TrainerConfigError(
        f"environment: the observation {name!r} is a {type(space).__name__} space, which is not supported here. "
        "Add a wrapper that turns it into Box, Discrete, MultiDiscrete, MultiBinary or a Sequence of them."
    )


def _observation(
    name: str,
    path: list[Any],
    space: spaces.Space,
    given: ObservationSettings,
    example: Callable[[], Any] | None,
) -> tuple[ObservationSpec, Leaf]:
    def require(condition: bool, key: str, needs: str) -> None:
        if not condition:
            raise TrainerConfigError(
                f"environment.observations.{name}.{key}: it needs {needs}, and this is {space}."
            )

    scale = 1.0
    dtype = "float32"
    leaf: dict[str, Any]
    if isinstance(space, spaces.Sequence):
        kind = given.kind or "entities"
        require(kind != "image", "kind", "a Box of 2 to 4 dimensions")
        features = [_leaf(name, *found) for found in _walk(space.feature_space, [])]
        shape = [given.capacity or DEFAULT_CAPACITY, sum(map(leaf_width, features)) + 1]
        leaf = {
            "type": "sequence",
            "path": path,
            "shape": shape,
            "stacked": bool(space.stack),
            "features": features,
        }
    else:
        require(given.capacity is None, "capacity", "a Sequence")
        leaf = _leaf(name, path, space)
        shape = leaf["shape"] if leaf["type"] == "box" else [leaf_width(leaf)]
        if given.scale is None and _holds_pixels(space, path, example):
            scale = 1 / 255
        looks_like_image = len(shape) == 3 or (scale != 1 and len(shape) in (2, 4))
        kind = given.kind or ("image" if looks_like_image else "vector")
        require(kind != "image" or 2 <= len(shape) <= 4, "kind", "a Box of 2 to 4 dimensions")
        require(kind != "entities" or len(shape) == 2, "kind", "a Box of [entities, features]")
    require(
        given.layout is None or (kind == "image" and len(shape) > 2),
        "layout",
        "an image with channels",
    )
    if kind == "vector":
        shape = [int(np.prod(shape))]
    elif kind == "image":
        if len(shape) > 2 and (given.layout or _layout(shape)) == "channels_last":
            leaf["axes"] = axes = [2, 0, 1] if len(shape) == 3 else [0, 3, 1, 2]
            shape = [shape[axis] for axis in axes]
        shape = [int(np.prod(shape[:-2])), *shape[-2:]]  # Stacked frames become further channels.
        dtype = "uint8" if space.dtype in (np.uint8, np.bool_) else "float32"
    goal = "desired_goal" in path if given.goal is None else given.goal
    return ObservationSpec(name, shape, kind, dtype, given.scale or scale, goal), leaf  # type: ignore[arg-type]


def _layout(shape: list[int]) -> str:
    """Two equal neighbours are height and width. Otherwise the channels are at the shorter end."""
    first, middle, last = shape[-3:]
    return (
        "channels_last"
        if first == middle or (middle != last and last <= first)
        else "channels_first"
    )


def _holds_pixels(space: spaces.Space, path: list[Any], example: Callable[[], Any] | None) -> bool:
    """MiniGrid declares 0 to 255 for a board of small codes, so a small array is judged by what it holds."""
    if not (isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255):
        return False
    return (
        example is None
        or max(space.shape, default=1) >= 64
        or not 0 < np.max(follow(example(), path)) < 32
    )


def _action(space: spaces.Space, continuous: list[float], branches: list[int]) -> dict[str, Any]:
    """The node for `space`. Its columns are appended to `continuous` and `branches`."""
    if isinstance(space, spaces.Dict):
        parts = [_action(part, continuous, branches) for part in space.spaces.values()]
        return {"type": "dict", "keys": list(space.spaces), "parts": parts}
    if isinstance(space, spaces.Tuple):
        return {
            "type": "tuple",
            "parts": [_action(part, continuous, branches) for part in space.spaces],
        }
    if isinstance(space, spaces.Discrete):
        branches.append(int(space.n))
        return {"type": "discrete", "column": len(branches) - 1, "start": int(space.start)}
    array = {"shape": list(map(int, space.shape or ())), "dtype": str(space.dtype)}
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        if isinstance(space, spaces.MultiBinary):
            space = spaces.MultiDiscrete(np.full(space.shape, 2))
        node = {
            "type": "multi_discrete",
            "column": len(branches),
            "starts": space.start.ravel().tolist(),
            **array,
        }
        branches += space.nvec.ravel().tolist()
        return node
    if isinstance(space, spaces.Box):
        low = space.low.ravel().astype(float)
        high = space.high.ravel().astype(float)
        no_low = low < -UNBOUNDED
        no_high = high > UNBOUNDED
        if no_low.any() or no_high.any():
            logger.warning(
                "The action space %s lacks bounds, so agents use a range of width 2. Give it bounds.",
                space,
            )
            low = np.where(no_low, np.where(no_high, -1, high - 2), low)
            high = np.where(no_high, low + 2, high)
        node = {
            "type": "box",
            "column": len(continuous),
            "low": low.tolist(),
            "high": high.tolist(),
            **array,
        }
        continuous += low.tolist()
        return node
    raise TrainerConfigError(
        f"environment: the action space {space} is not supported. "
        "Add a wrapper that turns it into Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of them."
    )
