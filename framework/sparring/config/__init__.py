"""A run's settings as frozen attrs classes, and the strict reader that builds them from YAML.

Start with `load_config` in `loading`, which returns a `RunConfig`.

- `settings` holds the classes, one for each section of the YAML.
- `parsing` reads YAML and checks it against those classes.
- `plain` goes the other way, from settings to plain data and YAML.
- `files` checks that the files which a config names exist.

Nothing here imports torch.
"""

from sparring.config.files import missing_files, require_files
from sparring.config.loading import from_plain, load_config
from sparring.config.plain import dump_config, to_plain
from sparring.config.settings.behavior import (
    CloningSettings,
    RewardSignalSettings,
    TrainerSettings,
    check_behavior_name,
)
from sparring.config.settings.choice import Choice, choice_field
from sparring.config.settings.network import NetworkSettings
from sparring.config.settings.offline import OfflineSettings
from sparring.config.settings.offpolicy import OffPolicySettings
from sparring.config.settings.parameters import CompletionCriteria, Lesson, Sampler
from sparring.config.settings.run import RunConfig
from sparring.config.settings.selfplay import SelfPlaySettings

# These are public. The other names above are for the core alone.
__all__ = [
    "Choice",
    "NetworkSettings",
    "OffPolicySettings",
    "OfflineSettings",
    "RewardSignalSettings",
    "RunConfig",
    "Sampler",
    "TrainerSettings",
    "choice_field",
    "load_config",
]
