"""For plugin authors: toy environments with known answers, and checks of a component's contract.

The toys are in `toys.py` and `goal_task.py` (Gymnasium), `games.py` (PettingZoo) and `sticks.py`
(a plain class). The checks are in `env_check.py`, `head_check.py` and `trainer_check.py`. Each
raises a `ContractError` that names the first contract which the component breaks.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sparring.testing.contracts import ContractError
from sparring.testing.env_check import check_env
from sparring.testing.games import Duel, Teams
from sparring.testing.goal_task import Target
from sparring.testing.sticks import Sticks
from sparring.testing.toys import (
    Branches,
    Continuous,
    Discrete,
    Entities,
    Goals,
    Hybrid,
    Memory,
    Vision,
)

if TYPE_CHECKING:
    from sparring.testing.head_check import check_head
    from sparring.testing.trainer_check import check_trainer

__all__ = [
    "Branches",
    "Continuous",
    "ContractError",
    "Discrete",
    "Duel",
    "Entities",
    "Goals",
    "Hybrid",
    "Memory",
    "Sticks",
    "Target",
    "Teams",
    "Vision",
    "check_env",
    "check_head",
    "check_trainer",
]

# These load on first use, so that building a toy does not import torch.
_LAZY_MODULES = {
    "check_head": "sparring.testing.head_check",
    "check_trainer": "sparring.testing.trainer_check",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'sparring.testing' has no attribute {name!r}")
    module = importlib.import_module(_LAZY_MODULES[name])
    return getattr(module, name)
