"""What a trainer or a reward signal is built from."""

from collections.abc import Callable
from pathlib import Path

import attrs
import torch

from sparring.config import TrainerSettings
from sparring.envs import Env
from sparring.registry import Registry
from sparring.specs import BehaviorSpec
from sparring.training.ranks import ALONE, Ranks


@attrs.frozen(kw_only=True)
class TrainerContext:
    """The one argument of a trainer's constructor. A `TrainerFactory` fills it in.

    Attributes:
        name: The trainer's name, which labels its checkpoints, its statistics and its rollouts.
        behavior: The behavior that it learns. This equals `name`, unless several trainers learn
            one behavior, as in a league with exploiters.
        settings: The behavior's entry in the config. The keys of the trainer's own type are in
            `settings.hyperparameters`.
        spec: What the behavior's agents see and do. None for a trainer without an environment.
        seed: This trainer's own seed, which is derived from the run's.
        device: Where the networks are to live.
        registry: The installed components, such as readers of demonstrations.
        folder: This trainer's own folder in the run. It may not exist yet.
        make_env: Takes a number of copies, and builds a further env like the run's with that many.
            Playing in it does not disturb training. The caller closes it.
        ranks: The processes that learn together under `torchrun`. By default, this one alone.
    """

    name: str
    behavior: str
    settings: TrainerSettings
    spec: BehaviorSpec | None
    seed: int
    device: torch.device
    registry: Registry
    folder: Path
    make_env: Callable[[int], Env]
    ranks: Ranks = ALONE
