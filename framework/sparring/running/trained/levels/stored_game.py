"""A run's game with its trained policies, from which a player of any level can be built."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from sparring import fastpath
from sparring.envs import EnvContext
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.environment import open_env, rules_hide_nothing, without_workers
from sparring.running.trained.levels.level import SIMULATIONS, Level, candidates
from sparring.running.trained.levels.players import Analyses, Searching, Tempered
from sparring.running.trained.loading import checkpoints_of, stored_config, stored_parameters
from sparring.running.trained.other_env import other_env
from sparring.running.trained.searching import Origin, has_values, search_player
from sparring.search.player import Budget, SearchPlayer
from sparring.selfplay import Player
from sparring.selfplay.opponents import check_fit
from sparring.storage import Checkpoint, run_of
from sparring.training import restore_policy
from sparring.training.collection.actors import RandomActor
from sparring.training.restore import plays_greedily
from sparring.training.threads import one_thread

FULL_BUDGET = Budget(simulations=SIMULATIONS)
# Without a search, a move of an opening is nearly as good if it is this likely beside the best.
NEAR_RATIO = 1 / 3


class StoredGame:
    """Reads a run or a checkpoint, and opens its env once to see what kind of game it is.

    Args:
        source: A run's folder, or a checkpoint.
        registry: Where the components of the env and the policies are looked up.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.
        chosen: The checkpoint to take for its behavior, in place of the newest of the main trainer.
        given_env: The game, in place of the run's own.

    Attributes:
        source: As given, as a path.
        config: The run's config.
        specs: The spec of each behavior.
        saved: The checkpoint for each behavior.
        policies: Their networks.
        teams: For each team, in the order of the seats, the names of its members.
        mixes: Whether the game calls for mixing, since a predictable player can be exploited.

    Raises:
        InputError: There is no such policy, or its moves are not choices from a list.
    """

    def __init__(
        self,
        source: str | Path,
        registry: Registry,
        trust_checkpoint: bool = False,
        chosen: Checkpoint | None = None,
        given_env: Any = None,
    ) -> None:
        self.source = Path(source)
        self._registry = registry
        self._trust_checkpoint = trust_checkpoint
        self.saved = {chosen.behavior: chosen} if chosen else checkpoints_of([self.source])
        self.config = stored_config(source, registry, trust_checkpoint)
        if given_env is not None:
            environment = other_env(given_env, self.config.environment, registry)
            self.config = attrs.evolve(self.config, environment=environment)
        # This is known without the env, so no Unity player is launched and waited for.
        if self.config.environment is None or self.config.environment.type == "unity":
            raise self._unsuited("its env does not report the result of each game")

        with self.opened(copies=1) as env:
            if not hasattr(env, "roles") or not env.reports_results:
                raise self._unsuited("its env does not report the result of each game")
            self.specs = dict(env.specs)
            self.teams: dict[int, list[str]] = {}
            for role in sorted(env.roles, key=lambda role: role.team):
                self.teams.setdefault(role.team, []).append(role.name)
            declares_secrets = rules_hide_nothing(env) is False
        self._complete_the_sides()
        self.policies = {name: restore_policy(self.saved[name], registry) for name in self.specs}
        for behavior, spec in self.specs.items():
            check_fit(str(source), self.policies[behavior].spec, behavior, spec)
            if spec.actions.continuous or len(spec.actions.branches) != 1:
                raise self._unsuited("a move is not one choice from a list")
        self.mixes = declares_secrets or not all(map(plays_greedily, self.saved.values()))

    @contextlib.contextmanager
    def opened(self, copies: int, render_mode: str | None = None) -> Iterator[Any]:
        """The env in this process, after a reset."""
        config = without_workers(self.config)
        context = EnvContext(config=config, copies=copies, render_mode=render_mode)
        env = open_env(context, self._registry, stored_parameters(self.source, config))
        with contextlib.closing(env):
            env.reset(0)
            yield env

    @contextlib.contextmanager
    def for_many_games(self, copies: int) -> Iterator[Any]:
        """The same, with torch set up as is quickest for playing."""
        fast_path = fastpath.switched(self.config.torch_settings.fast_path)
        with self.opened(copies) as env, fast_path, one_thread():
            yield env

    def require_rivals(self, needed_by: str) -> None:
        """Raise an `InputError` unless the game has several teams."""
        if len(self.teams) < 2:
            raise InputError(
                f"{needed_by} needs a game of two or more teams, and that of {self.source} has "
                "one. `sparring evaluate` scores an agent alone."
            )

    def origin(self, behavior: str) -> Origin:
        """Where the policy of a behavior came from."""
        return Origin(self.source, self.saved[behavior], self._registry, self._trust_checkpoint)

    @functools.cached_property
    def searches(self) -> bool:
        """Whether the game can be searched, and the run has the values for it."""
        behavior, spec = next(iter(self.specs.items()))
        if spec.players is None:
            return False
        return has_values(self.policies[behavior], self.origin(behavior))

    def search(self, budget: Budget = FULL_BUDGET) -> SearchPlayer:
        """A search with the run's network."""
        behavior, policy = next(iter(self.policies.items()))
        return search_player(policy, self.origin(behavior), budget)

    @property
    def candidates(self) -> list[Level]:
        """The ways to play this game, from full strength down."""
        return candidates(self.searches, self.mixes)

    def player(
        self, level: Level, search: SearchPlayer | None = None, is_opening: bool = False
    ) -> Player:
        """An actor for each behavior.

        Args:
            level: How they play.
            search: What they search with. By default, all players share one, which remembers.
            is_opening: Whether they draw among more moves, which are nearly as good as the best.
        """
        player: dict[str, Any] = {}
        for behavior, policy in self.policies.items():
            glance = Tempered(policy, level.temperature)
            if level.search_share:
                analyses = None if search else self._analyses
                own_search = search or self._analyses.search
                share = level.search_share
                player[behavior] = Searching(own_search, glance, share, analyses, is_opening)
            elif is_opening and not level.temperature:
                player[behavior] = Tempered(policy, 1.0, NEAR_RATIO)
            else:
                player[behavior] = glance
        return player

    def random_player(self) -> Player:
        """An actor for each behavior, which takes any legal move."""
        return {behavior: RandomActor(spec) for behavior, spec in self.specs.items()}

    @functools.cached_property
    def _analyses(self) -> Analyses:
        return Analyses(self.search())

    def _complete_the_sides(self) -> None:
        """The run fills the sides that a checkpoint lacks."""
        run = run_of(self.source) if len(self.specs) > 1 else None
        if run is not None:
            self.saved = checkpoints_of([run]) | self.saved
        for behavior in self.specs.keys() - self.saved.keys():
            raise InputError(
                f"{self.source} has no policy for {behavior!r}. Give the whole run's folder."
            )

    def _unsuited(self, reason: str) -> InputError:
        return InputError(
            f"The game of {self.source} has no levels, balance or page to play on, since {reason}."
        )
