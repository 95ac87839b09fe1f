"""A replay's column of images, in which a frame that several stacks share is stored once."""

import math
from typing import Any

import numpy as np

from sparring.specs import State, shares_frames


class FrameColumn(np.lib.mixins.NDArrayOperatorsMixin):
    """Reads and writes like an array `[rows, channels, height, width]`.

    Each channel of each row is a reference to a `bytes` object. Equal channels that are written at
    about the same time share one, which Python frees when its last row is overwritten. So nothing
    has to be known about how the env stacks its frames, and what is read is exactly what came.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self._frames = np.empty(shape[:2], object)
        self._frames.fill(bytes(math.prod(shape[2:]) * self.dtype.itemsize))
        # Those of the last write, in which every running episode had its newest row.
        self._recent: dict[bytes, bytes] = {}

    @staticmethod
    def suits(column: Any) -> bool:
        """Whether the rows of a column are images that may be stacks of frames."""
        return shares_frames(column.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, rows: Any, axis: int | None = None) -> np.ndarray:
        """Do as `numpy.ndarray.take` does."""
        return self[rows] if axis == 0 else np.asarray(self).take(rows, axis)

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, *within_row = index if isinstance(index, tuple) else (index,)
        if rows is Ellipsis or rows is None:
            return np.asarray(self)[index]
        frames = self._frames[rows]
        joined = bytearray().join(frames.ravel().tolist())
        images = np.frombuffer(joined, self.dtype).reshape(*frames.shape, *self.shape[2:])
        row_axes = [slice(None)] * (frames.ndim - 1)
        return images[(*row_axes, *within_row)]

    def __setitem__(self, rows: Any, images: Any) -> None:
        if isinstance(images, FrameColumn):
            self._frames[rows] = images._frames
            self._recent = {frame: frame for frame in images._frames.ravel().tolist()}
            return

        frames = self._frames[rows].copy()
        images = np.broadcast_to(np.asarray(images, self.dtype), (*frames.shape, *self.shape[2:]))
        earlier = self._recent
        self._recent = {}
        for index in np.ndindex(frames.shape):
            frame = images[index].tobytes()
            frames[index] = self._recent.setdefault(frame, earlier.get(frame, frame))
        self._frames[rows] = frames

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        arrays = [np.asarray(each) if each is self else each for each in inputs]
        return getattr(ufunc, method)(*arrays, **keywords)

    def __getattr__(self, name: str) -> Any:
        """Whatever else an array has comes from a copy of all rows."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def select(self, rows: Any) -> "FrameColumn":
        """Return some rows, which share their frames with this column."""
        frames = self._frames[rows]
        selected = FrameColumn((len(frames), *self.shape[1:]), self.dtype)
        selected._frames = frames
        return selected

    def to_state(self) -> State:
        """Return each distinct frame once, and the numbers `[rows, channels]` of each row's."""
        numbers: dict[bytes, int] = {}
        frames = self._frames.ravel().tolist()
        index = np.array([numbers.setdefault(frame, len(numbers)) for frame in frames], np.int64)
        distinct = np.frombuffer(bytearray().join(numbers), self.dtype)
        return {
            "frames": distinct.reshape(len(numbers), *self.shape[2:]),
            "index": index.reshape(self.shape[:2]),
        }

    @classmethod
    def from_state(cls, state: State) -> "FrameColumn":
        """Undo `to_state`."""
        distinct = state["frames"]
        column = cls((*state["index"].shape, *distinct.shape[1:]), distinct.dtype)
        frames = np.empty(len(distinct), object)
        frames[:] = [frame.tobytes() for frame in distinct]
        column._frames = frames[state["index"]]
        return column
