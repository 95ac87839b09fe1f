"""A sudoku network that learns from its own unfinished work, as a plugin of Sparring.

Start reading at `plugin.py`, which registers the trainer and the commands, and go on to `update`
in `trainer.py`. The trainer draws grids from `buffer.py`, scores them with `network.py`, and
advances them as `solving.py` would. The puzzles come from `data.py`, which generates them or reads
them from a file. `grids.py` defines the two forms of a grid that all these modules share.

The public names are imported on first use. Every `sparring` command loads this package, and should
not have to wait for torch.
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

_MODULE_OF_NAME = {
    "Puzzles": "sparring_sudoku.data",
    "RefinementBuffer": "sparring_sudoku.buffer",
    "decode": "sparring_sudoku.grids",
    "encode": "sparring_sudoku.grids",
    "generate": "sparring_sudoku.exact",
    "read_puzzles": "sparring_sudoku.reading",
}
__all__ = list(_MODULE_OF_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(_MODULE_OF_NAME[name])
    return getattr(module, name)
