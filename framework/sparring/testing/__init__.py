"""For plugin authors: toy environments with known answers, and checks that name the contract a component breaks."""

from sparring.testing.contracts import ContractError
from sparring.testing.env_check import check_env
from sparring.testing.games import Duel, Teams
from sparring.testing.toys import Branches, Continuous, Discrete, Entities, Goals, Hybrid, Memory, Vision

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
]
