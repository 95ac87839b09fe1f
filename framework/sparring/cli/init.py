"""`sparring init`: look at an environment, and print a config to start from."""

import argparse

from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "init",
        help="print a starter config for an environment",
        description="Play an environment at random, and print a config that suits it.",
        epilog="example: sparring init gymnasium:CartPole-v1 > cartpole.yaml",
    )
    parser.add_argument(
        "environment",
        metavar="TYPE:ID",
        help="such as gymnasium:CartPole-v1, openspiel:tic_tac_toe or game:module:Class; "
        "for a batched game, module:Class is enough",
    )
    parser.add_argument(
        "--trainer",
        metavar="TYPE",
        help="the algorithm, such as ppo or sac (default: one that suits the environment)",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="set a key of the environment, as in environment.args.size=8; may be repeated",
    )
    parser.set_defaults(handler=init)


def init(arguments: argparse.Namespace) -> None:
    from sparring.running.starter.compose import require_environment_key, write_starter

    for assignment in arguments.set:
        require_environment_key(assignment, f"--set {assignment}")
    text = write_starter(
        arguments.environment, arguments.trainer, arguments.set, arguments.registry
    )
    print(text, end="")
