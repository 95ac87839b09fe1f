"""Sparring: a plugin-based reinforcement-learning trainer.

Start with `train`, which trains in an env or from a config. `evaluate` scores what it learned, and
`load_agent` plays it. A plugin starts with `hookimpl` and `Registry`.

Each name here is imported on first use, so that neither a plugin's entry module nor
`sparring --help` pays for importing torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparring.config import TrainerSettings, load_config
    from sparring.envs import EnvironmentParameterManager
    from sparring.errors import TrainerConfigError
    from sparring.hooks import hookimpl
    from sparring.registry import Registry
    from sparring.report.columns import load_metrics
    from sparring.running import (
        Evaluation,
        TrainerFactory,
        TrainingEvent,
        evaluate,
        load_agent,
        load_trainer,
        starter_config,
        train,
    )
    from sparring.selfplay import GhostController, GhostTrainer
    from sparring.storage import (
        DemoEpisode,
        average_checkpoints,
        load_demonstration,
        save_demonstration,
    )
    from sparring.training import OnlineTrainer, Trainer

__all__ = [
    "DemoEpisode",
    "EnvironmentParameterManager",
    "Evaluation",
    "GhostController",
    "GhostTrainer",
    "OnlineTrainer",
    "Registry",
    "Trainer",
    "TrainerConfigError",
    "TrainerFactory",
    "TrainerSettings",
    "TrainingEvent",
    "average_checkpoints",
    "evaluate",
    "hookimpl",
    "load_agent",
    "load_config",
    "load_demonstration",
    "load_metrics",
    "load_trainer",
    "save_demonstration",
    "starter_config",
    "train",
]

# The package or module of `sparring` that each name comes from.
_MODULES = {
    "DemoEpisode": "storage",
    "EnvironmentParameterManager": "envs",
    "Evaluation": "running",
    "GhostController": "selfplay",
    "GhostTrainer": "selfplay",
    "OnlineTrainer": "training",
    "Registry": "registry",
    "Trainer": "training",
    "TrainerConfigError": "errors",
    "TrainerFactory": "running",
    "TrainerSettings": "config",
    "TrainingEvent": "running",
    "average_checkpoints": "storage",
    "evaluate": "running",
    "hookimpl": "hooks",
    "load_agent": "running",
    "load_config": "config",
    "load_demonstration": "storage",
    "load_metrics": "report.columns",
    "load_trainer": "running",
    "save_demonstration": "storage",
    "starter_config": "running",
    "train": "running",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sparring' has no attribute {name!r}")
    module = importlib.import_module(f"sparring.{_MODULES[name]}")
    return getattr(module, name)
