"""Options that several commands share."""

import argparse


def add_set_option(parser: argparse.ArgumentParser) -> None:
    """Add `--set KEY=VALUE`. The parsed `set` is a list that `load_config` takes as overrides."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="set any key, as in behaviors.NAME.max_steps=1e6; VALUE is YAML; may be repeated",
    )


def add_trust_option(parser: argparse.ArgumentParser) -> None:
    """Add `--trust-checkpoint`, for a command that builds the env which a checkpoint describes."""
    parser.add_argument(
        "--trust-checkpoint",
        action="store_true",
        help="let a checkpoint outside its run folder import and run the modules that it names",
    )
