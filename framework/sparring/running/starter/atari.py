"""The one kind of env that a starter knows by its name.

Atari's raw frames flicker and hide all motion, and random play does not show how to mend that. So
its games get the preprocessing and the settings that published results use (Schulman et al., 2017).
"""

import re

from sparring.config import Choice
from sparring.config.settings.choice import built_in_type
from sparring.envs.envpool.lookup import is_atari
from sparring.running.starter.notes import Noted, Section

# Such as `ALE/Pong-v5`, or with Gymnasium's prefix for a module, `ale_py:PongNoFrameskip-v4`.
ATARI_ID = re.compile(r"ALE/|ale_py:")
COPIES = 8
MAX_STEPS = 10_000_000


def is_raw_atari(environment: Choice) -> bool:
    """Whether this is an Atari game whose pixels the user has not dealt with."""
    settings = environment.settings
    if environment.type != "gymnasium" or not ATARI_ID.match(settings.id):
        return False
    has_own_frames = settings.wrappers or settings.vectorized or "frameskip" in settings.args
    return not has_own_frames and settings.args.get("obs_type") != "ram"


def is_pooled_atari(environment: Choice) -> bool:
    """Whether this is one of EnvPool's Atari games, which come with the usual preprocessing."""
    return built_in_type(environment) == "envpool" and is_atari(environment.settings.id)


def preprocessing() -> dict[str, object]:
    """The overrides that turn raw frames into the usual stack of four small grey ones."""
    frame_stack = {"id": "FrameStackObservation", "args": {"stack_size": 4}}
    return {
        "environment.args.frameskip": 1,  # The wrapper skips frames, and pools the last two.
        "environment.wrappers": ["AtariPreprocessing", frame_stack],
    }


def hyperparameters() -> Section:
    """PPO's."""
    return {
        "batch_size": 256,
        "buffer_size": 1024,
        "num_epoch": 4,
        "learning_rate": 2.5e-4,
        "epsilon": 0.1,
        "beta": 0.01,
        "beta_schedule": "constant",
        "max_grad_norm": 0.5,
        "shared_critic": Noted(True, "The convolutions are most of the work, so they run once."),
    }


def network() -> Section:
    """The network of Mnih et al. (2015), whose dense layer is part of the encoder."""
    return {
        "vis_encode_type": "nature_cnn",
        "hidden_units": 512,
        "num_layers": 0,
        "activation": "relu",
        "initialization": "orthogonal",
    }
