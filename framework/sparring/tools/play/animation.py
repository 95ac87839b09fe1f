"""Frames of a game, kept as a GIF."""

from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs.base.construction import require
from sparring.errors import EnvError
from sparring.storage import atomic_file

MOST_FRAMES = 600
LONGEST_SIDE = 480  # Pixels. With one byte for each, all frames stay within 140 MB.
CELL = (16, 30)  # Pixels for each character, in a game that renders as text.
SHORTEST, REST = (
    20,
    1500,
)  # Milliseconds: browsers slow a shorter frame down; a game's last frame stays this long.


class Animation:
    def __init__(self, seconds_per_frame: float) -> None:
        self._images = require("PIL.Image", "--gif", "sparring[report]")
        self._duration = max(SHORTEST, round(1000 * seconds_per_frame))
        self._frames: list[Any] = []
        self._durations: list[int] = []

    @property
    def full(self) -> bool:
        return len(self._frames) >= MOST_FRAMES

    def add(self, rendered: Any, last: bool) -> None:
        if isinstance(rendered, str):
            image = self._typeset(rendered)
        elif (
            isinstance(rendered, np.ndarray) and rendered.ndim == 3 and rendered.shape[2] in (3, 4)
        ):
            image = self._images.fromarray(rendered[..., :3].astype(np.uint8))
        else:
            raise EnvError(
                f"The environment's render() gave {type(rendered).__name__}, not an RGB picture."
            )
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), self._images.Resampling.BOX)
        self._frames.append(image.quantize(method=self._images.Quantize.FASTOCTREE))
        self._durations.append(max(REST, self._duration) if last else self._duration)

    def save(self, path: Path) -> None:
        size = tuple(map(max, zip(*(frame.size for frame in self._frames), strict=True)))
        first, *rest = (
            frame if frame.size == size else self._padded(frame, size) for frame in self._frames
        )
        with atomic_file(path) as file:
            first.save(
                file, "GIF", save_all=True, append_images=rest, duration=self._durations, loop=0
            )

    def _padded(self, frame: Any, size: tuple[int, ...]) -> Any:
        canvas = self._images.new("RGB", size, "white")
        canvas.paste(frame)
        return canvas.quantize(method=self._images.Quantize.FASTOCTREE)

    def _typeset(self, text: str) -> Any:
        """One cell for each character, since Pillow's own font is not of fixed width."""
        from PIL import ImageDraw, ImageFont

        lines = text.splitlines() or [""]
        ((width, height)) = CELL
        image = self._images.new(
            "RGB", (width * (max(map(len, lines)) + 2), height * (len(lines) + 1)), "white"
        )
        pen = ImageDraw.Draw(image)
        font = ImageFont.load_default(22)
        for row, line in enumerate(lines):
            for column, character in enumerate(line):
                pen.text(
                    (width * (column + 1.5), height * (row + 1)),
                    character,
                    "black",
                    font,
                    anchor="mm",
                )
        return image
