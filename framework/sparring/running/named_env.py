"""Recognises a batched game that is named as `module:Class`, without a type."""

from sparring.envs.base.introspection import is_batched_class
from sparring.errors import TrainerConfigError
from sparring.importing import import_module


def names_batched_game(env_id: str) -> bool:
    """Say whether this is the name of a batched game's class. It imports the module.

    Raises:
        TrainerConfigError: The module exists, and importing it fails.
    """
    module, _, name = env_id.partition(":")
    if not name.isidentifier():
        return False
    try:
        found = import_module(module, "environment.id")
    except TrainerConfigError as error:
        cause = error.__cause__
        if isinstance(cause, ModuleNotFoundError) and cause.name == module.partition(".")[0]:
            return False  # It may be a misspelt type.
        raise
    return is_batched_class(getattr(found, name, None))
