"""Environments behind one batched interface.

Start with `protocol`, which defines `Env` and the `Step` that it returns. `curriculum` moves the
environment parameters through their lessons, and `notices` has the log. Each subpackage imports
only from those listed after it:

- `simulators` finds the rules that a trained agent can search with.
- `envpool` is an adapter that builds on Gymnasium's.
- `batched`, `game`, `gymnasium`, `pettingzoo` and `openspiel` are the other adapters. They do not
  import each other. Every adapter loads, with its library, on first use.
- `workers` steps an adapter's copies in other processes.
- `base` holds what the adapters share, and says how to add one.
- `spaces` translates between an env's own values and batched arrays.
"""

from sparring.envs.curriculum import EnvironmentParameterManager
from sparring.envs.protocol import (
    DECIDING,
    TERMINATED,
    TRUNCATED,
    Agents,
    Env,
    EnvContext,
    Result,
    Step,
)
from sparring.envs.spaces.codec import codec_for
from sparring.specs import Actions, ActionSpec, BehaviorSpec, ObservationSpec

__all__ = [
    "DECIDING",
    "TERMINATED",
    "TRUNCATED",
    "ActionSpec",
    "Actions",
    "Agents",
    "BehaviorSpec",
    "Env",
    "EnvContext",
    "EnvironmentParameterManager",
    "ObservationSpec",
    "Result",
    "Step",
    "codec_for",
]
