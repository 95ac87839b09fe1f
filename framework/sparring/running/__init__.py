"""From a config to a finished run, and from a stored run back to an agent."""

from sparring.running.agent import load_agent
from sparring.running.evaluation import evaluate_run
from sparring.running.factory import TrainerFactory, load_trainer
from sparring.running.loop import Interrupted, Run, run_training, train

__all__ = [
    "Interrupted",
    "Run",
    "TrainerFactory",
    "evaluate_run",
    "load_agent",
    "load_trainer",
    "run_training",
    "train",
]
