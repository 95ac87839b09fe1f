"""PettingZoo games, turn by turn (AEC) or with all agents at once (Parallel)."""

import contextlib
import difflib
import functools
import itertools
import re
from collections.abc import Callable, Mapping
from typing import Any

from sparring.builtin.environments import PettingZooSettings
from sparring.envs.base.arenas import Share
from sparring.envs.base.construction import EnvBuilder, import_callable, import_module, require
from sparring.envs.base.roster import assign_roles
from sparring.envs.base.wrapped import WrappedArenas, first_look, mask_of
from sparring.envs.protocol import TERMINATED, TRUNCATED, Env, EnvContext
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.envs.workers import spread
from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import BehaviorSpec


def make_env(settings: PettingZooSettings, context: EnvContext) -> Env:
    builder = EnvBuilder(_factory(settings), settings, context, "pettingzoo.utils.wrappers")
    self_play = any(
        behavior.self_play for behavior in getattr(context.config, "behaviors", {}).values()
    )
    return spread(functools.partial(_build, builder, settings, self_play), settings, context)


def _build(
    builder: EnvBuilder, settings: PettingZooSettings, self_play: bool, share: Share
) -> WrappedArenas:
    envs = builder.many(len(share.arenas))
    if not getattr(envs[0], "possible_agents", None):
        raise TrainerConfigError(
            f"environment.id: {settings.id!r} gives a {type(envs[0]).__name__}, "
            "not a PettingZoo env that lists its possible_agents."
        )
    api = "aec" if hasattr(type(envs[0]), "agent_iter") else "parallel"
    if settings.api not in (None, api):
        raise TrainerConfigError(
            f"environment.api: {settings.id!r} gives a game with the {api} API. Remove the key."
        )
    return (AECEnv if api == "aec" else ParallelEnv)(
        envs, builder, settings, _rivals(envs[0], self_play), share
    )


class _PettingZooEnv(WrappedArenas):
    def __init__(
        self,
        envs: list[Any],
        builder: EnvBuilder,
        settings: PettingZooSettings,
        rivals: bool | None,
        share: Share,
    ) -> None:
        env = envs[0]
        self._agents = list(env.possible_agents)
        self._index = {agent: index for index, agent in enumerate(self._agents)}
        shapes = {
            str(agent): (env.observation_space(agent), env.action_space(agent))
            for agent in self._agents
        }
        roles = assign_roles(shapes, settings.agents, rivals)
        specs: dict[str, BehaviorSpec] = {}
        for agent, role in zip(self._agents, roles, strict=True):
            if role.behavior not in specs:
                example = functools.partial(
                    first_look, functools.partial(self._example, agent), env, builder, share
                )
                specs[role.behavior] = describe(*shapes[role.name], settings.observations, example)
        check_overrides(settings.observations, specs.values())
        super().__init__(envs, roles, specs, share)

    def _example(self, agent: Any, env: Any) -> Any:
        """A first observation; one of the space's own for an agent that joins later."""
        started = env.reset(seed=0)
        if agent not in env.agents:
            return env.observation_space(agent).sample()
        return env.observe(agent) if isinstance(self, AECEnv) else started[0][agent]

    def _offer(self, slot: int, observation: Any, info: Any) -> None:
        self._views[slot] = observation
        self._ask(slot, observation, mask_of(observation, info))

    def _pay_agents(self, arena: int, rewards: Mapping[Any, float]) -> None:
        for agent, reward in rewards.items():
            self._pay(arena * self._size + self._index[agent], float(reward))

    def _game_over(self, arena: int) -> None:
        for slot in range(arena * self._size, (arena + 1) * self._size):
            self._end(
                slot, self._views[slot], TERMINATED
            )  # Those that the env dropped without a word.
        self._finish(arena)


class AECEnv(_PettingZooEnv):
    def _begin(self, arena: int) -> None:
        self._reset(arena)
        if not self._next_turn(arena):
            raise EnvError(f"Copy {arena} of the environment has no agent to move after a reset.")

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        for slot, action in zip(slots, actions, strict=True):
            arena = slot // self._size
            env = self.envs[arena]
            env.step(action)
            self._pay_agents(arena, env.rewards)
            if not self._next_turn(arena):
                self._game_over(arena)

    def _next_turn(self, arena: int) -> bool:
        """See off the agents that have finished, and ask the next one. False if none is left."""
        env = self.envs[arena]
        gone = set()
        while env.agents:
            slot = arena * self._size + self._index[env.agent_selection]
            observation, _, terminated, truncated, info = env.last()
            if not (terminated or truncated):
                self._offer(slot, observation, info)
                return True
            if slot in gone:
                raise EnvError(
                    f"{self._slots.name(slot)} has finished, but step(None) did not remove it."
                )
            gone.add(slot)
            self._end(
                slot, self._views[slot] if observation is None else observation, _status(terminated)
            )
            env.step(None)
        return False


class ParallelEnv(_PettingZooEnv):
    def _begin(self, arena: int) -> None:
        observations, infos = self._reset(arena)
        if not self.envs[arena].agents:
            raise EnvError(f"Copy {arena} of the environment has no agent to move after a reset.")
        self._ask_all(arena, self.envs[arena].agents, observations, infos)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        size = self._size
        for arena, moves in itertools.groupby(
            zip(slots, actions, strict=True), lambda move: move[0] // size
        ):
            env = self.envs[arena]
            chosen = {self._agents[slot % size]: action for slot, action in moves}
            acted = list(chosen)
            observations, rewards, terminated, truncated, infos = env.step(chosen)
            self._pay_agents(arena, rewards)
            alive = [
                agent for agent in env.agents if not (terminated.get(agent) or truncated.get(agent))
            ]
            for agent in acted:
                if agent not in alive:
                    slot = arena * size + self._index[agent]
                    status = _status(terminated.get(agent) or not truncated.get(agent))
                    self._end(slot, observations.get(agent, self._views[slot]), status)
            if alive:
                self._ask_all(arena, alive, observations, infos)
            else:
                self._game_over(arena)

    def _ask_all(self, arena: int, agents: list[Any], observations: Any, infos: Any) -> None:
        for index in sorted(self._index[agent] for agent in agents):
            agent = self._agents[index]
            self._offer(arena * self._size + index, observations[agent], infos.get(agent))


def _status(terminated: bool) -> int:
    return TERMINATED if terminated else TRUNCATED


def _rivals(env: Any, self_play: bool) -> bool | None:
    """Whether agents that differ only by number play against each other; None leaves it to their names."""
    if "hanabi" in str(getattr(env, "metadata", {}).get("name")):
        return False
    return self_play or None


def _factory(settings: PettingZooSettings) -> Callable[..., Any]:
    if ":" in settings.id:
        return import_callable(settings.id, "environment.id")
    pettingzoo = require("pettingzoo", "The environment type pettingzoo", "sparring[games]")
    name = _short(settings.id)
    if name.startswith("simple"):
        require(
            "mpe2", f"environment.id: {settings.id!r}", "sparring[games]"
        )  # Importing it registers its games.
    registries = {"parallel": pettingzoo.parallel_registry, "aec": pettingzoo.aec_registry}
    apis = [settings.api] if settings.api else list(registries)
    for api in apis:
        matches = [known for known in registries[api] if known == settings.id]
        matches += [known for known in registries[api] if _short(known) == name]
        if matches:
            return functools.partial(pettingzoo.make, api, matches[0])
    with contextlib.suppress(TrainerConfigError):  # A module in PettingZoo's older style.
        module = import_module(settings.id, "environment.id")
        for api in apis:
            if factory := getattr(module, "env" if api == "aec" else "parallel_env", None):
                return factory
    known = {_short(known): known for api in apis for known in registries[api]}
    close = difflib.get_close_matches(name, known, n=1)
    hint = (
        f"Did you mean {known[close[0]]!r}?"
        if close
        else 'Give a registered id, or "package.module:factory".'
    )
    raise TrainerConfigError(
        f"environment.id: PettingZoo has no {' or '.join(apis)} game {settings.id!r}. {hint}"
    )


def _short(name: str) -> str:
    """classic/tictactoe-v3 and pettingzoo.classic.tictactoe_v3 are both tictactoe_v3."""
    ours = "/" in name or name.startswith(("pettingzoo.", "mpe2.", "classic."))
    return (re.split(r"[/.]", name)[-1] if ours else name).replace("-v", "_v")
