"""`sparring init`: look at an environment, and print a config to start from."""

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING, Any

import attrs

from sparring.config import Choice, RunConfig, check_behavior_name, load_config, to_plain
from sparring.config.plain import dump_yaml
from sparring.errors import TrainerConfigError
from sparring.hooks import Subparsers

if TYPE_CHECKING:
    from sparring.envs import Step
    from sparring.specs import BehaviorSpec

HEADER = "# Train with `sparring train FILE`. `sparring validate FILE --json` shows every key."

# In pixels. The `simple` encoder takes nothing smaller, and such an image is more likely a board.
SMALLEST_PICTURE = 20


@attrs.frozen
class EnvTraits:
    """What a first look at an environment shows.

    Attributes:
        specs: What each behavior sees and does.
        has_rivals: Whether there are several teams, which calls for self-play.
        needs_normalizing: Whether the first observations hold more than flags.
    """

    specs: dict[str, "BehaviorSpec"]
    has_rivals: bool
    needs_normalizing: bool


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "init",
        help="print a starter config for an environment",
        description="Print a starter config for an environment.",
        epilog="example: sparring init gymnasium:CartPole-v1 > cartpole.yaml",
    )
    parser.add_argument(
        "environment",
        metavar="TYPE:ID",
        help="such as gymnasium:CartPole-v1 or openspiel:tic_tac_toe",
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
    section = ("init", {"environment": _requested_environment(arguments)})
    defaults = load_config(None, arguments.registry, [section])
    config = load_config(None, arguments.registry, [section, *arguments.set])
    assert config.environment and defaults.environment
    traits = _inspect(config)

    lines = [HEADER, "environment:"]
    lines += _indent(_environment_lines(config.environment, defaults.environment, traits))
    lines.append("behaviors:")
    for behavior, spec in traits.specs.items():
        check_behavior_name(behavior)
        key = dump_yaml(behavior).splitlines()[0]  # In quotes, if it needs them.
        entry = [f"{key}:  # {_describe(spec)}", *_indent(_behavior_lines(spec, traits))]
        lines += _indent(entry)
    print("\n".join(lines))


def _requested_environment(arguments: argparse.Namespace) -> dict[str, str]:
    """Check the arguments, and return the `environment` section that TYPE:ID stands for."""
    env_type, _, env_id = arguments.environment.partition(":")
    if not env_id:
        types = ", ".join(arguments.registry.names("environment"))
        raise TrainerConfigError(
            f"expected TYPE:ID, as in gymnasium:CartPole-v1, not {env_type!r}. Types: {types}."
        )
    for assignment in arguments.set:
        if not assignment.startswith("environment."):
            raise TrainerConfigError(
                f"--set {assignment}: init takes only keys under `environment`. "
                "Edit the rest later."
            )
    return {"type": env_type, "id": env_id}


def _inspect(config: RunConfig) -> EnvTraits:
    """Build the config's environment, and look at its first step."""
    from sparring.envs import EnvContext

    assert config.environment
    # What an env prints, such as pygame's greeting, must stay out of the config.
    with contextlib.redirect_stdout(sys.stderr):
        env = config.environment.build(EnvContext(config=config, copies=2))
        with contextlib.closing(env):
            first_step = env.reset(0)
            specs = dict(env.specs)
            teams = {team for _, team in env.sides}

    return EnvTraits(
        specs,
        has_rivals=len(teams) > 1,
        needs_normalizing=_needs_normalizing(specs, first_step),
    )


def _needs_normalizing(specs: dict[str, "BehaviorSpec"], first_step: "Step") -> bool:
    """Vectors of flags and one-hot codes are best left alone. Anything else may have any scale."""
    for behavior, agents in first_step.deciding.items():
        for part, values in zip(specs[behavior].observations, agents.obs, strict=True):
            if part.kind != "vector":
                continue
            seen = set((values * part.scale).ravel().tolist())
            if not seen <= {-1, 0, 1}:
                return True
    return False


def _environment_lines(environment: Choice, defaults: Choice, traits: EnvTraits) -> list[str]:
    """The type, the id, the number of copies, and the keys that `--set` changed."""
    values: dict[str, Any] = to_plain(environment)
    default_values = to_plain(defaults)
    written = {}
    for key, value in values.items():
        if key in ("type", "id") or value != default_values.get(key):
            written[key] = value

    lines = dump_yaml(written).splitlines()
    if "copies" in values and "copies" not in written:
        copies = 64 if traits.has_rivals else 16
        lines.insert(2, f"copies: {copies}  # Played side by side.")  # After the type and the id.
    return lines


def _behavior_lines(spec: "BehaviorSpec", traits: EnvTraits) -> list[str]:
    max_steps = _max_steps(spec, traits)
    lines = [
        "trainer_type: ppo",
        f"max_steps: {max_steps}  # Decisions, summed over all agents. A harder task needs more.",
        f"summary_freq: {max_steps // 25}",
        "hyperparameters:",
        *_indent(_hyperparameter_lines(spec, traits)),
        "network_settings:",
        *_indent(_network_lines(spec, traits)),
        "reward_signals:",
        "  extrinsic:",
        "    gamma: 0.99  # Nearer to 1 looks further ahead.",
    ]
    if traits.has_rivals:
        lines.append("self_play:  # Teams oppose each other, so each learns against snapshots.")
        lines.append("  save_steps: 20000")
        if len(traits.specs) > 1:
            lines.append("  team_change: 20000  # Steps until the other side learns.")
    return lines


def _max_steps(spec: "BehaviorSpec", traits: EnvTraits) -> int:
    if _sees_pictures(spec):
        return 1_000_000
    if traits.has_rivals:
        return 500_000
    if spec.actions.continuous:
        return 300_000
    return 150_000


def _hyperparameter_lines(spec: "BehaviorSpec", traits: EnvTraits) -> list[str]:
    sees_pictures = _sees_pictures(spec)
    is_continuous = bool(spec.actions.continuous)

    batch_size = 512 if traits.has_rivals else 256
    buffer_size = 4096 if traits.has_rivals else 2048
    epochs = 10 if is_continuous and not traits.has_rivals and not sees_pictures else 4
    learning_rate = "3.0e-4" if sees_pictures else "1.0e-3"
    beta = 0.05 if traits.has_rivals and not is_continuous else 0.005
    return [
        f"batch_size: {batch_size}",
        f"buffer_size: {buffer_size}  # Steps gathered for each update.",
        f"num_epoch: {epochs}",
        f"learning_rate: {learning_rate}",
        f"beta: {beta}  # Higher explores for longer.",
    ]


def _network_lines(spec: "BehaviorSpec", traits: EnvTraits) -> list[str]:
    kinds = {part.kind for part in spec.observations}
    sees_pictures = _sees_pictures(spec)
    sees_boards = "image" in kinds and not sees_pictures

    if sees_pictures:
        hidden_units = 256
    elif sees_boards or traits.has_rivals:
        hidden_units = 128
    else:
        hidden_units = 64

    lines = [f"hidden_units: {hidden_units}", "num_layers: 2"]
    if traits.needs_normalizing and "vector" in kinds:
        lines.append("normalize: true  # The observations are measurements, each on its own scale.")
    if sees_pictures:
        lines.append("vis_encode_type: simple")
    if sees_boards:
        remark = "`board` adds convolutions, which take longer on a CPU."
        lines.append(f"vis_encode_type: fully_connected  # {remark}")
    return lines


def _sees_pictures(spec: "BehaviorSpec") -> bool:
    """Whether a behavior sees images, and all of them are too large to be boards."""
    shortest_sides = [min(part.shape[1:]) for part in spec.observations if part.kind == "image"]
    return bool(shortest_sides) and min(shortest_sides) >= SMALLEST_PICTURE


def _describe(spec: "BehaviorSpec") -> str:
    observations = [f"{part.kind} {list(part.shape)}" for part in spec.observations]
    actions = []
    if spec.actions.continuous:
        actions.append(f"{spec.actions.continuous} continuous")
    if spec.actions.branches:
        actions.append(f"discrete {list(spec.actions.branches)}")
    return f"Observations: {', '.join(observations)}. Actions: {', '.join(actions)}."


def _indent(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
