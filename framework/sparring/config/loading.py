"""From a file or plain data to checked settings.

YAML and cattrs are imported on use: every plugin's entry module imports this package, so `--help` pays for it.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sparring.config.parsing.nodes import Node, from_data
from sparring.config.run import CheckpointSettings, RunConfig
from sparring.discovery import discover
from sparring.errors import TrainerConfigError
from sparring.registry import Registry

if TYPE_CHECKING:
    from sparring.config.parsing.overrides import Overrides

T = TypeVar("T")
MAX_PROBLEMS = 20


def load_config(
    source: str | Path | Mapping[str, Any] | None,
    registry: Registry | None = None,
    overrides: "Overrides" = (),
) -> RunConfig:
    """Read and check a config, and fill in every default.

    This imports no torch and starts no environment. It does not check that the files which the
    config names exist. A key that has no effect is logged as a warning to the logger `sparring`.

    Example:
        ```python
        config = sparring.load_config(
            {"environment": {"type": "gymnasium", "id": "CartPole-v1"}, "behaviors": {"pole": {}}},
            overrides={"behaviors.pole.max_steps": 10_000},
        )
        assert config.behaviors["pole"].max_steps == 10_000
        ```

    Args:
        source: The path of a YAML file, a mapping in the same layout, or None for the defaults.
        registry: The components that the config may name. By default, the built-in ones and
            those of the installed plugins.
        overrides: Changes to lay over the source: a mapping of dotted keys to values, or a
            sequence of such mappings and of `KEY=VALUE` texts as `--set` takes them. Later ones
            win.

    Returns:
        The settings of a whole run. If the config lists no behavior, its `default_settings` serve
        every behavior of the environment.

    Raises:
        TrainerConfigError: The file cannot be read, or the config is not valid. The message lists
            the problems, each with its file, line and key.
    """
    if registry is None:
        registry = discover()
    root = read_tree(source, overrides)
    if root.get("default_settings").value is None and (
        source is None or not root.get("behaviors").value
    ):
        if (
            root.folder
            and root.get("environment").value is None
            and set(root.value) <= set(RunConfig.__annotations__)
        ):
            raise TrainerConfigError(
                root.say("there is nothing to train. Add `behaviors` or `environment`.")
            )
        root = root.holding(
            root.value | {"default_settings": root.get("default_settings").holding({})}
        )
    config, warnings = structure(root, RunConfig, registry)
    for warning in warnings:
        logging.getLogger("sparring").warning("%s", warning)
    return config


def resumed_run(
    source: str | Path | Mapping[str, Any] | None, registry: Registry, overrides: "Overrides"
) -> Path | None:
    """The folder of the run that a config asks to resume, if it does. Its other sections may be at fault."""
    try:
        options = structure(
            read_tree(source, overrides).get("checkpoint_settings"), CheckpointSettings, registry
        )[0]
    except TrainerConfigError:
        return None
    return options.results_dir / options.run_id if options.resume else None


def read_tree(source: str | Path | Mapping[str, Any] | None, overrides: "Overrides") -> Node:
    from sparring.config.parsing.overrides import apply_overrides
    from sparring.config.parsing.reader import read_file

    root = (
        read_file(Path(source))
        if isinstance(source, str | Path)
        else from_data(source or {}, "config")
    )
    check_layout(root)
    return apply_overrides(root, overrides)


def from_plain(data: Any, cls: type[T], registry: Registry, source: str) -> T:
    """Rebuild settings from what `to_plain` gave. Errors name `source`; notices were given when it was first read."""
    return structure(from_data(data, source), cls, registry)[0]


def check_layout(root: Node) -> None:
    if root.value is None:
        raise TrainerConfigError(
            root.say("this config is empty. `sparring init TYPE:ID` prints one to start from.")
        )
    if not isinstance(root.value, dict):
        raise TrainerConfigError(
            root.say(f"expected sections such as `behaviors:`, not {root.describe()}.")
        )
    for name, section in root.value.items():
        if name not in RunConfig.__annotations__ and section.get("trainer").value is not None:
            advice = "Convert it with `python -m mlagents.trainers.upgrade_config OLD NEW`."
            raise TrainerConfigError(
                section.say(f"this is ML-Agents' old format, without `behaviors:`. {advice}")
            )


def structure(root: Node, cls: type[T], registry: Registry) -> tuple[T, list[str]]:
    from sparring.config.parsing.sections import ConfigStructurer
    from sparring.config.parsing.structure import Refused

    structurer = ConfigStructurer(registry)
    try:
        settings = structurer.build(root, cls)
    except Refused as refusal:
        if not structurer.problems:
            raise AssertionError("A value was refused without a reason.") from refusal
    # What `default_settings` says is read again for each behavior, hence the repeats.
    problems, warnings = (
        list(dict.fromkeys(lines)) for lines in (structurer.problems, structurer.warnings)
    )
    if not problems:
        return settings, warnings
    lines = sorted(
        problems + [warning for warning in warnings if "unknown key" in warning], key=line_number
    )
    if len(lines) > MAX_PROBLEMS:
        lines = [*sorted(problems, key=line_number)[:MAX_PROBLEMS], "Mend these to see the rest."]
    raise TrainerConfigError("\n".join(lines))


def line_number(message: str) -> int:
    digits = message.partition(": ")[0].rpartition(":")[2]
    return int(digits) if digits.isdecimal() else 0
