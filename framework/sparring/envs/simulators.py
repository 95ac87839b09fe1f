"""Finds the simulator that goes with a trained agent's spec."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from sparring.errors import TrainerConfigError
from sparring.games.plain import PlainSimulator
from sparring.games.simulator import HIDDEN, Simulator, unsearchable_error
from sparring.importing import require
from sparring.specs import BehaviorSpec

NO_SIMULATOR = (
    "This environment cannot be searched, since its positions cannot be copied safely. "
    "Write the rules as a plain class, of the type `game`: `sparring new-game NAME` starts one."
)


def simulator_for(
    spec: BehaviorSpec, open_env: Callable[[], AbstractContextManager[Any]]
) -> Simulator:
    """A simulator that shows positions as `spec` says. Only a plugin's needs the env opened.

    Raises:
        TrainerConfigError: The game cannot be searched.
    """
    native = spec.native or {}
    if "game" in native:
        if not native["game"]["perfect_information"]:
            raise unsearchable_error("This game", HIDDEN)
        return PlainSimulator(spec)
    if "openspiel" in native:
        return _openspiel_simulator(spec, native["openspiel"])
    if spec.players is None:
        raise TrainerConfigError(NO_SIMULATOR)
    with open_env() as env:
        return env.simulator()


def _openspiel_simulator(spec: BehaviorSpec, trained: Any) -> Simulator:
    from sparring.envs.openspiel.simulator import OpenSpielSimulator, why_unsearchable

    pyspiel = require("pyspiel", "A search of this game", "sparring[games]")
    # Any other game is checked when its first state comes.
    if spec.players is None and trained["name"] in pyspiel.registered_names():
        reason = why_unsearchable(pyspiel.load_game(trained["game"]))
        if reason is not None:
            raise unsearchable_error(trained["name"], reason)
    return OpenSpielSimulator(spec)
