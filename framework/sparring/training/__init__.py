"""What an algorithm is built from."""

from sparring.training.batch import Batch, for_all_rows, minibatches
from sparring.training.collection.actors import RandomActor
from sparring.training.collection.collector import Collector
from sparring.training.collection.context import CollectorContext
from sparring.training.collection.episodes import play
from sparring.training.collection.plan import Episodes, Game, Harvest, Matchup, Plan
from sparring.training.dataset import ShuffledRows, warm_up_then_decay
from sparring.training.imitation.cloning import Cloning
from sparring.training.losses import (
    averaged,
    clipped_policy_loss,
    move_toward,
    standardized,
    value_loss,
)
from sparring.training.offpolicy import OffPolicyTrainer
from sparring.training.onpolicy import OnPolicyTrainer
from sparring.training.optimizer import Optimizer, scheduled
from sparring.training.ranks import Ranks
from sparring.training.restore import restore_policy
from sparring.training.rewards.signals import RewardSignal, RewardSignals
from sparring.training.tape import Tape
from sparring.training.trainer import Metrics, OnlineTrainer, Trainer, TrainerContext

# Public. The other names above are for the core alone.
__all__ = [
    "Batch",
    "Cloning",
    "Collector",
    "CollectorContext",
    "Episodes",
    "Game",
    "Harvest",
    "Matchup",
    "Metrics",
    "OffPolicyTrainer",
    "OnPolicyTrainer",
    "OnlineTrainer",
    "Optimizer",
    "Plan",
    "RandomActor",
    "Ranks",
    "RewardSignal",
    "RewardSignals",
    "ShuffledRows",
    "Tape",
    "Trainer",
    "TrainerContext",
    "averaged",
    "clipped_policy_loss",
    "for_all_rows",
    "minibatches",
    "move_toward",
    "play",
    "scheduled",
    "standardized",
    "value_loss",
    "warm_up_then_decay",
]
