"""A sudoku network that learns from its own unfinished work.

Names are imported on first use, since every `sparring` command loads this package and should not pay for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparring_sudoku.buffer import RefinementBuffer as RefinementBuffer
    from sparring_sudoku.data import Puzzles as Puzzles
    from sparring_sudoku.exact import generate as generate
    from sparring_sudoku.grids import decode as decode
    from sparring_sudoku.grids import encode as encode
    from sparring_sudoku.reading import read_puzzles as read_puzzles

_HOMES = {
    "Puzzles": "data",
    "RefinementBuffer": "buffer",
    "decode": "grids",
    "encode": "grids",
    "generate": "exact",
    "read_puzzles": "reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
