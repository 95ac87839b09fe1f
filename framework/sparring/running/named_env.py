"""Tells the type of an env that is named as `module:Class` without one."""

from sparring.envs.base.introspection import is_batched_game, takes_arguments
from sparring.errors import TrainerConfigError
from sparring.importing import import_callable


def names_batched_game(env_id: str) -> bool:
    """Say whether this is the name of a batched game's class. It imports the module."""
    _, _, name = env_id.partition(":")
    if not name.isidentifier():
        return False
    try:
        found = import_callable(env_id, "environment.id")
    except TrainerConfigError:  # Whoever takes it for another kind of name says what is wrong.
        return False
    return is_batched_game(found) and takes_arguments(found, "copies")
