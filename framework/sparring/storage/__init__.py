"""Everything that Sparring keeps on disk: checkpoints, run folders, demonstrations and exports.

Start with `container.py`, the file format that checkpoints, run states and demonstrations share.
`checkpoint.py` stores one trainer in it. `layout.py` says where things lie in a run folder and
finds them. `run.py` writes them, with `saves.py` and `clearing.py`. `demonstrations.py` stores
recorded play. `averaging/` takes the mean of checkpoints, and `export/` writes ONNX files.
"""

from sparring.storage.atomic import atomic_file
from sparring.storage.averaging.average import average_checkpoints
from sparring.storage.checkpoint import Checkpoint, load_weights, read_checkpoint, write_checkpoint
from sparring.storage.container import read_state, write_state
from sparring.storage.demo_episode import DemoEpisode
from sparring.storage.demonstrations import load_demonstration, save_demonstration
from sparring.storage.export.onnx_file import write_onnx
from sparring.storage.layout import find_checkpoint, read_run_state, run_of, trainer_names
from sparring.storage.run import RunFolder

# Public. The other names above are for the core alone.
__all__ = [
    "DemoEpisode",
    "average_checkpoints",
    "load_demonstration",
    "read_state",
    "save_demonstration",
    "write_onnx",
    "write_state",
]
