"""From a config to a finished run, and from a stored run back to an agent.

Start reading at `loop.py`, which is one round of training. `launch.py` is what comes before and
after the loop, `session.py` holds the run's live parts, and `factory.py` builds its trainers.
`arguments.py`, `given_env.py`, `named_env.py` and `callbacks.py` take what is passed to `train`.
`ending.py` saves the run whatever ends it. `replicas.py` and `distributed.py` are the two sides of
a run under `torchrun`. `trained/` opens and scores what a run has stored, and `watching/` says when
a run is not learning. `starter/` writes a config that suits an env.
"""

from sparring.running.callbacks import TrainingEvent
from sparring.running.factory import TrainerFactory
from sparring.running.interrupts import Interrupted
from sparring.running.launch import run_training, train
from sparring.running.run import Run
from sparring.running.starter.compose import starter_config
from sparring.running.trained.agent_loading import load_agent
from sparring.running.trained.evaluation import evaluate, evaluate_run
from sparring.running.trained.loading import load_trainer
from sparring.running.trained.scores import Evaluation, ScoredEpisode

__all__ = [
    "Evaluation",
    "Interrupted",
    "Run",
    "ScoredEpisode",
    "TrainerFactory",
    "TrainingEvent",
    "evaluate",
    "evaluate_run",
    "load_agent",
    "load_trainer",
    "run_training",
    "starter_config",
    "train",
]
