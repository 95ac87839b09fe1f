"""Reads each part of a Gymnasium observation space as a vector, an image or a list of entities."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from sparring.builtin.environments import ObservationSettings
from sparring.envs.spaces.native import Leaf
from sparring.envs.spaces.observations import leaf_width
from sparring.envs.spaces.pictures import holds_pixels, largest_value, picture_scale
from sparring.errors import TrainerConfigError
from sparring.specs import ObservationSpec

DEFAULT_CAPACITY = 32


def walk(space: spaces.Space, path: Sequence[Any] = ()) -> Iterator[tuple[list[Any], spaces.Space]]:
    """Yield each space inside nested Dicts and Tuples, after the keys that lead to it."""
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from walk(part, [*path, key])
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from walk(part, [*path, index])
    else:
        yield list(path), space


def array_spaces(roots: Iterable[Any]) -> list[spaces.Space]:
    """Return the innermost parts of some spaces, apart from text and those of other classes."""
    kinds = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
    return [part for root in roots for _, part in walk(root) if isinstance(part, kinds)]


def name_of(path: Sequence[Any]) -> str:
    """Return the name by which a config knows the observation at `path`."""
    return ".".join(map(str, path)) or "observation"


def is_text(space: spaces.Space) -> bool:
    """Say whether the space holds strings, as Text and MiniGrid's missions do."""
    if isinstance(space, spaces.Text):
        return True
    return space.dtype is not None and space.dtype.kind == "U"


def describe_observation(
    path: list[Any],
    space: spaces.Space,
    settings: ObservationSettings,
    example: Callable[[], Any] | None,
) -> tuple[ObservationSpec, Leaf]:
    """Return the spec of one space that `walk` found, and the leaf that reads its values.

    Raises:
        TrainerConfigError: The space is not supported, or `settings` do not suit it.
    """
    name = name_of(path)

    def require(condition: bool, key: str, needs: str) -> None:
        if not condition:
            raise TrainerConfigError(
                f"environment.observations.{name}.{key}: it needs {needs}, and this is {space}."
            )

    def peak() -> float | None:
        return None if example is None else largest_value(example(), path)

    has_pixels = False
    if isinstance(space, spaces.Sequence):
        kind = settings.kind or "entities"
        require(kind != "image", "kind", "a Box of 2 to 4 dimensions")
        leaf = _sequence_leaf(name, path, space, settings.capacity or DEFAULT_CAPACITY)
        shape = leaf["shape"]
    else:
        require(settings.capacity is None, "capacity", "a Sequence")
        leaf = _array_leaf(name, path, space)
        shape = leaf["shape"] if leaf["type"] == "box" else [leaf_width(leaf)]
        has_pixels = settings.scale is None and holds_pixels(space, peak)
        kind = settings.kind or _default_kind(shape, has_pixels)
        require(kind != "image" or 2 <= len(shape) <= 4, "kind", "a Box of 2 to 4 dimensions")
        require(kind != "entities" or len(shape) == 2, "kind", "a Box of [entities, features]")

    has_channels = kind == "image" and len(shape) > 2
    require(settings.layout is None or has_channels, "layout", "an image with channels")
    if has_channels and (settings.layout or _default_layout(shape)) == "channels_last":
        leaf["axes"] = [2, 0, 1] if len(shape) == 3 else [0, 3, 1, 2]
        shape = [shape[axis] for axis in leaf["axes"]]

    stays_bytes = kind == "image" and space.dtype in (np.uint8, np.bool_)
    scale = settings.scale
    if scale is None:
        scale = 1 / 255 if has_pixels else picture_scale(space, kind, peak)
    spec = ObservationSpec(
        name=name,
        shape=_input_shape(kind, shape),  # type: ignore[arg-type]
        kind=kind,
        dtype="uint8" if stays_bytes else "float32",
        scale=scale,
        goal="desired_goal" in path if settings.goal is None else settings.goal,
    )
    return spec, leaf


def _array_leaf(name: str, path: list[Any], space: spaces.Space) -> dict[str, Any]:
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return {"type": "box", "path": path, "shape": list(map(int, space.shape))}

    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return {
            "type": "one_hot",
            "path": path,
            "shape": list(space.shape or ()),
            "sizes": np.ravel(sizes).tolist(),
            "starts": np.ravel(space.start).tolist(),
        }

    raise TrainerConfigError(
        f"environment: the observation {name!r} is a {type(space).__name__} space, "
        "which is not supported here. Add a wrapper that turns it into "
        "Box, Discrete, MultiDiscrete, MultiBinary or a Sequence of them."
    )


def _sequence_leaf(
    name: str, path: list[Any], space: spaces.Sequence, capacity: int
) -> dict[str, Any]:
    features = [
        _array_leaf(name, feature_path, feature_space)
        for feature_path, feature_space in walk(space.feature_space)
    ]
    width = sum(map(leaf_width, features)) + 1  # The last column marks a real entity.
    return {
        "type": "sequence",
        "path": path,
        "shape": [capacity, width],
        "stacked": bool(space.stack),
        "features": features,
    }


def _default_kind(shape: list[int], has_pixels: bool) -> Literal["image", "vector"]:
    if len(shape) == 3 or (has_pixels and len(shape) in (2, 4)):
        return "image"
    return "vector"


def _default_layout(shape: list[int]) -> str:
    """Two equal neighbours are height and width. Otherwise the channels are at the shorter end."""
    first, middle, last = shape[-3:]
    if first == middle:
        return "channels_last"
    if middle == last:
        return "channels_first"
    return "channels_last" if last <= first else "channels_first"


def _input_shape(kind: str, shape: list[int]) -> tuple[int, ...]:
    """The shape that the network takes. An image comes here with its channels first."""
    if kind == "vector":
        return (int(np.prod(shape)),)
    if kind == "image":
        channels = int(np.prod(shape[:-2]))  # Stacked frames become further channels.
        return (channels, *shape[-2:])
    return tuple(shape)
