"""The flags of `sparring train` that each set one key, named as `mlagents-learn` names them."""

import argparse

import attrs


@attrs.frozen
class Flag:
    """A flag that sets one key of the config. The config's reader checks its value.

    Attributes:
        name: The flag as it is typed.
        key: The dotted key that it sets. The parsed arguments hold its value under this name, or
            None if the flag was not given.
        help: Its line in `--help`.
        metavar: What `--help` calls its value. None makes it a switch, which sets its key to true.
    """

    name: str
    key: str
    help: str
    metavar: str | None = None

    def add_to(self, group: argparse._ActionsContainer) -> None:
        """Add this flag to a parser, or to one of its groups."""
        if self.metavar:
            group.add_argument(self.name, dest=self.key, metavar=self.metavar, help=self.help)
        else:
            group.add_argument(
                self.name, dest=self.key, action="store_const", const=True, help=self.help
            )


RUN_FLAGS = (
    Flag(
        "--run-id",
        key="checkpoint_settings.run_id",
        metavar="NAME",
        help="the run's folder in the results folder (default: ppo)",
    ),
    Flag(
        "--results-dir",
        key="checkpoint_settings.results_dir",
        metavar="DIR",
        help="where runs are kept (default: results)",
    ),
    Flag(
        "--seed",
        key="env_settings.seed",
        metavar="N",
        help="the same seed gives the same weights (default: drawn at random)",
    ),
    Flag(
        "--resume",
        key="checkpoint_settings.resume",
        help="continue the run from its last checkpoint",
    ),
    Flag(
        "--force",
        key="checkpoint_settings.force",
        help="replace the run if it exists",
    ),
    Flag(
        "--initialize-from",
        key="checkpoint_settings.initialize_from",
        metavar="RUN_ID",
        help="start from another run's weights",
    ),
    Flag(
        "--initialize-partial",
        key="checkpoint_settings.initialize_partial",
        help="take the weights that fit, list the rest",
    ),
    Flag(
        "--inference",
        key="checkpoint_settings.inference",
        help="play without learning",
    ),
    Flag(
        "--torch-device",
        key="torch_settings.device",
        metavar="DEVICE",
        help="cpu, cuda, cuda:1, ... (default: cuda if available)",
    ),
    # These two are accepted for the sake of old scripts, and have no effect.
    Flag(
        "--load",
        key="checkpoint_settings.load_model",
        help=argparse.SUPPRESS,
    ),
    Flag(
        "--train",
        key="checkpoint_settings.train_model",
        help=argparse.SUPPRESS,
    ),
)

UNITY_FLAGS = (
    Flag(
        "--env",
        key="env_settings.env_path",
        metavar="PATH",
        help="the player to launch (default: wait for the Editor)",
    ),
    Flag(
        "--base-port",
        key="env_settings.base_port",
        metavar="PORT",
        help="player i uses this port plus i (default: 5005)",
    ),
    Flag(
        "--num-envs",
        key="env_settings.num_envs",
        metavar="N",
        help="players to launch (default: 1)",
    ),
    Flag(
        "--num-areas",
        key="env_settings.num_areas",
        metavar="N",
        help="training areas in each player (default: 1)",
    ),
    Flag(
        "--timeout-wait",
        key="env_settings.timeout_wait",
        metavar="SECONDS",
        help="how long to wait for Unity (default: 60)",
    ),
    Flag(
        "--max-lifetime-restarts",
        key="env_settings.max_lifetime_restarts",
        metavar="N",
        help="restarts of one player (default: 10)",
    ),
    Flag(
        "--restarts-rate-limit-n",
        key="env_settings.restarts_rate_limit_n",
        metavar="N",
        help="restarts in one period (default: 1)",
    ),
    Flag(
        "--restarts-rate-limit-period-s",
        key="env_settings.restarts_rate_limit_period_s",
        metavar="SECONDS",
        help="(default: 60)",
    ),
    Flag(
        "--width",
        key="engine_settings.width",
        metavar="PIXELS",
        help="of the player's window (default: 84)",
    ),
    Flag(
        "--height",
        key="engine_settings.height",
        metavar="PIXELS",
        help="of the player's window (default: 84)",
    ),
    Flag(
        "--quality-level",
        key="engine_settings.quality_level",
        metavar="N",
        help="Unity's quality level (default: 5)",
    ),
    Flag(
        "--time-scale",
        key="engine_settings.time_scale",
        metavar="FACTOR",
        help="Unity's time scale (default: 20)",
    ),
    Flag(
        "--target-frame-rate",
        key="engine_settings.target_frame_rate",
        metavar="N",
        help="Unity's target frame rate (default: -1)",
    ),
    Flag(
        "--capture-frame-rate",
        key="engine_settings.capture_frame_rate",
        metavar="N",
        help="Unity's capture frame rate (default: 60)",
    ),
    Flag(
        "--no-graphics",
        key="engine_settings.no_graphics",
        help="launch every player without graphics",
    ),
    Flag(
        "--no-graphics-monitor",
        key="engine_settings.no_graphics_monitor",
        help="likewise, except for the first player",
    ),
)
