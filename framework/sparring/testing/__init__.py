"""For plugin authors: toy environments with known answers, and checks that name the contract a component breaks."""

import importlib
from typing import TYPE_CHECKING, Any

from sparring.testing.contracts import ContractError
from sparring.testing.env_check import check_env
from sparring.testing.games import Duel, Teams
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
    "Teams",
    "Vision",
    "check_env",
    "check_head",
    "check_trainer",
]


def __getattr__(name: str) -> Any:
    """These two checks load on first use, so that building a toy does not import torch."""
    if name not in ("check_head", "check_trainer"):
        raise AttributeError(f"module 'sparring.testing' has no attribute {name!r}")
    return getattr(
        importlib.import_module(f"sparring.testing.{name.removeprefix('check_')}_check"), name
    )
