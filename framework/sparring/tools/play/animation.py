"""Frames of a game, kept as a GIF."""

from pathlib import Path
from typing import Any

import numpy as np

from sparring.errors import EnvError
from sparring.importing import require
from sparring.storage import atomic_file

MAX_FRAMES = 600
MAX_SIDE = 480  # In pixels. With one byte for each, all frames stay within 140 MB.
MIN_FRAME_MS = 20  # Browsers slow a shorter frame down.
LAST_FRAME_MS = 1500  # The last frame of each game stays at least this long.

# For a game that renders as text, in pixels.
CELL_WIDTH = 16
CELL_HEIGHT = 30
FONT_SIZE = 22


class Animation:
    """Gathers frames in memory, and writes them as a GIF that loops."""

    def __init__(self, seconds_per_frame: float) -> None:
        self._pillow = require("PIL.Image", "--gif", "sparring[report]")
        self._frame_ms = max(MIN_FRAME_MS, round(1000 * seconds_per_frame))
        self._frames: list[Any] = []
        self._durations: list[int] = []

    @property
    def full(self) -> bool:
        """Whether no further frame should be added."""
        return len(self._frames) >= MAX_FRAMES

    def add(self, rendered: Any, ends_game: bool) -> None:
        """Add what an env's `render` returned: text, or a picture `[height, width, 3 or 4]`."""
        image = self._to_image(rendered)
        image.thumbnail((MAX_SIDE, MAX_SIDE), self._pillow.Resampling.BOX)
        self._frames.append(self._with_palette(image))
        duration = max(LAST_FRAME_MS, self._frame_ms) if ends_game else self._frame_ms
        self._durations.append(duration)

    def save(self, path: Path) -> None:
        """Write the GIF. Smaller frames are padded to the size of the largest."""
        width = max(frame.width for frame in self._frames)
        height = max(frame.height for frame in self._frames)
        first, *rest = [self._padded(frame, (width, height)) for frame in self._frames]
        with atomic_file(path) as file:
            first.save(
                file, "GIF", save_all=True, append_images=rest, duration=self._durations, loop=0
            )

    def _to_image(self, rendered: Any) -> Any:
        if isinstance(rendered, str):
            return self._draw_text(rendered)
        if isinstance(rendered, np.ndarray) and rendered.ndim == 3 and rendered.shape[2] in (3, 4):
            return self._pillow.fromarray(rendered[..., :3].astype(np.uint8))
        raise EnvError(
            f"The environment's render() gave {type(rendered).__name__}, not an RGB picture."
        )

    def _with_palette(self, image: Any) -> Any:
        return image.quantize(method=self._pillow.Quantize.FASTOCTREE)

    def _padded(self, frame: Any, size: tuple[int, int]) -> Any:
        if frame.size == size:
            return frame
        canvas = self._pillow.new("RGB", size, "white")
        canvas.paste(frame)
        return self._with_palette(canvas)

    def _draw_text(self, text: str) -> Any:
        """Draw each character in a cell of its own, since Pillow's font is not of fixed width."""
        from PIL import ImageDraw, ImageFont

        # The margin is one cell to the left and right, and half a cell above and below.
        lines = text.splitlines() or [""]
        columns = max(len(line) for line in lines)
        size = (CELL_WIDTH * (columns + 2), CELL_HEIGHT * (len(lines) + 1))
        image = self._pillow.new("RGB", size, "white")

        canvas = ImageDraw.Draw(image)
        font = ImageFont.load_default(FONT_SIZE)
        for row, line in enumerate(lines):
            for column, character in enumerate(line):
                centre = (CELL_WIDTH * (column + 1.5), CELL_HEIGHT * (row + 1))
                canvas.text(centre, character, "black", font, anchor="mm")
        return image
