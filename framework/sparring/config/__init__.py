"""A run's settings as frozen attrs classes, and the strict reader that builds them from YAML.

Start with `RunConfig`, which holds a whole config, and `load_config` in `loading`, which builds
one. Each section of the YAML has its class. `parsing` does the reading and checking, and `plain`
goes the other way, from settings back to YAML. Nothing here imports torch.
"""

from sparring.config.behavior import (
    CloningSettings,
    RewardSignalSettings,
    TrainerSettings,
    check_behavior_name,
)
from sparring.config.choice import Choice, choice_field
from sparring.config.files import missing_files, require_files
from sparring.config.loading import from_plain, load_config
from sparring.config.network import NetworkSettings
from sparring.config.offpolicy import OffPolicySettings
from sparring.config.parameters import CompletionCriteria, Lesson, Sampler
from sparring.config.plain import dump_config, to_plain
from sparring.config.run import RunConfig
from sparring.config.selfplay import SelfPlaySettings

# These are public. The other names above are for the core alone.
__all__ = [
    "Choice",
    "NetworkSettings",
    "OffPolicySettings",
    "RewardSignalSettings",
    "RunConfig",
    "Sampler",
    "TrainerSettings",
    "choice_field",
    "load_config",
]
