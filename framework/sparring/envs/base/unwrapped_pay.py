"""An `Env` that pays what another paid beneath its wrappers, for play from which nobody learns."""

from collections.abc import Mapping
from typing import Any

import attrs

from sparring.envs.protocol import Agents, Env, Step
from sparring.specs import Actions


class UnwrappedPay:
    """Puts each agent's `own_reward` in the place of its `reward`."""

    def __init__(self, env: Env) -> None:
        self._env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def reset(self, seed: int) -> Step:
        return _unwrapped(self._env.reset(seed))

    def step(self, actions: Mapping[str, Actions]) -> Step:
        return _unwrapped(self._env.step(actions))


def _unwrapped(step: Step) -> Step:
    return attrs.evolve(step, ended=_repaid(step.ended), deciding=_repaid(step.deciding))


def _repaid(by_behavior: Mapping[str, Agents]) -> dict[str, Agents]:
    repaid = dict(by_behavior)
    for behavior, agents in by_behavior.items():
        if agents.own_reward is not None:
            repaid[behavior] = attrs.evolve(agents, reward=agents.own_reward)
    return repaid
