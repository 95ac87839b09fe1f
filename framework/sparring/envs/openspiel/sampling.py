"""Seeds the games that sample their own chance, and so show no chance moves to draw."""

from collections.abc import Mapping
from typing import Any

from sparring.envs.notices import logger
from sparring.seeds import derive_seed

_SEED = "rng_seed"


class StateFactory:
    """Starts the episodes of one game.

    A sampling game takes its seed only as a parameter, so it is loaded anew for each episode.

    Attributes:
        needs_seed: Whether the game is of that kind.
    """

    def __init__(self, game: Any) -> None:
        import pyspiel

        self._load_game = pyspiel.load_game
        self._seeded_names = {
            kind.short_name
            for kind in pyspiel.registered_games()
            if _SEED in kind.parameter_specification
        }
        self._name = game.get_type().short_name
        self._parameters = game.get_parameters()

        samples = game.get_type().chance_mode.name == "SAMPLED_STOCHASTIC"
        self.needs_seed = samples and self._seeded(self._name, self._parameters, 0) is not None
        if samples and not self.needs_seed:
            logger.warning(
                "The game %s samples its own chance, and has no parameter %s. "
                "Its episodes may not follow the run's seed.",
                self._name,
                _SEED,
            )

    def new_state(self, seed: int) -> Any:
        """Return the first state of an episode of a game that `needs_seed`."""
        parameters = self._seeded(self._name, self._parameters, seed)
        return self._load_game(self._name, parameters).new_initial_state()

    def _seeded(self, name: str, parameters: Mapping[str, Any], seed: int) -> dict[str, Any] | None:
        """The parameters with a seed in its place, or None if they have no place for one."""
        if name in self._seeded_names:
            return {**parameters, _SEED: derive_seed(seed, parameters.get(_SEED, ""))}
        # A game such as `misere(game=negotiation())` holds another.
        for key, inner in parameters.items():
            if isinstance(inner, Mapping) and "name" in inner:
                seeded = self._seeded(inner["name"], inner, seed)
                if seeded is not None:
                    return {**parameters, key: seeded}
        return None
