"""Sparring: a plugin-based reinforcement-learning trainer.

Names are imported on first use, so that a plugin's entry module and `sparring --help` do not pay for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparring.config import TrainerSettings as TrainerSettings
    from sparring.config import load_config as load_config
    from sparring.envs import EnvironmentParameterManager as EnvironmentParameterManager
    from sparring.errors import TrainerConfigError as TrainerConfigError
    from sparring.hooks import hookimpl as hookimpl
    from sparring.registry import Registry as Registry
    from sparring.running import TrainerFactory as TrainerFactory
    from sparring.running import load_agent as load_agent
    from sparring.running import load_trainer as load_trainer
    from sparring.running import train as train
    from sparring.selfplay import GhostController as GhostController
    from sparring.selfplay import GhostTrainer as GhostTrainer
    from sparring.storage import DemoEpisode as DemoEpisode
    from sparring.storage import average_checkpoints as average_checkpoints
    from sparring.storage import load_demonstration as load_demonstration
    from sparring.storage import save_demonstration as save_demonstration
    from sparring.training import OnlineTrainer as OnlineTrainer
    from sparring.training import Trainer as Trainer

_HOMES = {
    "DemoEpisode": "storage",
    "EnvironmentParameterManager": "envs",
    "GhostController": "selfplay",
    "GhostTrainer": "selfplay",
    "OnlineTrainer": "training",
    "Registry": "registry",
    "Trainer": "training",
    "TrainerConfigError": "errors",
    "TrainerFactory": "running",
    "TrainerSettings": "config",
    "average_checkpoints": "storage",
    "hookimpl": "hooks",
    "load_agent": "running",
    "load_config": "config",
    "load_demonstration": "storage",
    "load_trainer": "running",
    "save_demonstration": "storage",
    "train": "running",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparring' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sparring.{_HOMES[name]}"), name)
