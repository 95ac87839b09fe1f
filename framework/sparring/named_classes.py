"""Components that no plugin registers: classes that a config names as `module:Class`.

Nothing here imports a module, since the name may come from a checkpoint that nobody vouches for.
"""

import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs

from sparring.errors import TrainerConfigError


class Contract(NamedTuple):
    """What a class must be to serve as one kind of component."""

    base: str  # The class that it extends, as `module:Class`.
    public_base: str  # The name under which users know that class.
    arguments: tuple[str, ...]  # Those of its constructor.


_MODULE = ("torch.nn.modules.module:Module", "torch.nn.Module")
CONTRACTS = {
    "trainer": Contract("sparring.training.trainer:Trainer", "sparring.Trainer", ("context",)),
    "head": Contract(*_MODULE, ("settings", "shape")),
    "encoder": Contract(*_MODULE, ("settings", "shape")),
    "reward_signal": Contract(
        "sparring.training.rewards.signals:RewardSignal",
        "sparring.training.RewardSignal",
        ("settings", "context"),
    ),
    "replay": Contract(
        "sparring.experience.replay:Replay", "sparring.experience.Replay", ("settings", "context")
    ),
    "stats_writer": Contract(
        "sparring.stats.writer:StatsWriter", "sparring.stats.StatsWriter", ("settings", "context")
    ),
}


def name_of(cls: type) -> str:
    """The `module:Class` by which a config names a class."""
    return f"{cls.__module__}:{cls.__qualname__}"


def names_class(kind: str, name: str) -> bool:
    """Whether a component's name is of the form `module:Class`, and its kind may be named so."""
    return ":" in name and kind in CONTRACTS


def find_class(kind: str, name: str) -> object:
    """Look for what `module:Class` names, in the modules that have been imported.

    Raises:
        TrainerConfigError: There is no such thing.
    """
    module_name, _, path = name.partition(":")
    found: object = sys.modules.get(module_name)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if found is not None:
        return found

    # A class that a function has defined is known only to its bases. The newest comes last.
    base_module, _, base_name = CONTRACTS[kind].base.partition(":")
    base = getattr(sys.modules.get(base_module), base_name, None)
    namesakes = [cls for cls in _descendants(base) if name_of(cls) == name] if base else []
    if namesakes:
        return namesakes[-1]
    raise TrainerConfigError(_why_not_found(kind, name))


def check_class(kind: str, name: str, found: object) -> type:
    """Return `found`, or raise `TrainerConfigError` if it cannot be such a component."""
    contract = CONTRACTS[kind]
    label = f"the {kind.replace('_', ' ')} {name!r}"
    if not isinstance(found, type) or contract.base not in map(name_of, found.__mro__):
        what = "" if isinstance(found, type) else f", and is a {type(found).__name__}"
        raise TrainerConfigError(
            f"{label} must be a class that extends {contract.public_base}{what}."
        )
    if inspect.isabstract(found):
        missing = " and ".join(sorted(getattr(found, "__abstractmethods__", ())))
        raise TrainerConfigError(f"{label} must define {missing}.")

    signature = inspect.signature(found)
    try:
        signature.bind(*contract.arguments)
    except TypeError:
        raise TrainerConfigError(
            f"{label} is built as {found.__name__}({', '.join(contract.arguments)}), and its "
            f"constructor takes ({', '.join(signature.parameters)}). "
            "Keys of its own go in an attrs class, as its attribute `Settings`."
        ) from None
    return found


def settings_of(cls: type, registered: Mapping[str, type]) -> type | None:
    """The settings class of a component: its own `Settings`, or else that of its nearest base.

    `registered` holds the settings classes of the registered components, by their targets.
    """
    for base in cls.__mro__:
        settings = vars(base).get("Settings") or registered.get(name_of(base))
        if settings is None:
            continue
        if not (isinstance(settings, type) and attrs.has(settings)):
            raise TrainerConfigError(
                f"{base.__name__}.Settings must be an attrs class. "
                "Put @attrs.frozen(kw_only=True) above it."
            )
        return settings
    return None


def _descendants(cls: type[object]) -> Iterator[type]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


def _why_not_found(kind: str, name: str) -> str:
    module, _, path = name.partition(":")
    label = f"the {kind.replace('_', ' ')} {name!r}"
    if module == "__main__" or "<locals>" in path:
        return (
            f"{label} belongs to a script, a notebook or a function, and this program has not "
            "defined it. Define it before this call. For the command line, keep it in a module."
        )
    if module in sys.modules:
        return f"the module {module!r} has no class {path!r}."
    return (
        f"{label} is in a module that has not been imported, which a checkpoint outside its run "
        "folder may not ask for. If you trust the file, import the module first, or add "
        "--trust-checkpoint."
    )
