"""Environments behind one batched interface. The adapters, and the libraries they need, load on first use."""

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
