"""What an algorithm is built from: trainers' base classes, batches, losses and the optimizer.

Start reading at `trainer.py`, which is the contract between an algorithm and the training loop.
`onpolicy.py`, `offpolicy.py` and `offline.py` add what each family of algorithms has in common.

The trainers build on three subpackages, none of which imports a trainer. `collection` plays the
env and records experience, `rewards` holds the reward signals, and `imitation` learns from
demonstrations.
"""

from sparring.training.batch import Batch
from sparring.training.collection.actors import RandomActor
from sparring.training.collection.collector import Collector
from sparring.training.collection.context import CollectorContext
from sparring.training.collection.evaluation import play
from sparring.training.collection.plan import Episodes, Game, Harvest, Matchup, Plan
from sparring.training.context import TrainerContext
from sparring.training.dataset import ShuffledRows, warm_up_then_decay
from sparring.training.imitation.cloning import Cloning
from sparring.training.losses import (
    averaged,
    clipped_policy_loss,
    explained_variance,
    move_toward,
    standardized,
    value_loss,
)
from sparring.training.offline import OfflineTrainer
from sparring.training.offpolicy import OffPolicyTrainer
from sparring.training.onpolicy import OnPolicyTrainer
from sparring.training.optimizer import Optimizer, scheduled
from sparring.training.passes import for_all_rows, minibatches
from sparring.training.ranks import Ranks
from sparring.training.restore import restore_policy
from sparring.training.rewards.signals import RewardSignal, RewardSignals
from sparring.training.tape import Tape
from sparring.training.trainer import Metrics, OnlineTrainer, Trainer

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
    "OfflineTrainer",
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
    "explained_variance",
    "for_all_rows",
    "minibatches",
    "move_toward",
    "play",
    "scheduled",
    "standardized",
    "value_loss",
    "warm_up_then_decay",
]
