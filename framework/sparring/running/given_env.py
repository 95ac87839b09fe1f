"""An env that a program hands over as a function or an object, where a config has only a name.

A config stands for it by a made-up id, and the registry of that call holds it under that id.
"""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, cast

import attrs
import gymnasium

from sparring.config import Choice, RunConfig
from sparring.envs import Agents, Env, EnvContext
from sparring.envs.base.builder import call_user_code
from sparring.envs.base.introspection import is_batched_class, is_batched_game
from sparring.envs.base.saved_agents import same_agents
from sparring.errors import TrainerConfigError
from sparring.games.rules import is_game_class
from sparring.training import Collector, Plan, RandomActor

TRAINING_ID = "<python>"
EVALUATION_ID = "<python evaluation>"
GIVEN_IDS = (TRAINING_ID, EVALUATION_ID)

COMPARED_STEPS = 16  # That an object and its copy must play alike.
EXPECTED = (
    "an id such as 'CartPole-v1', a Gymnasium env or VectorEnv, a PettingZoo env, "
    "a function or class that makes one of those, or the class of a game, plain or batched"
)


class GivenEnv:
    """Builds `Env`s from a function that makes env objects, or from one such object.

    An object plays itself where it can, so that its owner sees it stepped, and it is never closed.
    Where more are needed at once they are deep copies, provided that a copy plays as it does.

    Args:
        source: The function or the object.
        args: The config's `environment.args`.
        argument: What messages call the argument that it came in.

    Attributes:
        source: The function or the object.
        keys: What the `environment` section must say, apart from its id.
        is_object: Whether there is one env object, and no way to make another.

    Raises:
        TrainerConfigError: `source` is neither, or the function fails.
    """

    def __init__(self, source: Any, args: Mapping[str, Any], argument: str) -> None:
        self._argument = argument
        self.source = source
        self._template: Any = None  # A copy of the object that has proved true, and never plays.
        self._is_lent = False
        self._takes_count = _requires(source, "num_envs")

        self.is_object = not _is_factory(source)
        if self.is_object:
            self.keys = _keys_for(source, f"{argument} is")
        elif is_game_class(source):
            self.keys = {"type": "game"}
        elif is_batched_class(source):
            self.keys = {"type": "batched"}
        else:
            self.keys = self._try_factory(args)
        if self.is_object and self.keys["type"] == "batched":
            raise TrainerConfigError(
                f"{argument} is one batched game, and a run needs several, with other numbers of "
                "copies. Pass its class, or a function that takes `copies`."
            )
        if self._takes_count:
            self.keys.pop("copies", None)
        if self.is_object and args:
            raise TrainerConfigError(
                f"environment.args: {argument} is an env that is built already, so it takes none. "
                "Remove them, or pass a function that makes the env."
            )

    def build(self, environment: Choice, context: EnvContext) -> Env:
        """Build an `Env` as `environment.build` would."""
        if not self.is_object:
            return self._adapt(self.source, environment, context)

        settings = environment.settings
        is_training = context.copies is None
        needs_several = settings.workers > 0 or ("copies" not in self.keys and settings.copies > 1)
        if is_training and (needs_several or _plays_beside_training(context.config)):
            self._make_template(environment, context)
        if not self._is_lent and not (is_training and needs_several):
            return self._lend(environment, context)
        if self._template is None:
            raise self._uncopyable_error("the run is playing in it")
        return self._adapt(functools.partial(copy.deepcopy, self._template), environment, context)

    def portable(self, environment: Choice, context: EnvContext) -> "GivenEnv":
        """The same env in a form that other processes can build."""
        if not self.is_object:
            return self
        self._make_template(environment, context)
        return GivenEnv(functools.partial(copy.deepcopy, self._template), {}, self._argument)

    def _try_factory(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Call it twice, since `lambda: env` gives the same object each time."""
        args = {**args, "num_envs": 1} if self._takes_count else args
        if _requires(self.source, "copies"):
            args = {**args, "copies": 1}
        failure = f"{self._argument}: calling it must make an env, and it fails"
        first = call_user_code(failure, self.source, args)
        keys = _keys_for(first, f"{self._argument} returns")
        second = call_user_code(failure, self.source, args)
        if first is second:
            self.source = first
            self.is_object = True
            return keys
        for env in (first, second):
            if hasattr(env, "close"):
                env.close()
        return keys

    def _adapt(self, factory: Callable[..., Any], environment: Choice, context: EnvContext) -> Env:
        if "copies" in self.keys:  # A vector env that has chosen its own number.
            context = attrs.evolve(context, copies=self.keys["copies"])
            factory = functools.partial(_without_num_envs, factory)
        return environment.build(context, factory)

    def _lend(self, environment: Choice, context: EnvContext) -> Env:
        env = self._adapt(lambda: self.source, environment, attrs.evolve(context, copies=1))
        self._is_lent = True
        return cast(Env, _UnclosedEnv(env, self._take_back))

    def _take_back(self) -> None:
        self._is_lent = False

    def _make_template(self, environment: Choice, context: EnvContext) -> None:
        if self._template is not None:
            return
        try:
            template = copy.deepcopy(self.source)
            twin = copy.deepcopy(template)
        except Exception as error:
            cause = f"it cannot be copied ({type(error).__name__}: {error})"
            raise self._uncopyable_error(cause) from error

        # Many envs copy themselves by calling their constructor again, and so lose later changes.
        # The twin is not closed, as it may share what it holds with the object.
        with contextlib.closing(self._lend(environment, context)) as original:
            expected = _after_random_play(original)
        alone = attrs.evolve(context, copies=1)
        found = _after_random_play(self._adapt(lambda: twin, environment, alone))
        if expected.keys() != found.keys() or not all(
            same_agents(expected[name], found[name]) for name in expected
        ):
            raise self._uncopyable_error("a copy of it plays differently from the same seed")
        self._template = template

    def _uncopyable_error(self, cause: str) -> TrainerConfigError:
        return TrainerConfigError(
            f"{self._argument} is one object, and the run needs more, for its copies, its workers "
            f"or its evaluation. But {cause}. Pass a function that makes the env."
        )


class _UnclosedEnv:
    """An `Env` whose `close` leaves the user's object open."""

    def __init__(self, env: Env, on_close: Callable[[], None]) -> None:
        self._env = env
        self.close = on_close

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._env, attribute)


def given_id(environment: Choice | None) -> str | None:
    """The made-up id of a section that stands for a given env, or else None."""
    env_id = None if environment is None else getattr(environment.settings, "id", None)
    return env_id if env_id in GIVEN_IDS else None


def not_given_error(env_id: str) -> TrainerConfigError:
    """The error for a run that needs its env again."""
    if env_id == EVALUATION_ID:
        return TrainerConfigError(
            "This run's evaluation env was given from Python, and a run cannot store code. Give it "
            "again, as in sparring.train(..., evaluation={'environment': make_env}, resume=True)."
        )
    return TrainerConfigError(
        "This run's env was given from Python, and a run cannot store code. Give the env again, as "
        "in sparring.train(env=make_env, resume=True) or sparring.evaluate(run, env=make_env). "
        "The command line can build only an env that was given by id, such as 'module:make_env'."
    )


def _is_factory(source: Any) -> bool:
    return isinstance(source, type) or (callable(source) and not hasattr(source, "step"))


def _requires(source: Any, name: str) -> bool:
    try:
        parameter = inspect.signature(source).parameters[name]
    except (TypeError, ValueError, KeyError):
        return False
    return parameter.default is parameter.empty


def _without_num_envs(factory: Callable[..., Any], /, num_envs: int, **args: Any) -> Any:
    return factory(**args)


def _keys_for(env: Any, subject: str) -> dict[str, Any]:
    """The keys of the `environment` section that follow from the kind of an env object."""
    if hasattr(env, "step_wait") and hasattr(env, "env_method"):
        raise TrainerConfigError(
            f"{subject} a VecEnv of Stable-Baselines3. Pass the function that makes one env, and "
            "set environment.copies and environment.workers."
        )
    if is_game_class(type(env)) and hasattr(env, "play"):
        raise TrainerConfigError(f"{subject} one game of {type(env).__name__}. Pass the class.")
    if not isinstance(env, type) and hasattr(env, "step"):
        if isinstance(getattr(env, "single_observation_space", None), gymnasium.Space):
            return {"type": "gymnasium", "vectorized": True, "copies": int(env.num_envs)}
        if is_batched_game(env):
            return {"type": "batched"}
        if hasattr(env, "possible_agents"):
            return {"type": "pettingzoo"}
        return {"type": "gymnasium", "vectorized": False}  # Its adapter says what else it lacks.
    found = "None" if env is None else f"an object of the type {type(env).__name__}"
    raise TrainerConfigError(f"{subject} {found}. Expected {EXPECTED}.")


def _plays_beside_training(config: RunConfig) -> bool:
    """Whether the run will build a further env while its first is in use."""
    for settings in filter(None, (*config.behaviors.values(), config.default_settings)):
        evaluation = settings.evaluation
        is_scored_in_it = evaluation and (
            evaluation.environment is None or given_id(evaluation.environment) == TRAINING_ID
        )
        replay = getattr(settings.hyperparameters, "replay", None)
        asks_its_rules = isinstance(replay, Choice) and replay.type == "hindsight"
        if is_scored_in_it or asks_its_rules or settings.self_play:
            return True
    return False


def _after_random_play(env: Env) -> Mapping[str, Agents]:
    """Who is deciding after some seeded steps."""
    collector = Collector(env, seed=0)
    actors = {name: RandomActor(spec) for name, spec in env.specs.items()}
    collector.collect(Plan(actors=actors, seats={name: name for name in actors}), COMPARED_STEPS)
    return collector.step.deciding
