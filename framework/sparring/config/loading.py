"""From a file or plain data to checked settings.

The modules that need PyYAML and cattrs are imported on first use. Every plugin's entry module
imports this package, so even `sparring --help` would otherwise pay for them.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import attrs

from sparring.config.parsing.nodes import Node, from_data
from sparring.config.settings.run import CheckpointSettings, RunConfig
from sparring.config.stored_place import place_run
from sparring.discovery import discover
from sparring.errors import TrainerConfigError
from sparring.registry import Registry

if TYPE_CHECKING:
    from sparring.config.parsing.overrides import Overrides

T = TypeVar("T")
Source: TypeAlias = str | Path | Mapping[str, Any] | None

SECTIONS = frozenset(RunConfig.__annotations__)
MAX_PROBLEMS = 20  # In one error message.


def load_config(
    source: str | Path | Mapping[str, Any] | None,
    registry: Registry | None = None,
    overrides: "Overrides" = (),
) -> RunConfig:
    """Read and check a config, and fill in every default.

    This starts no environment, and imports torch only for a component that is named as
    `module:Class`. It does not check that the files which the config names exist. A key that has no
    effect is logged as a warning to the logger `sparring`.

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
            In a mapping, a component's class may stand in the place of its name.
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
    root = _read_tree(source, overrides)

    lists_behaviors = source is not None and bool(root.get("behaviors").value)
    defaults = root.get("default_settings")
    if not lists_behaviors and defaults.value in (None, "None"):
        _require_something_to_train(root)
        root = root.with_child("default_settings", defaults.with_value({}))

    config, warnings = structure(root, RunConfig, registry)
    for warning in warnings:
        logging.getLogger("sparring").warning("%s", warning)
    if isinstance(source, str | Path):
        section = root.get("checkpoint_settings")
        placed = place_run(config.checkpoint_settings, section, Path(source))
        config = attrs.evolve(config, checkpoint_settings=placed)
    return config


def peek(source: Source, overrides: "Overrides", key: str, hint: Any, registry: Registry) -> Any:
    """Read one top-level key of a config that need not be valid yet.

    It is built as the type `hint`. With None, the names of its entries are listed.
    """
    node = _read_tree(source, overrides).get(key)
    if hint is None:
        return list(node.value) if isinstance(node.value, dict) else []
    if isinstance(node.value, str) and key == "environment":
        return {"type": str(node.value)}
    value, _ = structure(node, hint, registry)
    return value


def resumed_run(source: Source, registry: Registry, overrides: "Overrides") -> Path | None:
    """The folder of the run that a config asks to resume, or None.

    Only `checkpoint_settings` is checked, so this works on a config that `load_config` refuses.
    """
    try:
        section = _read_tree(source, overrides).get("checkpoint_settings")
        settings, _ = structure(section, CheckpointSettings, registry)
        if isinstance(source, str | Path):
            settings = place_run(settings, section, Path(source))
    except TrainerConfigError:
        return None
    return settings.results_dir / settings.run_id if settings.resume else None


def from_plain(
    data: Any, cls: type[T], registry: Registry, source: str, may_import: bool = False
) -> T:
    """Rebuild settings from what `to_plain` gave.

    Errors name `source`. Warnings are dropped, as they were given when the config was first read.
    Unless the data is trusted with `may_import`, no module that it names is imported.
    """
    settings, _ = structure(from_data(data, source), cls, registry, may_import)
    return settings


def structure(
    root: Node, cls: type[T], registry: Registry, may_import: bool = True
) -> tuple[T, list[str]]:
    """Build a settings class from a tree.

    Returns:
        The settings, and the warnings to give about them.

    Raises:
        TrainerConfigError: The tree does not fit the class. The message has a line for each fault.
    """
    from sparring.config.parsing.sections import ConfigStructurer
    from sparring.config.parsing.structure import Refused

    structurer = ConfigStructurer(registry, may_import)
    try:
        settings = structurer.build(root, cls)
    except Refused as refusal:
        if not structurer.problems:
            raise AssertionError("A value was refused without a reason.") from refusal

    # What `default_settings` says is read again for each behavior, so its messages repeat.
    problems = list(dict.fromkeys(structurer.problems))
    warnings = list(dict.fromkeys(structurer.warnings))
    if problems:
        raise TrainerConfigError(_error_message(problems, warnings))
    return settings, warnings


def _read_tree(source: Source, overrides: "Overrides") -> Node:
    from sparring.config.parsing.overrides import apply_overrides
    from sparring.config.parsing.reader import read_file

    if isinstance(source, str | Path):
        root = read_file(Path(source))
    else:
        root = from_data(source or {}, "config")
    _check_layout(root)
    return apply_overrides(root, overrides)


def _check_layout(root: Node) -> None:
    """Refuse a tree that is empty, is no mapping, or is in ML-Agents' old format."""
    if root.value is None:
        problem = "this config is empty. `sparring init TYPE:ID` prints one to start from."
        raise TrainerConfigError(root.message(problem))
    if not isinstance(root.value, dict):
        problem = f"expected sections such as `behaviors:`, not {root.describe()}."
        raise TrainerConfigError(root.message(problem))

    for name, section in root.value.items():
        if name not in SECTIONS and section.get("trainer").value is not None:
            problem = (
                "this is ML-Agents' old format, without `behaviors:`. "
                "Convert it with `python -m mlagents.trainers.upgrade_config OLD NEW`."
            )
            raise TrainerConfigError(section.message(problem))


def _require_something_to_train(root: Node) -> None:
    """Refuse a file that has no behavior and no environment either."""
    is_file = root.folder is not None
    has_environment = root.get("environment").value is not None
    # An unknown section may be a misspelt `behaviors`, and gets a better message later.
    has_unknown_section = not set(root.value) <= SECTIONS
    if is_file and not has_environment and not has_unknown_section:
        problem = "there is nothing to train. Add `behaviors` or `environment`."
        raise TrainerConfigError(root.message(problem))


def _error_message(problems: list[str], warnings: list[str]) -> str:
    """The problems in the order of the file, with the ignored keys that may have caused them."""
    ignored_keys = [warning for warning in warnings if "unknown key" in warning]
    lines = sorted(problems + ignored_keys, key=_line_number)
    if len(lines) > MAX_PROBLEMS:
        lines = sorted(problems, key=_line_number)[:MAX_PROBLEMS]
        lines.append("Mend these to see the rest.")
    return "\n".join(lines)


def _line_number(message: str) -> int:
    """The 12 of "config.yaml:12: ...". A message about a flag has 0."""
    place = message.partition(": ")[0]
    digits = place.rpartition(":")[2]
    return int(digits) if digits.isdecimal() else 0
