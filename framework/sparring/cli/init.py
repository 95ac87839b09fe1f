"""`sparring init`: look at an environment and print a config to start from."""

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING, Any

from sparring.config import RunConfig, check_behavior_name, load_config, to_plain
from sparring.config.plain import dump_yaml
from sparring.errors import TrainerConfigError
from sparring.hooks import Subparsers

if TYPE_CHECKING:
    from sparring.envs import Step
    from sparring.specs import BehaviorSpec

SMALLEST_PICTURE = (
    20  # The `simple` encoder takes nothing smaller; such an image is more likely a board.
)


def add_parser(commands: Subparsers) -> None:
    summary = "print a starter config for an environment"
    example = "example: sparring init gymnasium:CartPole-v1 > cartpole.yaml"
    parser = commands.add_parser(
        "init", help=summary, description=f"{summary.capitalize()}.", epilog=example
    )
    parser.add_argument(
        "environment",
        metavar="TYPE:ID",
        help="such as gymnasium:CartPole-v1 or openspiel:tic_tac_toe",
    )
    text = "set a key of the environment, as in environment.args.size=8; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)
    parser.set_defaults(handler=init)


def init(arguments: argparse.Namespace) -> None:
    from sparring.envs import EnvContext

    kind, _, name = arguments.environment.partition(":")
    if not name:
        types = ", ".join(arguments.registry.names("environment"))
        raise TrainerConfigError(
            f"expected TYPE:ID, as in gymnasium:CartPole-v1, not {kind!r}. Types: {types}."
        )
    if others := [text for text in arguments.set if not text.startswith("environment.")]:
        raise TrainerConfigError(
            f"--set {others[0]}: init takes only keys under `environment`. Edit the rest later."
        )
    chosen = ("init", {"environment": {"type": kind, "id": name}})
    plain = load_config(None, arguments.registry, [chosen])
    config = load_config(None, arguments.registry, [chosen, *arguments.set])
    assert config.environment
    # What an env prints, such as pygame's greeting, must stay out of the config.
    with (
        contextlib.redirect_stdout(sys.stderr),
        contextlib.closing(config.environment.build(EnvContext(config=config, copies=2))) as env,
    ):
        first = env.reset(0)
        specs = dict(env.specs)
        rivals = len({team for _, team in env.sides}) > 1
    lines = ["environment:", *indent(environment_lines(config, plain, rivals)), "behaviors:"]
    normalize = needs_normalizing(specs, first)
    for behavior, spec in specs.items():
        check_behavior_name(behavior)
        lines.append(f"  {dump_yaml(behavior).splitlines()[0]}:  # {describe(spec)}")
        lines += indent(
            indent(behavior_lines(spec, normalize, rivals, taking_turns=len(specs) > 1))
        )
    print(
        "\n".join(
            [
                "# Train with `sparring train FILE`. `sparring validate FILE --json` shows every key.",
                *lines,
            ]
        )
    )


def environment_lines(config: RunConfig, plain: RunConfig, rivals: bool) -> list[str]:
    keys: dict[str, Any] = to_plain(config.environment)
    usual = to_plain(plain.environment)
    written = {
        key: value
        for key, value in keys.items()
        if key in ("type", "id") or value != usual.get(key)
    }
    lines = dump_yaml(written).splitlines()
    if "copies" in keys and "copies" not in written:
        lines.insert(2, f"copies: {64 if rivals else 16}  # Played side by side.")
    return lines


def behavior_lines(
    spec: "BehaviorSpec", normalize: bool, rivals: bool, taking_turns: bool
) -> list[str]:
    sides = [min(part.shape[1:]) for part in spec.observations if part.kind == "image"]
    pixels = bool(sides) and min(sides) >= SMALLEST_PICTURE
    steps = (
        1_000_000
        if pixels
        else 500_000
        if rivals
        else 300_000
        if spec.actions.continuous
        else 150_000
    )
    lines = [
        "trainer_type: ppo",
        f"max_steps: {steps}  # Decisions, summed over all agents. A harder task needs more.",
        f"summary_freq: {steps // 25}",
        "hyperparameters:",
        f"  batch_size: {512 if rivals else 256}",
        f"  buffer_size: {4096 if rivals else 2048}  # Steps gathered for each update.",
        f"  num_epoch: {10 if spec.actions.continuous and not (rivals or pixels) else 4}",
        f"  learning_rate: {'3.0e-4' if pixels else '1.0e-3'}",
        f"  beta: {0.05 if rivals and not spec.actions.continuous else 0.005}  # Higher explores for longer.",
        "network_settings:",
        f"  hidden_units: {256 if pixels else 128 if rivals or sides else 64}",
        "  num_layers: 2",
    ]
    if normalize and any(part.kind == "vector" for part in spec.observations):
        lines.append(
            "  normalize: true  # The observations are measurements, each on its own scale."
        )
    if pixels:
        lines.append("  vis_encode_type: simple")
    elif sides:
        lines.append(
            "  vis_encode_type: fully_connected  # `board` adds convolutions, which take longer on a CPU."
        )
    lines += [
        "reward_signals:",
        "  extrinsic:",
        "    gamma: 0.99  # Nearer to 1 looks further ahead.",
    ]
    if rivals:
        lines += [
            "self_play:  # Teams oppose each other, so each learns against snapshots.",
            "  save_steps: 20000",
        ]
        lines += ["  team_change: 20000  # Steps until the other side learns."] * taking_turns
    return lines


def needs_normalizing(specs: dict[str, "BehaviorSpec"], first: "Step") -> bool:
    """Vectors of flags and one-hot codes are best left alone. Anything else may be on any scale."""
    return any(
        part.kind == "vector" and not set((values * part.scale).ravel().tolist()) <= {-1, 0, 1}
        for behavior, agents in first.deciding.items()
        for part, values in zip(specs[behavior].observations, agents.obs, strict=True)
    )


def describe(spec: "BehaviorSpec") -> str:
    sees = ", ".join(f"{part.kind} {list(part.shape)}" for part in spec.observations)
    does = [f"{spec.actions.continuous} continuous"] * bool(spec.actions.continuous)
    does += [f"discrete {list(spec.actions.branches)}"] * bool(spec.actions.branches)
    return f"Observations: {sees}. Actions: {', '.join(does)}."


def indent(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
