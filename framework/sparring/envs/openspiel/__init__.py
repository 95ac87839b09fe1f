"""The adapter for OpenSpiel games, and `as_policy`, which hands a trained agent to OpenSpiel.

Start with `adapter`, which builds the env. `lookup` loads the game that `environment.id` names,
and `env` plays it. `tensors` works out what the players see. `simulator` lets a search play it.
"""

from sparring.envs.openspiel.policy import as_policy

__all__ = ["as_policy"]
